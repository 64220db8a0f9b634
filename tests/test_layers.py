"""Imports point one way, built-in plugins have no back door, and starting up is light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import regkit

PACKAGE = Path(regkit.__file__).parent
# Each line imports only from itself and from those above it. docs/architecture.md says what each holds.
LAYERS = [
    "base",
    "kernels",
    "geometry",
    "images",
    "warping",
    "files",
    "protocols",
    "engine",
    "verdict",
    "exports metrics",
    "report",
    "spec",
    "plugin",
    "cascade",
    "result",
    "prepared",
    "pipeline",
    "api",
    "job synthetic",
    "stack mosaic batch",
    "evaluation inspection testing",
    "cli",
    "__main__",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(["regkit", *path.relative_to(PACKAGE).with_suffix("").parts]).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports_in(relative, source):
    """The full names in regkit that a module imports: at its top, lazily, or only for their types."""
    package, names = ".".join(["regkit", *relative.parent.parts]), []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else None
            names += [".".join(filter(None, [base, node.module, alias.name])) for alias in node.names]
    return [name for name in names if name.split(".")[0] == "regkit" and name != "regkit.__version__"]


def faults(relative, source):
    """The imports that the module at this path in the package may not make."""
    names, layer = imports_in(relative, source), relative.with_suffix("").parts[0]
    if layer == "plugins":
        own = ".".join(["regkit", *relative.parent.parts, ""])
        allowed = ("regkit.plugin.", own) if len(relative.parts) > 2 else "regkit.plugin."
        return [name for name in names if not f"{name}.".startswith(allowed)]
    if layer not in RANKS:
        return [f"no layer holds {layer}"]
    return [name for name in names if RANKS.get(f"{name}.".split(".")[1], len(LAYERS)) > RANKS[layer]]


def test_no_modules_import_each_other_in_a_circle():
    graph = {}
    for module, path in MODULES.items():
        names = imports_in(path.relative_to(PACKAGE), path.read_text(encoding="utf-8"))
        graph[module] = {name if name in MODULES else name.rpartition(".")[0] for name in names} - {module}
    assert set(TopologicalSorter(graph).static_order()) >= set(MODULES)


def test_imports_point_one_way():
    found = {
        name: faults(p.relative_to(PACKAGE), p.read_text(encoding="utf-8")) for name, p in MODULES.items()
    }
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("geometry/a.py", "from regkit.engine.stage import Stage"),
        ("geometry/a.py", "def f():\n    from regkit import pipeline"),
        ("report/a.py", "if TYPE_CHECKING:\n    from regkit.result import Result"),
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


def test_the_allocator_is_tuned_by_the_first_picture_and_not_by_an_import():
    probe = """
import numpy, regkit.cascade.run
from regkit.engine.picture import Picture, _keep_freed_memory as tune
print(tune.cache_info().misses)
Picture(regkit.Image.of(numpy.eye(9)))
print(tune.cache_info().misses)
"""
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["0", "1"]
