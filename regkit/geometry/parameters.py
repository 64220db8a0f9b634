"""What a model's parameters mean, which is all that limits and optimizers need to know of them."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, TypeAlias, cast

import attrs

Kind: TypeAlias = Literal["shift", "angle", "scale", "shear", "other"]

AXES = "xyz"


@attrs.frozen
class Parameter:
    """What one of a model's parameters does.

    Attributes:
        kind: A "shift" is in pixels, an "angle" in degrees, and a "shear" a slope. A "scale" is a factor,
            which does nothing at 1; any other does nothing at 0. Limits bear on all but "other".
        axis: What it moves along or, for an angle, turns about: 0 for x, 1 for y, 2 for z. None is all.
        free: If False, it stays at rest unless a limit frees it.
    """

    kind: Kind = "other"
    axis: int | None = None
    free: bool = True

    @property
    def rest(self) -> float:
        """The value at which it does nothing."""
        return float(self.kind == "scale")

    def meets(self, other: "Parameter") -> bool:
        """Whether the two describe one motion, in whole or in part."""
        axes = self.axis, other.axis
        return self.kind == other.kind != "other" and (None in axes or axes[0] == axes[1])


@cache
def by_name(name: str) -> Parameter:
    """What a name means unless a model says otherwise: "shift_x" shifts along x, and "scale..." scales."""
    kind, _, axes = name.partition("_")
    axis = AXES.index(axes[0]) if axes and set(axes) <= set(AXES) else None
    if name.startswith("scale"):
        return Parameter("scale", axis)
    if name == "angle" or (kind in ("shift", "angle", "shear") and axis is not None) or name == "shift":
        return Parameter(cast(Kind, kind), axis)
    return Parameter()


@cache
def by_names(names: tuple[str, ...]) -> Mapping[str, Parameter]:
    """The same for a whole model. A turn and `shear_x` can do what `shear_y` does, so then it rests."""
    spare = "shear_y" if "angle" in names and "shear_x" in names else None
    return {name: attrs.evolve(by_name(name), free=name != spare) for name in names}
