"""Telling a mask or a label image from a picture, where no header says which it is.

Blended labels are wrong, whereas a picture taken from its nearest pixels is only up to half a pixel off. So
what could be either, such as a few grey levels in patches, counts as labels.
"""

import numpy as np

from regkit.base.arrays import Array, Mask
from regkit.images.image import Image

# Among many labels, a run of one value along a row is seldom a single pixel. In pictures, most runs are.
MOST_SINGLE = 0.25
# A smooth ramp has long runs too, but in least steps that keep their direction, and more of them than this.
MOST_STAIRS, FEWEST_LEVELS = 0.5, 16
# So few classes may be speckled, if neighbours agree by this much more than chance, as photon counts do not.
FEW_CLASSES, LEAST_AGREEMENT = 32, 0.25
# Neighbours agree in a dim picture too. It has at least so many levels, and they are evenly spaced.
FEWEST_DIM_LEVELS = 10
# A picture may have been enlarged by repeating its pixels. Larger blocks than this are patches.
MOST_REPEATS = 7
ROWS = 128  # of each part that are looked at
ENOUGH_RUNS = 1000  # to know a huge picture by, and look no further


def looks_like_labels(image: Image) -> bool:
    """Whether each channel's values are whole numbers, and either just two or in patches with sharp edges."""
    if image.corner.dtype.kind not in "iuf" or _is_plainly_a_picture(image):
        return False
    votes = np.zeros(image.channels)
    for _, part in image.parts():
        rows = slice(None, None, -(-part.frame.shape[0] // ROWS))
        for channel in range(image.channels):
            votes[channel] += _vote(np.atleast_3d(part.pixels)[rows, :, channel], part.mask[rows])
            if votes[channel] < -ENOUGH_RUNS:
                return False
    return bool(votes.min() >= 0 and votes.max() > 0)


def _is_plainly_a_picture(image: Image) -> bool:
    """What its middle row shows. That settles most pictures, in far less time than their warp takes."""
    middle = image.frame.shape[0] // 2
    row = image.crop((slice(middle, middle + 1), slice(None))).pixels if image.lazy else image.pixels[middle]
    row = row.reshape(image.frame.shape[1], -1)[:, 0]
    changes = row[1:] != row[:-1]
    single = np.count_nonzero(changes[1:] & changes[:-1])
    ordered = np.sort(row)
    levels = 1 + np.count_nonzero(ordered[1:] > ordered[:-1])
    return bool(3 * single > 2 * np.count_nonzero(changes) and levels > FEW_CLASSES)


def _vote(rows: Array, valid: Mask) -> int:
    """The number of edges along these rows, which is negative if they are a picture's."""
    paired = valid[:, 1:] & valid[:, :-1]
    edges = (rows[:, 1:] != rows[:, :-1]) & paired
    count, fresh = int(np.count_nonzero(edges)), np.append(True, edges.any(axis=0))
    values, shares = np.unique(rows[valid], return_counts=True)
    if rows.dtype.kind == "f" and (values != np.rint(values)).any():
        return -count
    if len(values) <= 2 or not count:
        return count
    if len(values) > FEW_CLASSES and MOST_REPEATS * np.count_nonzero(fresh) >= len(fresh):
        rows, edges = rows[:, fresh], edges[:, fresh[1:]]
    steps = rows[:, 1:][edges].astype(float) - rows[:, :-1][edges]
    spacing = np.diff(values.astype(float))
    stairs = (steps[1:] == steps[:-1]) & (abs(steps[1:]) == spacing.min())
    if len(values) > FEWEST_LEVELS and np.count_nonzero(stairs) >= MOST_STAIRS * count:
        return -count
    flat = np.count_nonzero(edges[:, 1:] & edges[:, :-1]) < MOST_SINGLE * count
    dim = len(values) >= FEWEST_DIM_LEVELS and np.median(spacing) == spacing.min()
    if flat or dim or len(values) > FEW_CLASSES:
        return count if flat else -count
    return count if _agreement(rows, valid & (rows != values[shares.argmax()])) > LEAST_AGREEMENT else -count


def _agreement(rows: Array, chosen: Mask) -> float:
    """Cohen's kappa between chosen neighbours: 0 if they are equal only by chance, and 1 if they all are."""
    paired = chosen[:, 1:] & chosen[:, :-1]
    left, right = rows[:, :-1][paired], rows[:, 1:][paired]
    chance = np.sum((np.unique(np.append(left, right), return_counts=True)[1] / max(2 * len(left), 1)) ** 2)
    return float((np.mean(left == right) - chance) / (1 - chance)) if 0 < chance < 1 else 0.0
