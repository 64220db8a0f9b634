"""The images that the checks use, and the trial of a plugin among built-in parts."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from regkit.base.arrays import Grey, Mask, Matrix, Shape
from regkit.geometry.matrices import centre_of, lattice, project, translation
from regkit.geometry.transform import Transform
from regkit.pipeline import Pipeline
from regkit.testing.check import require

_BEYOND = 24  # Pixels of scene around a view, so that a moved view has no empty corners.


def texture(shape: Shape, seed: int = 0, grain: float = 2.0) -> Grey:
    """Blobs about `grain` pixels in radius, with soft edges and a spread of one."""
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    fine, coarse = (cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (grain, 2.5 * grain))
    values: Grey = np.tanh(fine / fine.std()) + coarse / coarse.std() / 2
    values /= values.std()
    return values


def holed(shape: Shape) -> Mask:
    """A mask that leaves out a disc and a strip along one side."""
    rows, columns = np.indices(shape)
    outside_disc = np.hypot(rows - 0.6 * shape[0], columns - 0.6 * shape[1]) > 0.2 * min(shape)
    mask: Mask = outside_disc & (columns > 0.1 * shape[1])
    return mask


@cache
def _scene(side: int, seed: int, grain: float) -> Grey:
    return texture((side + 2 * _BEYOND,) * 2, seed, grain)


def views(pose: Matrix, side: int = 64, seed: int = 0, grain: float = 2.0) -> tuple[Grey, Grey, Matrix]:
    """A reference, a moving image at `pose` about its centre, and the true matrix between them."""
    scene, centre = _scene(side, seed, grain), centre_of((side, side))
    truth = translation(*centre) @ pose @ translation(*-centre)
    to_scene, flags = translation(_BEYOND, _BEYOND) @ truth, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moving = cv2.warpPerspective(scene, to_scene, (side, side), flags=flags, borderMode=cv2.BORDER_REFLECT)
    return scene[_BEYOND:-_BEYOND, _BEYOND:-_BEYOND].copy(), moving, truth


def miss(found: Transform, truth: Matrix, side: int = 64) -> float:
    """The mean distance, in pixels, between where two transforms put an image."""
    points = lattice((side, side), 4)
    return float(np.linalg.norm(found(points) - project(truth, points), axis=1).mean())


def trial(pose: Matrix, remedy: str, *, step: int = 1, **own: Any) -> None:
    """Require that a pipeline of built-in parts, and the plugin in `own`, finds `pose` to half a sample."""
    side = max(64, 32 * step)
    reference, moving, truth = views(pose, side, grain=max(2, step))
    own = {"decomposition": "intensity", "measure": "ncc", "optimizer": "grid", "model": "translation", **own}
    found = Pipeline(**own, keep=1).register(reference, moving, limits={"shift": 4 * step})
    error = miss(found.transform, truth, side)
    require(error < step / 2, f"a small, clean displacement was missed by {error:.2g} px", remedy)
