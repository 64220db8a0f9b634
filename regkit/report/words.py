"""A transform in plain words."""

import math
from collections.abc import Iterable

import numpy as np

from regkit.base.wording import length, shift_unit
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import is_affine, lattice
from regkit.geometry.terms import compose_3d, decompose
from regkit.geometry.transform import Linear, Transform, linear
from regkit.metrics import in_its_unit

_IN_PATIENT = [("left", "right"), ("posterior", "anterior"), ("superior", "inferior")]
_ACROSS_PATIENT = "left to right", "front to back", "head to foot"
_ANGLES = "angle_x", "angle_y", "angle_z"


def describe(transform: Transform) -> list[str]:
    """What is done to the moving image, step by step. Steps too small to print are left out."""
    if isinstance(transform, Linear):
        still = "left as it is, centre on centre" if transform.ndim == 2 else "left where its header puts it"
        return _steps(transform) or [still]
    if transform.moving is None:
        return ["bent"]
    points = lattice(transform.moving.shape, 17)
    targets = transform(points)
    known = np.isfinite(targets).all(axis=1)
    flat = linear(
        fit_landmarks(points[known], targets[known]), reference=transform.reference, moving=transform.moving
    )
    bends = np.linalg.norm(in_its_unit(targets - flat(points), transform), axis=1)[known]
    mean, most = (length(bend, transform.unit) for bend in (bends.mean(), bends.max()))
    return [*_steps(flat), f"bent by {mean} on average, and by {most} at most"]


def _steps_in_space(transform: Linear) -> list[str]:
    """Along LPS, which in a patient are left, back and up."""
    terms, steps = transform.parameters, []
    angles, scales, shifts = (
        [terms[f"{kind}_{axis}"] for axis in "xyz"] for kind in ("angle", "scale", "shift")
    )
    in_patient = bool(transform.reference and transform.reference.anatomy)
    shears = [terms[f"shear_{axes}"] for axes in ("xy", "xz", "yz")]
    if any(round(shear, 4) for shear in shears):
        steps.append(f"sheared by {_listed(shears, 'z.4f')}")
    if min(scales) < 0:
        axis, angles = _nearest_mirror(angles)
        steps.append(f"mirrored {_ACROSS_PATIENT[axis] if in_patient else 'along ' + 'xyz'[axis]}")
    if (sizes := {f"{abs(scale):.2%}" for scale in scales}) != {"100.00%"}:
        steps.append(f"resized to {_listed(np.abs(scales), '.2%') if len(sizes) > 1 else sizes.pop()}")
    if round(turn := math.hypot(*angles), 2):
        steps.append(f"turned {turn:.2f}° about the axis {_listed(np.divide(angles, turn), 'z.2f')}")
    ways = _IN_PATIENT if in_patient else [(f"along {axis}", f"against {axis}") for axis in "xyz"]
    factor, unit = shift_unit(shifts, in_patient=in_patient)
    moves = [_amount(factor * shift, f" {unit}", *way) for shift, way in zip(shifts, ways, strict=True)]
    if any(moves):
        steps.append(f"moved {', '.join(filter(None, moves))} from where its header puts it")
    return steps


def _nearest_mirror(angles: list[float]) -> tuple[int, list[float]]:
    """Parameters always mirror z. This is the axis whose mirror leaves the least turn, and that turn."""
    mirrored = compose_3d(**dict(zip(_ANGLES, angles, strict=True)), scale_z=-1)
    axis = int(mirrored.diagonal()[:3].argmin())
    mirrored[:, axis] *= -1
    return axis, [decompose(mirrored)[name] for name in _ANGLES]


def _listed(values: Iterable[float], form: str) -> str:
    return f"({', '.join(format(value, form) for value in values)})"


def _steps(transform: Linear) -> list[str]:
    if transform.ndim == 3:
        return _steps_in_space(transform)
    terms = transform.parameters
    width, height = (f"{abs(terms[name]):.2%}" for name in ("scale_x", "scale_y"))
    steps = []
    if not is_affine(transform.matrix):
        steps.append(f"tilted in perspective by ({terms['tilt_x']:.2g}, {terms['tilt_y']:.2g}) per px")
    if round(terms["shear_x"], 4):
        steps.append(f"sheared along its rows by {terms['shear_x']:.4f}")
    if terms["scale_y"] < 0:
        steps.append("mirrored top to bottom")
    if width != height:
        steps.append(f"resized to {width} of its width and {height} of its height")
    elif width != "100.00%":
        steps.append(f"resized to {width}")
    if turn := _amount(terms["angle"], "°", "clockwise", "anticlockwise"):
        steps.append(f"turned {turn}")
    shifts = _amount(terms["shift_x"], " px", "right", "left"), _amount(terms["shift_y"], " px", "down", "up")
    if any(shifts):
        steps.append(f"moved {' and '.join(filter(None, shifts))} from centre on centre")
    return steps


def _amount(value: float, unit: str, positive: str, negative: str) -> str:
    return f"{abs(value):.2f}{unit} {positive if value > 0 else negative}" if round(value, 2) else ""
