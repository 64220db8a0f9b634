"""A transform in plain words."""

import numpy as np

from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import is_affine, lattice
from regkit.geometry.transform import Planar, Transform


def describe(transform: Transform) -> list[str]:
    """What is done to the moving image, step by step. Steps too small to print are left out."""
    if isinstance(transform, Planar):
        return _steps(transform) or ["left as it is, centre on centre"]
    if transform.moving is None:
        return ["bent"]
    points = lattice(transform.moving.shape, 17)
    targets = transform(points)
    known = np.isfinite(targets).all(axis=1)
    flat = Planar(
        fit_landmarks(points[known], targets[known]), reference=transform.reference, moving=transform.moving
    )
    bends = np.linalg.norm(targets - flat(points), axis=1)[known]
    return [*_steps(flat), f"bent by {bends.mean():.2f} px on average, and by {bends.max():.2f} px at most"]


def _steps(transform: Planar) -> list[str]:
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
