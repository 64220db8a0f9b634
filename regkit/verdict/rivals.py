"""Looking for other answers that the search may never have tried: a period away, turned, or mirrored."""

import math

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Matrix
from regkit.engine.peaks import to_summit
from regkit.geometry.matrices import homogeneous, indices, rotation, scaling, translation
from regkit.kernels import kernels_for

_PROMISING = 0.5  # of the answer's correlation, where they overlap: a rival this good is worth a closer look
_CLEAR = 5.0  # spreads of chance by which a second peak must stand out
_PLAIN = 0.4  # correlation at which it does so whatever the spread, which a pattern's own repeats swell
_LEAST_SHARE = 0.08  # of the overlap, that a shifted rival must keep
_ANGLES, _RINGS = 120, 16  # of the polar grid
_SYMMETRIC = 0.6  # correlation of a picture with its own turned or mirrored copy
_OBLIQUE = 0.96  # cosine; a mirror that is nearer to one of the grid's is found from that one


def may_repeat(shifted: Array, spread: float) -> bool:
    """Whether a correlation over all shifts, wrapped around, has any second peak."""
    tall = shifted > max(min(_CLEAR * spread, _PLAIN), _PROMISING * _LEAST_SHARE * shifted.item(0))
    tall[np.ix_(*(np.arange(-3, 4) % side for side in shifted.shape))] = False
    return bool(tall.any())


def repeats(first: Bands, second: Bands, count: int) -> list[Matrix]:
    """The further shifts, in samples, at which bands match nearly as well where they still overlap."""
    kernels = kernels_for(first.ndim - 1)
    shape = tuple(cv2.getOptimalDFTSize(2 * side) for side in first.shape[1:])

    def correlated(a: Bands, b: Bands) -> Array:
        return np.fft.fftshift(kernels.correlate(a, b, shape))

    sizes = [np.sqrt(np.square(bands).sum(0, keepdims=True)) for bands in (first, second)]
    products, most, middle = correlated(first, second), correlated(*sizes), tuple(side // 2 for side in shape)
    shares = most / most[middle]
    likeness = np.where(shares > _LEAST_SHARE, products / products[middle] / np.maximum(shares, 1e-6), 0)
    summits = (products == kernels.dilate(products, 2)) & (likeness > _PROMISING)
    # The best matches first and, among equals, the nearest. Only noise matches better than the answer.
    order = np.argsort(-(np.minimum(likeness, 1) * np.abs(shares) ** 0.1)[summits], kind="stable")
    places = np.argwhere(summits)[order]
    places = places[np.abs(places - middle).max(1) > 2][:count]
    return [translation(*(at + to_summit(products, at) - middle)[::-1]) for at in places]


def symmetries(agreement: Grey) -> list[Matrix]:
    """A turn and a mirror, in samples, under which the places where two images agree are symmetric.

    If the answer is the truth but for a symmetry of the scene, they agree where the scene has that symmetry.
    """
    if agreement.ndim == 3:
        return _mirror_planes(agreement)
    smooth = kernels_for(2).blur(agreement, 1.5)
    moments = cv2.moments(np.maximum(smooth, 0))
    if moments["m00"] <= 0:
        return []
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    radius = 1.7 * math.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]) + 1
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(smooth, (2 * _RINGS, _ANGLES), centre.tolist(), radius, flags)
    # The broadest harmonics show only the overlap's outline, which is nearly symmetric in any pair.
    harmonics = np.fft.rfft(polar * np.sqrt(np.arange(2 * _RINGS)), axis=0)
    harmonics[:3] = 0
    turned, mirrored = (np.fft.irfft((harmonics * other).sum(1)) for other in (harmonics.conj(), harmonics))
    least, found = _SYMMETRIC * turned[0], []
    turned[: _ANGLES // 24] = turned[1 - _ANGLES // 24 :] = 0
    axis = int(mirrored.argmax())  # an oval has a second axis, across the first
    across = (axis + _ANGLES // 2 + np.arange(-3, 4)) % _ANGLES
    for scores, at, flip in (
        (turned, turned.argmax(), 1),
        (mirrored, axis, -1),
        (mirrored, across[mirrored[across].argmax()], -1),
    ):
        if scores[at] > least > 0:
            before, after = scores[at - 1], scores[(at + 1) % _ANGLES]
            between = (after - before) / (2 * (2 * scores[at] - before - after) + 1e-30)
            change = rotation(2 * math.pi * (at + between) / _ANGLES) @ scaling(1, flip)
            found.append(translation(*centre) @ change @ translation(*-centre))
    return found


def _mirror_planes(agreement: Grey) -> list[Matrix]:
    """Mirrors across each of a volume's axes, since a body's outline hides which it is symmetric about.

    Those are the grid's axes, and any principal axes that are oblique to them.
    """
    weights, places = np.maximum(agreement, 0).ravel(), indices(agreement.shape)
    centre = weights @ places / (weights.sum() + 1e-30)
    axes = np.linalg.eigh((places - centre).T * weights @ (places - centre))[1].T
    normals = [*np.eye(3), *axes[np.abs(axes).max(1) < _OBLIQUE]]
    mirrors = (homogeneous(np.eye(3) - 2 * np.outer(normal, normal)) for normal in normals)
    return [translation(*centre) @ mirror @ translation(*-centre) for mirror in mirrors]
