"""A made-up pair of images whose true transform is known, as two sensors might see one scene."""

import math

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.geometry import terms
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import centre_of, project, resizing, rotation, translation
from regkit.geometry.transform import Planar

REGIONS = 90
SUBSAMPLES = 3  # Along each side of a pixel. With fewer, jagged edges blur the truth.
NOISE = 0.02  # As a share of the full range.


@attrs.frozen(eq=False)
class Pair:
    """Two uint8 images, and the transform that takes `moving` onto `reference`."""

    reference: Array
    moving: Array
    truth: Planar


def two_contrast_pair(
    size: int = 256,
    *,
    angle: float = 37.0,
    scale: float = 0.85,
    shift: tuple[float, float] = (14.0, -9.0),
    seed: int = 0,
) -> Pair:
    """Overlapping shapes, each with an unrelated brightness in the two images.

    Both images are drawn from the shapes themselves, so neither has been resampled.

    Args:
        size: The length of each image's side.
        angle: In degrees, clockwise on a screen.
        scale: Reference pixels for each moving pixel.
        shift: In reference pixels, from centres aligned.
        seed: Decides the shapes and the noise.
    """
    random = np.random.default_rng(seed)
    frame = Frame((size, size))
    centre = translation(*centre_of(frame.shape))
    pose = terms.compose(angle=angle, scale=scale, shift_x=shift[0], shift_y=shift[1])
    truth = centre @ pose @ np.linalg.inv(centre)
    radii = np.geomspace(size / 4, size / 40, REGIONS)
    shapes = [_shape(radius, size, random) for radius in radii]
    reference, moving = (_photograph(_regions(shapes, view, size), random) for view in (np.eye(3), truth))
    return Pair(reference, moving, Planar(truth, reference=frame, moving=frame))


def _shape(radius: float, size: int, random: np.random.Generator) -> Matrix:
    """The map from the scene to a shape's own coordinates, in which it reaches to 1."""
    stretch = np.diag([*(1 / (radius * random.uniform(0.4, 1.2, 2))), 1.0])
    shape: Matrix = stretch @ rotation(random.uniform(0, math.pi)) @ translation(*-random.uniform(0, size, 2))
    return shape


def _regions(shapes: list[Matrix], view: Matrix, size: int) -> Array:
    """Which shape is on top at each subsample. Ellipses and rectangles alternate."""
    count = size * SUBSAMPLES
    labels = np.zeros((count, count), np.intp)
    corners = np.array([[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]])
    for label, shape in enumerate(shapes, 1):
        to_shape = shape @ view @ resizing(1 / SUBSAMPLES)
        box = project(np.linalg.inv(to_shape), corners)
        (left, top), (right, bottom) = np.clip([box.min(0), box.max(0) + 1], 0, count).astype(int)
        y, x = np.ogrid[top:bottom, left:right]
        u, v = (row[0] * x + row[1] * y + row[2] for row in to_shape[:2])
        inside = u * u + v * v < 1 if label % 2 else np.maximum(abs(u), abs(v)) < 1
        labels[top:bottom, left:right][inside] = label
    return labels


def _photograph(labels: Array, random: np.random.Generator) -> Array:
    size = len(labels) // SUBSAMPLES
    brightness = random.uniform(0.1, 0.9, REGIONS + 1)
    pixels = brightness[labels].reshape(size, SUBSAMPLES, size, SUBSAMPLES).mean(axis=(1, 3))
    noisy: Array = np.rint(255 * np.clip(pixels + random.normal(0, NOISE, pixels.shape), 0, 1))
    return noisy.astype(np.uint8)
