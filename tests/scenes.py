"""Generated scenes with known answers."""

import numpy as np
from scipy import ndimage
from skimage import data

from regkit.engine.picture import Picture
from regkit.geometry.matrices import centre_of, lattice, project, translation
from regkit.geometry.terms import compose
from regkit.images.arrays import from_array


def photograph(size=256):
    """The middle of a photograph, at half its size."""
    half = data.camera().astype(np.float32).reshape(256, 2, 256, 2).mean((1, 3))
    margin = (256 - size) // 2
    return half[margin : margin + size, margin : margin + size]


def texture(shape, seed=0, sigmas=(1.5, 4, 10)):
    """Noise with detail at several scales, from 20 to 235."""
    random = np.random.default_rng(seed)
    values = sum(sigma * ndimage.gaussian_filter(random.normal(size=shape), sigma) for sigma in sigmas)
    return np.float32(20 + 215 * (values - values.min()) / np.ptp(values))


def pose(reference_shape, moving_shape=None, **terms):
    """The matrix, moving to reference, with these terms about the centres."""
    moving_centre = centre_of(moving_shape or reference_shape)
    return translation(*centre_of(reference_shape)) @ compose(**terms) @ translation(*-moving_centre)


def seen(reference, matrix, shape=None, fill=0.0):
    """The moving image that `matrix` maps on to `reference`."""
    shape = shape or reference.shape
    rows, columns = np.indices(shape)
    places = project(matrix, np.stack([columns, rows], axis=-1).astype(float))
    shrink = np.sqrt(abs(np.linalg.det(matrix[:2, :2])))
    source = ndimage.gaussian_filter(np.float64(reference), 0.4 * np.sqrt(max(shrink**2 - 1, 0)))
    return np.float32(ndimage.map_coordinates(source, [places[..., 1], places[..., 0]], order=3, cval=fill))


def pair(reference, shape=None, fill=0.0, **terms):
    """A moving image, and its true matrix."""
    truth = pose(reference.shape, shape, **terms)
    return seen(reference, truth, shape, fill), truth


def error(result, truth):
    """The mean error, in the reference's pixels, where the images overlap."""
    transform = result.transform
    points = lattice(transform.moving.shape, 48)
    places = project(truth, points)
    shared = ((places >= 0) & (places < transform.reference.shape[::-1])).all(1)
    return float(np.linalg.norm(transform(points[shared]) - places[shared], axis=1).mean())


def picture(pixels):
    return Picture(from_array(pixels))


def spots(shape, centres, sigma, heights=None):
    """Gaussian spots at (x, y) centres on an empty frame."""
    rows, columns = np.indices(shape)
    heights = np.ones(len(centres)) if heights is None else heights
    return sum(
        height * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
        for (x, y), height in zip(centres, heights, strict=True)
    )
