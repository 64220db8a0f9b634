"""The kinds of mapping that a saved transform can hold. A new kind is one more row of `KINDS`."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from regkit.base.errors import InputError, unknown
from regkit.geometry.bspline import BSplineTransform, InverseBSplineTransform
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Chain, Linear, Planar, Transform


@attrs.frozen
class Kind:
    """How one class of transform is saved.

    Attributes:
        cls: The class.
        dump: Gives its fields as plain data or arrays, without the grids.
        load: Builds it from those fields.
    """

    cls: type[Transform]
    dump: Callable[[Any], dict[str, Any]]
    load: Callable[[Mapping[str, Any]], Transform]


def _dump_curved(curved: BSplineTransform) -> dict[str, Any]:
    return {"planar": curved.planar.matrix, "grid": attrs.asdict(curved.grid), "shifts": curved.shifts}


def _load_curved(data: Mapping[str, Any]) -> BSplineTransform:
    grid = ControlGrid(Knots(**data["grid"]["x"]), Knots(**data["grid"]["y"]))
    return BSplineTransform(Planar(data["planar"]), grid, data["shifts"])


KINDS = {
    "planar": Kind(Planar, lambda planar: {"matrix": planar.matrix}, lambda data: Planar(data["matrix"])),
    "linear": Kind(Linear, lambda linear: {"matrix": linear.matrix}, lambda data: Linear(data["matrix"])),
    "curved": Kind(BSplineTransform, _dump_curved, _load_curved),
    "uncurved": Kind(
        InverseBSplineTransform,
        lambda back: _dump_curved(back.curved),
        lambda data: _load_curved(data).inverse,
    ),
    "chain": Kind(
        Chain,
        lambda chain: {"steps": [dump_mapping(step) for step in chain.steps]},
        lambda data: Chain(tuple(load_mapping(step) for step in data["steps"])),
    ),
}


def dump_mapping(transform: Transform) -> dict[str, Any]:
    """A transform as a table tagged with its kind."""
    for tag, kind in KINDS.items():
        if type(transform) is kind.cls:
            return {"kind": tag, **kind.dump(transform)}
    raise InputError(
        f"a {type(transform).__name__} cannot be saved; the kinds that can are {', '.join(KINDS)}"
    )


def load_mapping(data: Mapping[str, Any]) -> Transform:
    if data["kind"] not in KINDS:
        raise InputError(unknown("kind of mapping", data["kind"], KINDS))
    return KINDS[data["kind"]].load(data)
