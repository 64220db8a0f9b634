"""Limits: the ranges that a transform's parameters may take."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import attrs
import numpy as np

from regkit.base.errors import SpecError, unknown
from regkit.geometry.parameters import AXES, Parameter, by_name

Range: TypeAlias = tuple[float, float]
LimitsLike: TypeAlias = Mapping[str, float | Sequence[float]]

NAMES = (
    *("angle", "angle_x", "angle_y", "angle_z", "scale", "scale_x", "scale_y", "scale_z"),
    *("shear_x", "shear_y", "shift", "shift_x", "shift_y", "shift_z"),
)
_TERMS_IN_SPACE = {"shear_x": "shear_xy", "shear_y": "shear_yz"}


def _range(name: str, value: object) -> Range:
    if name not in NAMES:
        raise SpecError(f"limits: {unknown('limit', name, NAMES)}")
    is_scale = by_name(name).kind == "scale"
    ends: list[Any] = list(value) if isinstance(value, list | tuple) or np.ndim(value) == 1 else [value]  # type: ignore[call-overload, arg-type]
    if len(ends) not in (1, 2) or not all(
        isinstance(end, Real) and not isinstance(end, bool) and math.isfinite(end) for end in ends
    ):
        raise SpecError(f"limits.{name}: expected a finite number or a pair (low, high), not {value!r}")
    if len(ends) == 1 and is_scale:
        raise SpecError(f"limits.{name}: give a range such as [0.9, 1.1], or equal ends to fix it")
    low, high = map(float, ends if len(ends) == 2 else (-ends[0], ends[0]))
    if low > high:
        cause = "the low end is above the high end" if len(ends) == 2 else "one number means plus or minus"
        raise SpecError(f"limits.{name}: {value!r} is an empty range: {cause}")
    if is_scale and low <= 0:
        raise SpecError(f"limits.{name}: a scale must be above 0, not {low:g}")
    return low + 0.0, high


def _common(ranges: Sequence[Range]) -> Range:
    return max(low for low, _ in ranges), min(high for _, high in ranges)


@attrs.frozen
class Limits(Mapping[str, Range]):
    """Ranges by name, counted from centres aligned or from `initial`. Build one with `Limits.of`."""

    ranges: tuple[tuple[str, Range], ...] = ()

    @classmethod
    def of(cls, limits: LimitsLike | None) -> "Limits":
        """Check what a user wrote: a range for each name, or one number for plus or minus."""
        if limits is not None and not isinstance(limits, Mapping):
            raise SpecError(f"limits: expected names with ranges, such as angle = 10, not {limits!r}")
        ranges = {name: _range(name, value) for name, value in (limits or {}).items()}
        checked = cls(tuple(sorted(ranges.items())))
        if name := checked.contradiction():
            raise SpecError(f"limits.{name}: it shares no value with limits.{by_name(name).kind}")
        return checked

    def __getitem__(self, name: str) -> Range:
        return dict(self.ranges)[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.ranges)

    def __len__(self) -> int:
        return len(self.ranges)

    def __and__(self, other: "Limits") -> "Limits":
        """The ranges that both allow."""
        names = sorted({*self, *other})
        return Limits(tuple((n, _common([part[n] for part in (self, other) if n in part])) for n in names))

    def __or__(self, other: "Limits") -> "Limits":
        """These, with the other's ranges in place of those of the same name."""
        return Limits.of({**self, **other}) if other else self

    def on(self, parameter: Parameter) -> Range | None:
        """The range of a model's parameter, if any limit bears on it: `shift` bears on `shift_x` too."""
        ranges = [ends for name, ends in self.ranges if by_name(name).meets(parameter)]
        return _common(ranges) if ranges else None

    def contradiction(self) -> str | None:
        """The name of a parameter that is left with no value, if there is one."""
        ranges = {name: self.on(by_name(name)) for name in self if name not in ("angle", "scale", "shift")}
        ranges |= {name: ends for name, ends in self.ranges if name not in ranges}
        return next((name for name, ends in ranges.items() if ends and ends[0] > ends[1]), None)

    def by_term(self, ndim: int = 2) -> dict[str, Range]:
        """As ranges of `compose`'s terms: `shift` is one for each axis, while `scale` is one of its own."""
        shifts = {f"shift_{AXES[a]}": ends for a in range(ndim) if (ends := self.on(Parameter("shift", a)))}
        terms = _TERMS_IN_SPACE if ndim == 3 else {}
        return {terms.get(name, name): ends for name, ends in self.ranges if name != "shift"} | shifts

    def check_dimension(self, ndim: int, place: str = "limits") -> None:
        """Refuse, for images, a range that only a volume has a use for."""
        for name in self if ndim == 2 else ():
            if name.startswith("angle_") or name.endswith("_z"):
                remedy = "has one `angle`" if name.startswith("angle") else "has no z"
                raise SpecError(f"{place}.{name}: this is for volumes; an image {remedy}")

    def stretched(self, factors: Sequence[float]) -> "Limits":
        """The same limits, for shifts that are counted in units this many times smaller along each axis."""
        if all(factor == 1 for factor in factors):
            return self
        ranges = self.by_term(len(factors))
        for axis, factor in zip(AXES, factors, strict=False):
            if ends := ranges.get(name := f"shift_{axis}"):
                ranges[name] = ends[0] * factor, ends[1] * factor
        return Limits(tuple(sorted(ranges.items())))
