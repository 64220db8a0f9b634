"""The further rules for a curved model."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from regkit.base.arrays import Array, Points
from regkit.geometry.matrices import centre_of, lattice
from regkit.pipeline import Pipeline
from regkit.protocols import Bending
from regkit.testing.check import require
from regkit.testing.scenes import texture

SHAPE = 96, 96
POINTS = lattice((3, 3), 11) - 1  # The centre is among them.
REACH = 2.0  # Pixels, at most, that the planted bend moves a point.
UNEXPLAINED = 0.3  # Of the planted bend. A fit that does not bend leaves all of it.


def _beyond(values: Array, basis: Array) -> Array:
    """What is left of `values` once the columns of `basis` are fitted to them."""
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0])


def _affine(points: Points) -> Array:
    """The six affine motions, as columns."""
    return np.kron(np.column_stack([points, np.ones(len(points))]), np.eye(2))


def bending(plugin: Any, ndim: int) -> None:
    """`bending` returns a `Bending` whose every setting has an effect."""
    bend = plugin.bending()
    seen = f"`bending` returned a {type(bend).__name__}"
    require(isinstance(bend, Bending), seen, "return a `regkit.plugin.Bending`")
    for name, value in (
        ("stiffness", bend.stiffness),
        ("spacing", bend.spacing or None),
        ("fixed cost", bend.fixed),
    ):
        require(value is None or 0 < value < math.inf, f"the {name} is {value}", "make it finite and above 0")
    require(not (bend.motions and bend.spacing), "`spacing` is ignored beside `motions`", "give only one")


def motions(plugin: Any, ndim: int) -> None:
    """Each of its motions is finite everywhere, and is neither planar nor a sum of the others."""
    if (function := plugin.bending().motions) is None:
        return
    named, remedy = function(POINTS.copy()), "return a dict of arrays by name, each shaped as the points are"
    require(isinstance(named, Mapping) and named, f"`motions` returned a {type(named).__name__}", remedy)
    alone, basis = function(POINTS[50:51].copy()), _affine(POINTS)
    for name, motion in named.items():
        require(np.shape(motion) == POINTS.shape, f"{name!r} has shape {np.shape(motion)}", remedy)
        require(np.isfinite(motion).all(), f"{name!r} is not finite", "expect the centre, whose radius is 0")
        seen = f"how {name!r} moves a point depends on the other points"
        require(np.allclose(alone[name], motion[50]), seen, "do not normalize them: the core has")
        require(
            np.linalg.norm(_beyond(motion.ravel(), basis)) > 1e-6 * np.linalg.norm(motion),
            f"{name!r} is planar, or a sum of other motions",
            "remove it, or make it a parameter of `matrix`",
        )
        basis = np.column_stack([basis, motion.ravel()])


def finds_a_bend(plugin: Any, ndim: int) -> None:
    """With `ncc` and `gauss-newton`, it finds a small bend of its own."""
    pixels = lattice(SHAPE, SHAPE[0])
    points = (pixels - centre_of(SHAPE)) / (math.hypot(*SHAPE) / 2)
    own = plugin.bending().motions
    bend = sum(own(points).values()) if own else np.cos(3 * points[:, ::-1])
    bend = bend * (REACH / np.abs(bend).max())
    moving, places = texture(SHAPE), (pixels + bend).reshape(*SHAPE, 2).astype(np.float32)
    reference = cv2.remap(moving, places[..., 0], places[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    found = Pipeline("intensity", "ncc", "gauss-newton", plugin).register(reference, moving).transform
    error = np.std(found.inverse(pixels) - pixels - bend)
    curve = np.std(_beyond(bend.ravel(), _affine(points)))
    require(
        error < UNEXPLAINED * curve,
        f"a bend of {curve:.2g} px was missed by {error:.2g} px",
        "make each motion smooth over a tenth of the image, or lower the stiffness or the spacing",
    )


RULES = bending, motions, finds_a_bend
