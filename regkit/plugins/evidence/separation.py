"""Taking what two frames have in common, pixel for pixel, out of both.

With A = S + P and B = S' + P, half their difference holds the scenes alone, and their mean holds the pattern
too. Wherever the mean is far stronger than the difference, at any scale, the excess is the pattern's.
"""

from typing import NamedTuple

import cv2
import numpy as np

from regkit.plugin import (
    Array,
    BandPass,
    Grey,
    Mask,
    Overlap,
    Picture,
    Planar,
    Transform,
    compose,
    kernels_for,
    quantile,
    spread_of,
)

_KERNELS = kernels_for(2)
_BANDED = 4.0  # times more variance in the lines' common offsets than in their own: then there is banding
_SHADING = 8.0  # pixels of blur; what is broader is no fringe, and would wrap around the frame's edges
_TOWERING = 4.0  # times the power
_FRINGED = 10.0  # and the factor that scenes seldom reach
_SPIKE = 2.5  # standard deviations of the noise by which a hot pixel stands out
_SMALLEST = 16  # pixels across the last level; anything broader is shading, and is dropped
_RESOLUTION = 128  # samples across, at which a moving layer is sought
_ANGLES = 0, -2.5, 2.5, -5, 5  # degrees by which it may have turned
_MOVING = 6.5  # standard deviations by which it must stand out, among all shifts
_CLOSE = 0.6  # correlation
_GHOST = 0.7  # of its height, that the opposite shift may have
_BLOCK = 10  # samples along the side of a block that supports it
_BROAD = 0.25  # share of the frame that it must spread over, to be the scene and not a thing within it
_FAINT = 6.0  # times the difference's energy, up to which the mean shows no pattern
_STILL = 0.6  # agreement of the faint edges
_VEILED = 0.05  # of the other frame's energy: with less, a cloud or a shadow hides what there is to compare
_STRUCTURED = 0.8  # energy of a coarser band over a finer one's; white noise has a quarter


class Layer(NamedTuple):
    """What moves behind a pattern.

    Attributes:
        shift: That of its middle.
        is_broad: Whether it is spread over the frame.
        share: Of the frame, in which it is seen.
    """

    transform: Transform
    shift: Array
    is_broad: bool
    share: float


def separated(first: Grey, second: Grey, shift: Array | None = None) -> tuple[Grey, Grey]:
    """Two frames in the same units, without their common banding, hot pixels, fringes and other patterns.

    A scene that has moved by only a few pixels is mostly common too, and would seem to have moved further.
    So if that is its rough `shift`, give it: both frames are then only weighted, and alike.
    """
    mean, half = (first + second) / 2, (first - second) / 2
    mean = _without_defects(mean, half)
    if shift is None:
        mean, half = _shrunk(*_without_fringes(mean, half))
        return mean + half, mean - half
    first, second = np.ascontiguousarray(mean + half), np.ascontiguousarray(mean - half)
    (moved,) = _KERNELS.resample([second], compose(shift_x=-shift[0], shift_y=-shift[1]), second.shape)
    return _weighted(first, second, moved)


def _without_defects(mean: Grey, half: Grey) -> Grey:
    return _without_spikes(_without_bands(_without_bands(mean, half).T, half.T).T, half)


def _without_bands(mean: Grey, half: Grey) -> Grey:
    """Take out the offset of each row, which is the sum of the usual steps from one row to the next."""
    common, own = (quantile(np.diff(values, axis=0)) for values in (mean, half))
    if common.var() <= _BANDED * own.var():
        return mean
    return np.asarray(mean - np.cumsum(np.insert(common, 0, 0), dtype=np.float32)[:, None])


def _without_spikes(mean: Grey, half: Grey) -> Grey:
    frames = (np.ascontiguousarray(frame, np.float32) for frame in (mean + half, mean - half))
    first, second = (frame - cv2.medianBlur(frame, 5) for frame in frames)
    common = np.clip(first, np.minimum(second, 0), np.maximum(second, 0))
    gaps = np.abs(first - second)
    noise = 1.48 * float(quantile(gaps[::3, ::3].ravel()))
    return np.asarray(mean - common * (np.abs(common) > _SPIKE * noise + 2 * gaps), np.float32)


