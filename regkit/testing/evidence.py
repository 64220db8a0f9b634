"""The rules for evidence."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.base.arrays import Grey, Mask
from regkit.engine.picture import Picture
from regkit.geometry.transform import Transform, linear
from regkit.pipeline import Pipeline
from regkit.testing.check import Formed, Suite, require
from regkit.testing.scenes import holed, picture, register, shift, texture, views
from regkit.verdict.findings import Evidence, Findings

SIDE = {2: 128, 3: 56}
SHIFT = 9.3, -6.8, 4.4
CHANCE = 4.5  # Standard deviations, which a few unrelated pairs do not reach.


def _truth(ndim: int) -> Transform:
    return linear(shift(ndim, *SHIFT))


def _images(ndim: int, seed: int = 0) -> tuple[Grey, Grey]:
    return views(shift(ndim, *SHIFT), SIDE[ndim], seed)[:2]


def _pictures(*images: Grey, mask: Mask | None = None) -> list[Picture]:
    return [picture(image, mask) for image in images]


def _findings(plugin: Evidence, pictures: list[Picture], pose: Transform) -> Findings:
    found = plugin.gather(pictures[0], pictures[1], pose)
    if isinstance(found, Findings) and found.closer:
        found = found.closer()
    seen = f"it returned a {type(found).__name__}"
    require(found is None or isinstance(found, Findings), seen, "return `regkit.plugin.Findings`, or None")
    return found or Findings()


def _exercise(plugin: Any, call: Callable[..., Any], ndim: int, seed: int) -> None:
    call(plugin.gather, *_pictures(*_images(ndim, seed)), _truth(ndim))


SUITE = Suite(_exercise)


@SUITE.rule()
def any_pose(plugin: Evidence, ndim: int) -> None:
    """It gives finite findings, or None, at the truth, off it, and where the images barely meet or do not."""
    pictures = _pictures(*_images(ndim))
    for pose in SHIFT, (0, 0, 0), (SIDE[ndim] - 2, 0, 0), (3 * SIDE[ndim], 0, 0):
        found = _findings(plugin, pictures, linear(shift(ndim, *pose)))
        numbers = found.significance, found.correlation, found.overlap, found.spacing
        remedy = "return None where there is too little to go by"
        require(all(map(math.isfinite, numbers)), f"its findings hold {numbers}", remedy)


@SUITE.rule()
def chance(plugin: Evidence, ndim: int) -> None:
    """Between unrelated images, its significance is a few standard deviations at most."""
    pictures = _pictures(*(texture((SIDE[ndim],) * ndim, seed) for seed in range(6)))
    still = linear(shift(ndim, 0, 0, 0))
    most = max(_findings(plugin, pictures[at : at + 2], still).significance for at in range(5))
    remedy = "divide by the spread that chance gives, or leave it at 0 and only object"
    require(most < CHANCE, f"unrelated images reach a significance of {most:.1f}", remedy)


@SUITE.rule()
def masks(plugin: Evidence, ndim: int) -> None:
    """Pixels outside the masks change nothing."""
    mask, answers = holed((SIDE[ndim],) * ndim), []
    for seed in 1, 2:
        images = [np.where(mask, image, texture(mask.shape, seed)) for image in _images(ndim)]
        found = _findings(plugin, _pictures(*images, mask=mask), _truth(ndim))
        answers.append([found.significance, found.correlation, len(found.objections)])
    remedy = "if it reads an image's `pixels`, leave out those outside its `mask`"
    require(
        np.allclose(answers[0], answers[1]), "its findings changed with the pixels outside the masks", remedy
    )


@SUITE.rule()
def registers(plugin: Evidence, ndim: int) -> None:
    """Beside `edges`, it lets the right answer on a clean pair be trusted."""
    pipeline = Pipeline("intensity", "ncc", "gauss-newton", "translation", evidence=["edges", Formed(plugin)])
    verdict = register(pipeline, _images(ndim), initial=_truth(ndim)).verdict
    require(verdict.ok, f"the verdict is {verdict.reason!r}", "object only to what is wrong")
