"""Everything that a plugin may import. The built-in plugins use nothing else of regkit."""

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.base.errors import BudgetError, InputError, RegkitError, SpecError
from regkit.base.progress import track
from regkit.engine.candidate import Candidate
from regkit.engine.landscape import Landscape
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.engine.problem import Problem
from regkit.geometry.terms import compose, decompose, nearest_similarity
from regkit.geometry.transform import Planar, Transform
from regkit.protocols import Bending, Decomposition, Measure, Model, Optimizer
from regkit.spec.hookspecs import INTERFACE_VERSION, hookimpl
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
