"""Curved transforms, and pairs of images that differ by a known one."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from regkit import Planar
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.frame import Frame
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.terms import compose
from regkit.testing.scenes import texture

REFERENCE, MOVING = Frame((90, 110)), Frame((80, 100))
BEYOND = 60  # pixels of scene about the reference


def bent(size=3.0, seed=0):
    """A homography and a random bend, whose control points move by about `size` pixels."""
    grid = ControlGrid(Knots.over(-0.5, 109.5, 6), Knots.over(-0.5, 89.5, 5))
    planar = Planar(compose(angle=6, scale=1.05, shift_x=7, shift_y=-2, tilt_x=1e-4))
    shifts = np.random.default_rng(seed).normal(0, size, grid.shape)
    return BSplineTransform(planar, grid, shifts, reference=REFERENCE, moving=MOVING)


# Each takes points that run from -1 to 1 across the image, and moves them in pixels.
def waves(points):
    return 3 * np.sin(3.5 * points[:, ::-1] + (0.5, 2))


def barrel(points):
    return 3 * points * (points**2).sum(1, keepdims=True)


def bow(points):
    return 4 * np.column_stack([points[:, 1] ** 2, points.prod(1)])


def flat(points):
    return 0 * points


class Pair(NamedTuple):
    """Two images, points of the moving one, and where they are in the reference."""

    reference: np.ndarray
    moving: np.ndarray
    points: np.ndarray
    places: np.ndarray

    def error(self, transform):
        return np.linalg.norm(transform(self.points) - self.places, axis=1).mean()


def pair(bend, angle=0.0, shape=(128, 128), sensor=lambda values: values, seed=0):
    """A texture, and a view of it that is bent, turned, and seen through `sensor`."""
    scene = texture((shape[0] + 2 * BEYOND, shape[1] + 2 * BEYOND), seed)
    pixels, half = np.indices(shape)[::-1].reshape(2, -1).T, (np.array(shape[::-1]) - 1) / 2
    places = Planar(compose(angle=angle))(pixels - half + bend(pixels / half - 1)) + half
    moving = sensor(ndimage.map_coordinates(scene, places.T[::-1] + BEYOND)).reshape(shape)
    moving = np.random.default_rng(seed).normal(moving, 0.02)
    shared = np.flatnonzero((np.abs(places - half) < half).all(1))[::13]
    return Pair(scene[BEYOND:-BEYOND, BEYOND:-BEYOND], moving, pixels[shared], places[shared])
