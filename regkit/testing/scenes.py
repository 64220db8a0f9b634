"""The images and volumes that the checks use, and the trial of a plugin among built-in parts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from regkit.base.arrays import Grey, Mask, Matrix, Shape
from regkit.cascade.run import Outcome, run
from regkit.engine.picture import Picture
from regkit.files.read import as_image
from regkit.geometry.matrices import centre_of, identity, lattice, project, translation
from regkit.geometry.transform import Transform
from regkit.images.volume import Volume
from regkit.kernels import kernels_for
from regkit.pipeline import Pipeline
from regkit.spec.options import Options
from regkit.testing.check import require

SIDE = {2: 64, 3: 32}
"""Pixels across a view, in each dimension."""

_BEYOND = {2: 24, 3: 12}  # Pixels of scene around a view, so that a moved view has no empty corners.


def texture(shape: Shape, seed: int = 0, grain: float = 2.0) -> Grey:
    """Blobs about `grain` pixels in radius, with soft edges and a spread of one."""
    noise, kernels = np.random.default_rng(seed).standard_normal(shape, np.float32), kernels_for(len(shape))
    fine, coarse = (kernels.blur(noise, sigma, round(4 * sigma)) for sigma in (grain, 2.5 * grain))
    values: Grey = np.tanh(fine / fine.std()) + coarse / coarse.std() / 2
    values /= values.std()
    return values


def holed(shape: Shape) -> Mask:
    """A mask that leaves out a ball and a strip along one side."""
    places = np.indices(shape, sparse=True)
    squares = sum((along - 0.6 * side) ** 2 for along, side in zip(places, shape, strict=True))
    mask: Mask = (squares > (0.2 * min(shape)) ** 2) & (places[-1] > 0.1 * shape[-1])
    return mask


def shift(ndim: int, *along: float) -> Matrix:
    """A shift along x, y and, in a volume, z."""
    return translation(*along[:ndim])


@lru_cache(maxsize=16)
def _scene(side: int, ndim: int, seed: int, grain: float) -> Grey:
    return texture((side + 2 * _BEYOND[ndim],) * ndim, seed, grain)


def views(pose: Matrix, side: int = 0, seed: int = 0, grain: float = 2.0) -> tuple[Grey, Grey, Matrix]:
    """A reference, a moving image at `pose` about its centre, and the true matrix between them."""
    ndim = len(pose) - 1
    shape, beyond = (side or SIDE[ndim],) * ndim, _BEYOND[ndim]
    scene, centre = _scene(shape[0], ndim, seed, grain), centre_of(shape)
    truth = translation(*centre) @ pose @ translation(*-centre)
    (moving,) = kernels_for(ndim).resample([scene], translation(*[beyond] * ndim) @ truth, shape)
    return scene[(slice(beyond, -beyond),) * ndim].copy(), moving, truth


def picture(pixels: Grey, mask: Mask | None = None) -> Picture:
    """An image, or a volume whose voxels are a millimetre wide, as the core holds it."""
    return Picture(
        as_image(pixels, mask=mask) if pixels.ndim == 2 else Volume(pixels, identity(3), mask=mask)
    )


def register(pipeline: Pipeline, images: Sequence[Grey], mask: Mask | None = None, **options: Any) -> Outcome:
    """Register two images or volumes, which share a mask."""
    return run(pipeline.spec, picture(images[0], mask), picture(images[1], mask), Options(**options))


def miss(found: Transform, truth: Matrix, side: int = 0) -> float:
    """The mean distance, in pixels, between where two transforms put an image."""
    points = lattice((side or SIDE[found.ndim],) * found.ndim, 4)
    return float(np.linalg.norm(found(points) - project(truth, points), axis=1).mean())


def trial(pose: Matrix, remedy: str, *, step: int = 1, **own: Any) -> None:
    """Require that a pipeline of built-in parts, and the plugin in `own`, finds `pose` to half a sample."""
    side = max(SIDE[len(pose) - 1], 32 * step)
    reference, moving, truth = views(pose, side, grain=max(2, step))
    own = {"decomposition": "intensity", "measure": "ncc", "optimizer": "grid", "model": "translation", **own}
    found = register(Pipeline(**own, keep=1), (reference, moving), limits={"shift": 4 * step})
    error = miss(found.transform, truth, side)
    require(error < step / 2, f"a small, clean displacement was missed by {error:.2g} px", remedy)
