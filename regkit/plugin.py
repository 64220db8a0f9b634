"""Everything that a plugin may import. The built-in plugins use nothing else of regkit."""

from regkit.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.errors import BudgetError, InputError, RegkitError, SpecError
from regkit.geometry.terms import compose, decompose, nearest_similarity
from regkit.geometry.transform import Planar, Transform
from regkit.hookspecs import INTERFACE_VERSION, hookimpl
from regkit.progress import track
from regkit.protocols import Decomposition, Measure, Model, Optimizer

__all__ = [
    "INTERFACE_VERSION",
    "Array",
    "Bands",
    "BudgetError",
    "Decomposition",
    "Grey",
    "InputError",
    "Mask",
    "Matrix",
    "Measure",
    "Model",
    "Optimizer",
    "Planar",
    "Points",
    "RegkitError",
    "Shape",
    "SpecError",
    "Transform",
    "Vector",
    "compose",
    "decompose",
    "hookimpl",
    "nearest_similarity",
    "track",
]