def _without_fringes(mean: Grey, half: Grey) -> tuple[Grey, Grey]:
    broad = [_KERNELS.blur(values, _SHADING) for values in (mean, half)]
    spectrum = _spectrum(mean - broad[0], half - broad[1])
    spectrum *= np.minimum(_TOWERING / _towers(spectrum), 1)[..., None]
    both = cv2.idft(spectrum, flags=cv2.DFT_SCALE)[: mean.shape[0], : mean.shape[1]]
    return both[..., 0] + broad[0], both[..., 1] + broad[1]


def has_fringes(first: Grey, second: Grey) -> bool:
    """Whether two band-passed frames share a wave, which can be too faint to show in their correlation."""
    return bool(_towers(_spectrum(first + second, first - second)).max() > _FRINGED)


def _spectrum(mean: Grey, half: Grey) -> Array:
    """That of both as one complex image, padded to a size that is quick to transform."""
    both = np.zeros((*map(cv2.getOptimalDFTSize, mean.shape), 2), np.float32)
    both[: mean.shape[0], : mean.shape[1]] = cv2.merge([mean, half])
    return cv2.dft(both)


def _towers(spectrum: Array) -> Array:
    """By what factor each frequency of the mean towers over the difference, and over others of its size."""
    both = spectrum.view(np.complex64)[..., 0]
    opposite = np.roll(both[::-1, ::-1], 1, (0, 1)).conj()
    powers = (np.abs(each) ** 2 for each in (both + opposite, both - opposite))
    common, own = (np.fft.ifftshift(_KERNELS.blur(np.fft.fftshift(power), 1.5)) + 1e-30 for power in powers)
    down, across = np.ix_(*(np.fft.fftfreq(side).astype(np.float32) ** 2 for side in own.shape))
    rings = (np.sqrt(down + across) * (min(own.shape) / 2)).astype(int)
    counts = np.maximum(np.bincount(rings.ravel()), 1)
    usual = np.exp(np.bincount(rings.ravel(), np.log(common).ravel()) / counts).astype(np.float32)[rings]
    return np.asarray(common / np.maximum(usual, own))


def _shrunk(mean: Grey, half: Grey) -> tuple[Grey, Grey]:
    """In each level of a Laplacian pyramid, bring the mean down to the difference's strength.

    The frames are then unrelated where they lie. Both are weighted by that factor once more, since the
    scene is poorly seen wherever the pattern is strong.
    """
    if min(mean.shape) < _SMALLEST:
        return np.zeros_like(mean), np.zeros_like(half)
    coarse, (mean, half) = _split(mean, half)
    near, about = ([_KERNELS.blur(band * band, sigma) for band in (mean, half)] for sigma in (1, 3))
    share = np.minimum((near[1] + about[1]) / (near[0] + np.maximum(near[0], about[0]) + 1e-20), 1)
    low_mean, low_half = (_KERNELS.double(low, mean.shape) for low in _shrunk(*coarse))
    return share * mean + low_mean, np.sqrt(share) * half + low_half


def _weighted(first: Grey, second: Grey, moved: Grey) -> tuple[Grey, Grey]:
    """In each level of a Laplacian pyramid, weight each place by the scene's share of it.

    The frames as they lie differ by the scene alone, and with the second one `moved`, by the pattern alone.
    """
    if min(first.shape) < _SMALLEST:
        return np.zeros_like(first), np.zeros_like(second)
    coarse, (first, second, moved) = _split(first, second, moved)
    scene, pattern = (_KERNELS.blur(np.square(first - other), 2) for other in (second, moved))
    weight, low = np.square(scene / (scene + pattern + 1e-20)), _weighted(*coarse)
    return weight * first + _KERNELS.double(low[0], first.shape), weight * second + _KERNELS.double(
        low[1], first.shape
    )


def _split(*images: Grey) -> tuple[list[Grey], list[Grey]]:
    """Each image at half its size, and the detail that this leaves out."""
    coarse = [_KERNELS.halve(image, (True, True)) for image in images]
    return coarse, [own - _KERNELS.double(low, own.shape) for own, low in zip(images, coarse, strict=True)]


