"""Everything that a plugin may import. The built-in plugins use nothing else of regkit."""

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape, Vector, quantile
from regkit.base.errors import BudgetError, InputError, RegkitError, SpecError
from regkit.base.progress import track
from regkit.base.wording import option
from regkit.engine import histogram
from regkit.engine.band_pass import BandPass
from regkit.engine.candidate import Candidate
from regkit.engine.landscape import Landscape
from regkit.engine.likening import MatchedBlur, MatchedTones
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.engine.problem import Optimizer, Problem
from regkit.engine.regression import CellFit, CellRegression
from regkit.geometry.families import Family
from regkit.geometry.parameters import Parameter
from regkit.geometry.terms import compose, compose_3d, decompose, nearest_similarity
from regkit.geometry.transform import Linear, Planar, Transform
from regkit.kernels import Kernels, kernels_for
from regkit.protocols import Bending, Decomposition, Measure, Model
from regkit.spec.hookspecs import INTERFACE_VERSION, hookimpl
from regkit.verdict.block_matching import BlockMatches, block_sums
from regkit.verdict.cells import Cells, groups_of, spread_of
from regkit.verdict.findings import Evidence, Findings, Firmness, Objection
from regkit.verdict.landmarks import tile_landmarks
from regkit.verdict.overlap import Overlap
from regkit.verdict.residuals import error_of

__all__ = [
    "INTERFACE_VERSION",
    "Array",
    "BandPass",
    "Bands",
    "Bending",
    "BlockMatches",
    "BudgetError",
    "Candidate",
    "CellFit",
    "CellRegression",
    "Cells",
    "Decomposition",
    "Evidence",
    "Family",
    "Findings",
    "Firmness",
    "Grey",
    "InputError",
    "Kernels",
    "Landscape",
    "Linear",
    "Mask",
    "MatchedBlur",
    "MatchedTones",
    "Matrix",
    "Measure",
    "Model",
    "Objection",
    "Optimizer",
    "Orientation",
    "Overlap",
    "Parameter",
    "Picture",
    "Planar",
    "Points",
    "Problem",
    "RegkitError",
    "Shape",
    "SpecError",
    "Transform",
    "Vector",
    "block_sums",
    "compose",
    "compose_3d",
    "decompose",
    "error_of",
    "groups_of",
    "histogram",
    "hookimpl",
    "kernels_for",
    "nearest_similarity",
    "option",
    "quantile",
    "spread_of",
    "tile_landmarks",
    "track",
]
