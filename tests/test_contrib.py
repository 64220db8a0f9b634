"""The packages under contrib/ use public names only. Their own tests run where they are installed."""

import ast
from pathlib import Path

import pytest

import regkit.plugin

PACKAGES = sorted((Path(__file__).parents[1] / "contrib").glob("regkit-*"))


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_only_public_names_are_imported(package):
    names = {
        f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
        for path in package.glob("src/**/*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    ours = {name for name in names if name.partition(".")[0] == "regkit"}
    assert ours
    assert ours <= {f"regkit.plugin.{name}" for name in regkit.plugin.__all__}