def beside_a_pattern(first: Grey, second: Grey, valid: Mask) -> tuple[float, float]:
    """What two frames both show where they have no pattern in common, and differ by more than noise.

    Returns that share of the frame, and how well the edges there agree: 0 by chance, and 1 at most.
    """
    fine, middle, coarse = (_KERNELS.blur(first - second, sigma) for sigma in (1, 2, 4))
    finer, coarser = (_KERNELS.blur(np.square(band), 6) for band in (fine - middle, middle - coarse))
    x, y = _KERNELS.gradients(np.array([_KERNELS.blur(frame, 1) for frame in (first, second)]))
    a, b = x + 1j * y
    common, own = _KERNELS.blur(np.abs(a + b) ** 2, 1.5), _KERNELS.blur(np.abs(a - b) ** 2, 6)
    balance = _KERNELS.blur(np.abs(a) ** 2, 3) / (_KERNELS.blur(np.abs(b) ** 2, 3) + 1e-20)
    both = (balance > _VEILED) & (balance < 1 / _VEILED)
    bare = valid & both & (coarser > _STRUCTURED * finer) & (common < _FAINT * own)
    if not bare.any():
        return 0.0, 0.0
    # Detail that matches, and is no stronger than what differs, is a scene's: it counts in their favour.
    faint = valid & (common >= _FAINT * own) & (common < 2 * _FAINT * float(quantile(own[bare])))
    a, b = a[bare | faint], b[bare | faint]
    weights = np.minimum(np.abs(a), np.abs(b)) + 1e-20  # so that the noise between spots does not dilute them
    return float(bare.sum() / valid.sum()), float(
        np.average(np.cos(2 * np.angle(a * b.conj())), None, weights)
    )


def stands_still(first: Grey, second: Grey, valid: Mask) -> bool:
    """Whether even faint detail stays where it is, once the sensor's own patterns are taken out."""
    half = (first - second) / 2
    mean, half = _without_fringes(_without_defects((first + second) / 2, half), half)
    return beside_a_pattern(mean + half, mean - half, valid)[1] > _STILL


def moving_layer(reference: Picture, moving: Picture) -> Layer | None:
    """Where separated frames match, if they do near where they lie."""
    centre, found = Planar(compose(shift_x=moving.centre[0], shift_y=moving.centre[1])), []
    for angle in _ANGLES:
        turn = centre @ Planar(compose(angle=angle)) @ centre.inverse
        if not (turned := Overlap(reference, moving, turn, BandPass(even=True), _RESOLUTION)).empty:
            found.append((float(turned.shifted.max()) / turned.spread, turn, turned))
    height, turn, best = max(found, key=lambda each: each[0], default=(0.0, centre, None))
    if best is None or height < _MOVING:
        return None
    lengths = np.array(best.shifted.shape)
    peak = np.unravel_index(best.shifted.argmax(), best.shifted.shape)
    shift = ((peak + lengths // 2) % lengths - lengths // 2)[::-1] * best.spacing
    transform = Planar(compose(shift_x=shift[0], shift_y=shift[1])) @ turn
    # What is left of the pattern, and what taking it out adds, match as well at rest or the opposite way.
    there, *ghosts = (
        Overlap(reference, moving, pose, BandPass(even=True), _RESOLUTION)
        for pose in (transform, transform.inverse, Planar())
    )
    if there.empty or any(not g.empty and g.correlation > _GHOST * there.correlation for g in ghosts):
        return None
    # Where the energy is in a few places, chance matches are likelier, but seldom close.
    crowded = there.crowding**0.25 if there.correlation < _CLOSE else 1
    if there.correlation < _MOVING * there.spread * max(crowded, 1):
        return None
    cells = there.cells(_BLOCK)
    support = cells.centres[
        (cells.correlations > 0.55) & (cells.energies.min(0) > 0.25 * cells.energies.mean())
    ]
    is_broad = spread_of(support) > _BROAD * reference.area * there.share
    return Layer(transform, shift, is_broad, len(support) / len(cells.centres))
