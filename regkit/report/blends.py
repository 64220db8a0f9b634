"""Two images on one grid, blended for the eye. Greys run from 0 to 1, and are NaN where there is no data."""

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey

NO_DATA = (38, 50, 72)  # A blue that no grey and no overlay makes.
VERMILION = (255, 94, 0)
SQUARES = 8  # Along a checkerboard's longer side.
EDGE_PERCENTILES = (65, 90)  # Of the gradients: from hiding noise to full brightness.
UNSHARED = 0.35  # The brightness of edges outside the overlap, which would otherwise look like misfits.


def plain(grey: Grey) -> Array:
    """One image as (height, width, 3), uint8, like all that follow."""
    return overlay(grey, grey)


def tinted(grey: Grey, shares: Grey) -> Array:
    """An image that turns from grey to vermilion as `shares` rise to 1. Where either is NaN it is plain."""
    mixed = 0.85 * np.clip(np.nan_to_num(shares + 0 * grey), 0, 1)[..., None]
    return np.asarray(np.rint((1 - mixed) * plain(grey) + mixed * VERMILION), np.uint8)


def checkerboard(reference: Grey, moving: Grey) -> Array:
    """Squares from each image in turn. Where one has no data, the other is shown."""
    rows, columns = np.indices(reference.shape) * SQUARES // max(reference.shape)
    theirs = np.isnan(reference) | (((rows + columns) % 2 == 1) & ~np.isnan(moving))
    return plain(np.where(theirs, moving, reference))


def overlay(reference: Grey, moving: Grey) -> Array:
    """The reference in magenta and the moving image in green, which add up to grey where they are equal."""
    colours: Array = np.rint(255 * np.nan_to_num(np.dstack([reference, moving, reference]))).astype(np.uint8)
    colours[np.isnan(reference) & np.isnan(moving)] = NO_DATA
    return colours


def edges(reference: Grey, moving: Grey, pixel: float = 1.0) -> Array:
    """The overlay of both images' edges, which can be compared when their brightnesses cannot.

    `pixel` is the size of the images' own pixels on this grid: finer detail is only interpolation.
    """
    weight = np.where(np.isnan(reference + moving), UNSHARED, 1)
    return overlay(*(weight * _edges(grey, max(pixel, 1.0)) for grey in (reference, moving)))


def _edges(grey: Grey, pixel: float) -> Grey:
    # NaN spreads through the filters, so the rim of the data does not show as an edge.
    strength = np.hypot(*np.gradient(cv2.GaussianBlur(grey, (0, 0), 0.7 * pixel)))
    if (known := strength[~np.isnan(strength)]).size:
        low, high = np.percentile(known, EDGE_PERCENTILES)
        strength = np.clip((strength - low) / max(high - low, 0.1 * known.max(), 1e-4), 0, 1)
    return np.where(np.isnan(grey), np.float32("nan"), np.nan_to_num(strength))
