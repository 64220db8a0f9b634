"""Everything that a plugin may import. The built-in plugins use nothing else of regkit."""

from regkit.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.edges import Orientation
from regkit.engine.candidate import Candidate
from regkit.engine.landscape import Landscape
from regkit.engine.picture import Picture
from regkit.engine.problem import Problem
from regkit.errors import BudgetError, InputError, RegkitError, SpecError
from regkit.geometry.terms import compose, decompose, nearest_similarity
from regkit.geometry.transform import Planar, Transform
from regkit.hookspecs import INTERFACE_VERSION, hookimpl
from regkit.progress import track
from regkit.protocols import Bending, Decomposition, Measure, Model, Optimizer
from regkit.verdict.following import tile_landmarks

__all__ = [
    "INTERFACE_VERSION",
    "Array",
    "Bands",
    "Bending",
    "BudgetError",
    "Candidate",
    "Decomposition",
    "Grey",
    "InputError",
    "Landscape",
    "Mask",
    "Matrix",
    "Measure",
    "Model",
    "Optimizer",
    "Orientation",
    "Picture",
    "Planar",
    "Points",
    "Problem",
    "RegkitError",
    "Shape",
    "SpecError",
    "Transform",
    "Vector",
    "compose",
    "decompose",
    "hookimpl",
    "nearest_similarity",
    "tile_landmarks",
    "track",
]
