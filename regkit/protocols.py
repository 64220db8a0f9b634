"""What decompositions, measures and models must do, and the optional methods of all plugins.

A plugin is a frozen attrs class whose fields are its options. It inherits from nothing, keeps no state,
and never changes the arrays that it is given. Higher scores are better. `Optimizer` stands beside the
`Problem` that it is given, and `Evidence` beside the `Findings` that it returns.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import attrs

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points
from regkit.geometry.parameters import Parameter, by_names


@runtime_checkable
class Decomposition(Protocol):
    """Turns an image into bands, all on one grid."""

    @property
    def step(self) -> int:
        """Pixels from one sample to the next. Sample (i, j) is centred on block (i, j) of that size."""

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        """Return float32 bands of shape (bands, height // step, width // step).

        The image's sides are multiples of `step`, and its values spread over about one unit. Where
        `mask` is False it has been filled smoothly, so most decompositions can ignore the mask.
        """


class Turnable(Protocol):
    """A decomposition's fast path: its bands are warped, and the image is decomposed only once."""

    def turn(self, bands: Bands, radians: float) -> Bands:
        """Given bands whose samples were moved by a turn, return those of the turned image."""


class Rotatable(Protocol):
    """The same fast path in a volume."""

    def rotate(self, bands: Bands, rotation: Array) -> Bands:
        """Given bands whose samples were moved by a 3x3 rotation, return those of the rotated volume."""


class Preparing(Protocol):
    """A decomposition that must see both images first."""

    def prepare(self, reference: Any, moving: Any) -> tuple[Any, Any] | None:
        """Given the two `Picture`s, return those to decompose: each as it is, or `redrawn`.

        None says that it does not suit them. A stage that always runs then takes them as they are, and any
        other is passed over. It is called for each stage, so keep costly work with `Picture.remember`.
        """


@runtime_checkable
class Measure(Protocol):
    """Says how alike two sets of bands are."""

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """Score the samples under `mask`, which is never empty. Use a mean, not a sum that grows with it."""


class Trainable(Protocol):
    """A measure that learns something from each image before the search."""

    def fit(self, bands: Bands, mask: Mask) -> Callable[[Bands], Bands]:
        """Return the function that encodes this image's bands. All other methods get encoded bands."""


class KnowsChance(Protocol):
    """A measure's fast path: without it, chance is measured by scoring the bands out of place."""

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """The score that these bands would get if they were unrelated."""


class Correlating(Protocol):
    """A measure's fast path: all shifts are tried at once, by FFT."""

    def features(self, bands: Bands, mask: Mask) -> Bands:
        """Return bands whose product with the other image's, summed, rises and falls with the score.

        They are zero outside `mask`, and inside it have a mean of 0 and a summed mean square of 1.
        """


class Differentiable(Protocol):
    """A measure's fast path: without it, `gauss-newton` takes finite differences of the score."""

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        """Return the score, its slope and its curvature with respect to each value of `moving`.

        The slope has `moving`'s shape. The curvature stands for minus the second derivative: it is not
        negative, and has that shape or the mask's. Both are zero outside the mask.
        """


class Cellwise(Protocol):
    """The same fast path for a measure that fits the reference to the moving image cell by cell."""

    def against(self, reference: Bands, mask: Mask) -> Callable[[Bands, Mask], Any]:
        """Do the reference's share of the work, once for all the images that are aligned to it.

        The function that is returned takes the moving bands and the shared mask, and gives a `CellFit`.
        """


@runtime_checkable
class Model(Protocol):
    """Turns parameters into a mapping."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """Their names. Unless declared, one that starts with "scale" does nothing at 1, any other at 0."""

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        """The matrix for these values, in pixels, with the origin at the moving image's centre."""


class Declaring(Protocol):
    """A model that says what its parameters do. Without this, their names say it."""

    def declare(self) -> Mapping[str, Parameter]:
        """What each of them does, by name. One that is left out keeps the meaning of its name."""


def parameters_of(model: Model) -> dict[str, Parameter]:
    """What each of a model's parameters does, in their order."""
    declared = model.declare() if hasattr(model, "declare") else {}
    return {name: declared.get(name, usual) for name, usual in by_names(tuple(model.parameters)).items()}


class Readable(Protocol):
    """A model's fast path: without it, parameters are fitted to a matrix by least squares."""

    def values(self, matrix: Matrix) -> Mapping[str, float]:
        """The parameters of the model's nearest matrix. Other names in the answer are ignored."""


@attrs.frozen(kw_only=True)
class Bending:
    """The ways in which a curved model may bend. The core fits, inverts and saves the bend.

    Attributes:
        motions: Given (n, 2) points, it returns by name each way that they may move, (n, 2). The points
            count from the moving image's centre, in halves of its diagonal, and a bend takes them from
            where the planar map expects them to where that image shows them. It is a weighted sum of
            these motions, which are smooth and not planar. None lets every control point move on its own.
        spacing: Without `motions`, the reference pixels between control points. None puts them 8 samples
            apart or more, and 0 as near as the stiffness calls for.
        stiffness: A factor on the cost of bending, which the core chooses by the evidence.
        fixed: Without `motions`, a cost to use in place of that choice, as `deformable` counts it.
        reach: Without `motions`, the share of the overlap's size within which local matches are sought first.
        slight: Set by the core, in a stage that has a stiffness of its own: the bend is fitted on one level,
            and is stiffer than `fixed` as far as the images are noisy.
        torn: Set by the core, once a part is known to lie this many pixels from its match: local matches are
            then taken without having to beat the plain descent.
    """

    motions: Callable[[Points], Mapping[str, Points]] | None = None
    spacing: float | None = None
    stiffness: float = 1.0
    fixed: float | None = None
    reach: float = 0.0
    slight: bool = False
    torn: float = 0.0

    @property
    def free(self) -> bool:
        """Whether every control point moves on its own."""
        return self.motions is None


class Bendable(Protocol):
    """A curved model. Its parameters and matrix are those of the planar map beneath the bend."""

    def bending(self) -> Bending:
        """How it may bend."""


def is_curved(model: object) -> bool:
    """Whether a model is `Bendable`."""
    return hasattr(model, "bending")


def is_open(model: Any) -> bool:
    """Whether a model bends densely, and leaves its stiffness to be chosen."""
    return is_curved(model) and (bending := model.bending()).spacing == 0 and bending.fixed is None


class Selective(Protocol):
    """An optimizer that cannot search every curved model."""

    def admit(self, model: Model) -> None:
        """Raise a `RegkitError` that says what to use instead. It is called before any stage runs."""


class Costly(Protocol):
    """An optimizer that needs thousands of scores for a free bend. The core then asks it for fewer fits."""

    def hasty(self) -> Any:
        """A quicker optimizer, for the fits that only choose a stiffness or inform the verdict."""


class Dimensional(Protocol):
    """A plugin of any kind that takes volumes. Without this, it takes images only."""

    def for_dimension(self, ndim: int) -> Any:
        """The plugin to use on arrays with this many axes, 2 or 3: itself, or another of its kind."""
