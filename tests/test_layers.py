"""Imports point one way, built-in plugins have no back door, and starting up is light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import regkit

PACKAGE = Path(regkit.__file__).parent
LAYERS = [
    "errors arrays progress parallel",
    "geometry",
    "image protocols windows",
    "warping edges",
    "engine verdict",
    "cascade",
    "hookspecs options registry parts plugin spec_writing",
    "files",
    "exports metrics report",
    "result",
    "initial prepared pipeline spec api",
    "job",
    "stack batch evaluation inspection testing synthetic",
    "cli __main__",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def imports_in(node, package):
    """The full names that a module imports, lazily or not, outside `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = package.rsplit(".", node.level - 1)[0] if node.level else None
        yield from (".".join(filter(None, [base, node.module, alias.name])) for alias in node.names)
    guarded = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if guarded else ast.iter_child_nodes(node):
        yield from imports_in(child, package)


def faults(relative, source):
    """The imports that the module at this path in the package may not make."""
    package = ".".join(["regkit", *relative.parent.parts])
    names = [name for name in imports_in(ast.parse(source), package) if name.split(".")[0] == "regkit"]
    layer = relative.with_suffix("").parts[0]
    if layer == "plugins":
        allowed = ("regkit.plugin.", f"{package}.") if len(relative.parts) > 2 else "regkit.plugin."
        return [name for name in names if not f"{name}.".startswith(allowed)]
    if layer not in RANKS:
        return [f"no layer holds {layer}"]
    names = [name for name in names if name != "regkit.__version__"]
    return [name for name in names if RANKS.get(f"{name}.".split(".")[1], len(LAYERS)) > RANKS[layer]]


def test_imports_point_one_way():
    paths = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]
    found = {str(p): faults(p.relative_to(PACKAGE), p.read_text(encoding="utf-8")) for p in paths}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("geometry/a.py", "from regkit.engine.stage import Stage"),
        ("geometry/a.py", "def f():\n    from regkit import pipeline"),
        ("geometry/a.py", "from ..files import read"),
        ("engine/a.py", "import regkit"),
        ("engine/a.py", "from regkit.plugins.measures.mi import MutualInformation"),
        ("plugins/measures/a.py", "from regkit.base.errors import InputError"),
        ("plugins/measures/a.py", "from regkit.plugins.models.rigid import Rigid"),
        ("stray.py", ""),
    ],
)
def test_the_check_notices(path, source):
    assert faults(Path(path), source)


@pytest.mark.parametrize("code", ["import regkit", "from regkit.cli import main; main(['--help'])"])
def test_starting_loads_no_numerical_library(code):
    probe = f"{code}\nimport sys; print('loaded:', sorted({{'numpy', 'scipy', 'cv2'}} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("loaded: []\n")


@pytest.mark.parametrize("name", regkit.__all__)
def test_public_names_resolve(name):
    assert getattr(regkit, name).__name__ == name
    assert name in dir(regkit)
