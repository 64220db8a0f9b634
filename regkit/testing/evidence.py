"""The rules for evidence."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.base.arrays import Grey, Mask
from regkit.engine.picture import Picture
from regkit.files.read import as_image
from regkit.geometry.matrices import translation
from regkit.geometry.transform import Planar
from regkit.pipeline import Pipeline
from regkit.testing.check import Suite, require
from regkit.testing.scenes import holed, texture, views
from regkit.verdict.findings import Evidence, Findings

SIDE = 128
SHIFT = translation(9.3, -6.8)
CHANCE = 4.5  # Standard deviations, which a few unrelated pairs do not reach.


def _pictures(*images: Grey, mask: Mask | None = None) -> list[Picture]:
    return [Picture(as_image(image, mask=mask)) for image in images]


def _findings(plugin: Evidence, pictures: list[Picture], pose: Planar) -> Findings:
    found = plugin.gather(pictures[0], pictures[1], pose)
    if isinstance(found, Findings) and found.closer:
        found = found.closer()
    seen = f"it returned a {type(found).__name__}"
    require(found is None or isinstance(found, Findings), seen, "return `regkit.plugin.Findings`, or None")
    return found or Findings()


def _exercise(plugin: Any, call: Callable[..., Any], seed: int) -> None:
    call(plugin.gather, *_pictures(*views(SHIFT, SIDE, seed)[:2]), Planar(SHIFT))


SUITE = Suite(_exercise)


@SUITE.rule()
def any_pose(plugin: Evidence) -> None:
    """It gives finite findings, or None, at the truth, off it, and where the images barely meet or do not."""
    pictures = _pictures(*views(SHIFT, SIDE)[:2])
    for pose in SHIFT, np.eye(3), translation(SIDE - 2, 0), translation(3 * SIDE, 0):
        found = _findings(plugin, pictures, Planar(pose))
        numbers = found.significance, found.correlation, found.overlap, found.spacing
        remedy = "return None where there is too little to go by"
        require(all(map(math.isfinite, numbers)), f"its findings hold {numbers}", remedy)


@SUITE.rule()
def chance(plugin: Evidence) -> None:
    """Between unrelated images, its significance is a few standard deviations at most."""
    pictures = _pictures(*(texture((SIDE, SIDE), seed) for seed in range(6)))
    most = max(_findings(plugin, pictures[at : at + 2], Planar()).significance for at in range(5))
    remedy = "divide by the spread that chance gives, or leave it at 0 and only object"
    require(most < CHANCE, f"unrelated images reach a significance of {most:.1f}", remedy)


@SUITE.rule()
def masks(plugin: Evidence) -> None:
    """Pixels outside the masks change nothing."""
    mask, answers = holed((SIDE, SIDE)), []
    for seed in 1, 2:
        images = [np.where(mask, image, texture(mask.shape, seed)) for image in views(SHIFT, SIDE)[:2]]
        found = _findings(plugin, _pictures(*images, mask=mask), Planar(SHIFT))
        answers.append([found.significance, found.correlation, len(found.objections)])
    remedy = "if it reads an image's `pixels`, leave out those outside its `mask`"
    require(
        np.allclose(answers[0], answers[1]), "its findings changed with the pixels outside the masks", remedy
    )


@SUITE.rule()
def registers(plugin: Evidence) -> None:
    """Beside `edges`, it lets the right answer on a clean pair be trusted."""
    pipeline = Pipeline("intensity", "ncc", "gauss-newton", "translation", evidence=["edges", plugin])
    result = pipeline.register(*views(SHIFT, SIDE)[:2], initial=SHIFT)
    require(result.ok, f"the verdict is {result.reason!r}", "object only to what is wrong")
