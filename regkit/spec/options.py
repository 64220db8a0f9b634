"""What one registration can be told besides its images, masks and pipeline."""

from typing import Any

import attrs

from regkit.base.checking import checked, plain
from regkit.base.errors import SpecError
from regkit.files.initial import InitialLike
from regkit.geometry.limits import Limits, LimitsLike
from regkit.geometry.transform import Linear
from regkit.protocols import Model
from regkit.spec import parts
from regkit.spec.parts import Part


def _model(value: Part[Model] | None) -> Model | None:
    return None if value is None else parts.build("model", value)


def _limits(value: LimitsLike | None) -> Limits:
    return value if isinstance(value, Limits) else Limits.of(value)


def _mirror(value: object) -> bool:
    return bool(checked(value, bool, "mirror"))


def _seed(value: object) -> int:
    seed: int = checked(value, int, "seed")
    if seed < 0:
        raise SpecError(f"seed: expected 0 or more, not {seed}")
    return seed


def _tolerance(value: object) -> float | None:
    tolerance: float | None = None if value is None else checked(value, float, "tolerance")
    if tolerance is not None and tolerance <= 0:
        raise SpecError(f"tolerance: expected a distance in pixels above 0, not {tolerance:g}")
    return tolerance


@attrs.frozen(kw_only=True, eq=False)
class Options:
    """The options, checked. `regkit.register` explains each.

    `initial` and `channel_axis` can only be checked against the images, and are held as they were given.
    """

    model: Model | None = attrs.field(default=None, converter=_model)
    limits: Limits = attrs.field(default=None, converter=_limits)
    initial: InitialLike | None = None
    mirror: bool = attrs.field(default=False, converter=_mirror)
    seed: int = attrs.field(default=0, converter=_seed)
    tolerance: float | None = attrs.field(default=None, converter=_tolerance)
    channel_axis: int | None = None

    def run_table(self) -> dict[str, Any]:
        """The choices that a spec records under [run]."""
        choices = {
            "model": None if self.model is None else parts.describe("model", self.model),
            "initial": self.initial.matrix if isinstance(self.initial, Linear) else None,
            "mirror": self.mirror,
            "seed": self.seed,
            "tolerance": self.tolerance,
        }
        return {name: plain(value) for name, value in choices.items() if value is not None}
