"""The kinds of mapping that a saved transform can hold. A new kind is one more row of `KINDS`."""

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Shape
from regkit.base.errors import InputError, unknown
from regkit.geometry.bspline import GRAIN, BSplineTransform, InverseBSplineTransform
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Chain, Linear, Planar, Transform, linear, numbers

_MOST_PACKED = 2**30  # bytes, once inflated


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
    grid = attrs.asdict(curved.grid, filter=lambda _, value: value is not None)
    dense = curved.shifts.dtype == np.float32
    shifts = {"packed": _packed(curved.shifts)} if dense else {"shifts": curved.shifts}
    return {"planar": curved.planar.matrix, "grid": grid, **shifts}


def _load_curved(data: Mapping[str, Any]) -> BSplineTransform:
    grid = ControlGrid(**{axis: Knots(**knots) for axis, knots in data["grid"].items()})
    shifts = _unpacked(data["packed"], grid.shape) if "packed" in data else data["shifts"]
    return BSplineTransform(linear(numbers(data["planar"], "a bend's matrix")), grid, shifts)


def _packed(shifts: Array) -> str:
    """Their differences along x, in grains, as 32-bit integers: first bytes first, deflated, in base64."""
    steps: Array = np.diff(np.rint(shifts / GRAIN).astype(np.int32), prepend=np.int32(0))
    folded = ((steps << 1) ^ (steps >> 31)).astype("<u4")  # small negative numbers get zeros in front too
    return base64.b64encode(zlib.compress(folded.view(np.uint8).reshape(-1, 4).T.tobytes(), 4)).decode()


def _unpacked(text: str, shape: Shape) -> Array:
    if (size := 4 * math.prod(shape)) > _MOST_PACKED:
        raise InputError(f"a bend with shifts of shape {shape} is past the limit of {_MOST_PACKED >> 30} GiB")
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(base64.b64decode(text), size), np.uint8)
        folded = np.ascontiguousarray(planes.reshape(4, size // 4).T).view("<u4").reshape(shape)
    except (zlib.error, ValueError, TypeError) as error:
        raise InputError("the bend's packed shifts are damaged") from error
    steps = (folded >> 1).astype(np.int32) ^ -(folded & 1).astype(np.int32)
    return np.asarray(steps.cumsum(-1, np.int32).astype(np.float32) * np.float32(GRAIN))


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
