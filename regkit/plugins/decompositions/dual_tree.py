"""The forward dual-tree complex wavelet transform (Kingsbury, ICIP 2000)."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np

from regkit.plugin import Array, Grey, SpecError
from regkit.plugins.decompositions.filter_bank import filter_blocks, spread, trimmed

BIORT, QSHIFT = "near_sym_a", "qshift_06"
"""The built-in filters, by the names that the `dtcwt` package gives them."""

_NEAR_SYMMETRIC = np.array([-1, 5, 12, 5, -1]) / 20, np.array([3, -15, -73, 170, -73, -15, 3]) / 280
_QUARTER_SHIFT = np.array(
    [0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.5875183, 0, -0.11430184, 0, 0]
)

_LOW, _HIGH, _BAND = 0, 2, -2
"""Where a bank holds each pair of filters: one for each tree. Its last pair serves an image's diagonals."""

_LAYERS: dict[int, dict[tuple[int, ...], Sequence[int]]] = {
    2: {(_HIGH, _LOW): (0, 5), (_BAND, _BAND): (1, 4), (_LOW, _HIGH): (2, 3)},
    3: {
        (z, y, x): range(4 * at, 4 * at + 4)
        for at, (x, z, y) in enumerate(list(itertools.product((_LOW, _HIGH), repeat=3))[1:])
    },
}
"""The pair of filters along each axis of a separable band, and the layers that it gives."""


def coefficients(
    image: Grey, levels: Sequence[int], biort: str = BIORT, qshift: str = QSHIFT, stride: int | None = None
) -> list[Array]:
    """Each level's complex coefficients, with the layers first, in the order of the `dtcwt` package.

    An image has 6, for edges at 15, 45, ... 165 degrees, and a volume 28. With a `stride`, every level
    has a sample for each block of that side.
    """
    found, source, reached, ndim = {}, image, 1, image.ndim
    for level in sorted(levels):
        depth = level - reached + 1
        taps = bank(depth, biort, qshift, ndim, resumed=reached > 1)
        trees = filter_blocks(source, taps, stride or 2**depth, group=2)
        found[level] = _oriented(trees)
        if 1 < level < max(levels) and not stride:
            source, reached = _interleaved(trees[(slice(2),) * (ndim - 1) + (0,)]), level
    return [found[level] for level in levels]


def _interleaved(lows: Array) -> Array:
    """The trees' low-pass samples as one smaller image to go on from. Those along x alternate already."""
    others = lows.ndim // 2
    order = [axis for tree in range(others) for axis in (others + tree, tree)]
    return lows.transpose(*order, -1).reshape(*(2 * side for side in lows.shape[others:-1]), -1)


def _oriented(trees: Array) -> Array:
    """Combine the trees of each separable band into complex bands, one for each way that it may slope."""
    ndim, pairs = trees.ndim // 2, trees.view(np.complex64)  # the two trees along x lie side by side
    layers = np.empty(((2**ndim - 1) * 2 ** (ndim - 1), *pairs.shape[ndim:]), np.complex64)
    for (*others, across), places in _LAYERS[ndim].items():
        band = pairs[(*(slice(at, at + 2 or None) for at in others), across // 2)]
        _split(band, [layers[place] for place in places])
    return layers


def _split(band: Array, layers: list[Array]) -> None:
    """Fill the layers with the first tree plus and minus i times the second, along each axis in turn."""
    first, turned, half = band[0], band[1] * np.complex64(1j), len(layers) // 2
    for combine, own in (np.add, layers[:half]), (np.subtract, layers[half:]):
        if half == 1:
            combine(first, turned, out=own[0])
        else:
            _split(combine(first, turned), own)


@cache
def bank(level: int, biort: str, qshift: str, ndim: int = 2, resumed: bool = False) -> Array:
    """The filters that lead from the image straight to `level`, in both trees.

    If `resumed`, they start from an earlier level's low-pass samples, which count as level 1.
    """
    first, later = _first_filters(biort), _later_filters(qshift)
    if len(first) != len(later):
        raise SpecError(
            f"biort {biort!r} and qshift {qshift!r} do not go together: both or neither end in '_bp'"
        )
    gain = 0.5 ** ((ndim - 1) / (2 * ndim))  # on each axis, so that adding the trees keeps their energy
    if resumed:
        first = [np.array([1 / gain])]
    longest = max(map(len, first))
    centred = [np.pad(taps, (longest - len(taps)) // 2) for taps in first]
    # At level 1 the trees differ only by a pixel's delay.
    filters = [np.pad(taps, delay) for taps in centred for delay in ((0, 1), (1, 0))]
    for finer in range(1, level):
        gap = 2**finer
        lows, filters = filters[:2], []
        for taps in later:
            pair = [
                np.convolve(low, spread(own, gap)) for low, own in zip(lows, (taps, taps[::-1]), strict=True)
            ]
            # The tree that comes first in space is the real part, and high-pass filters swap the order.
            filters += pair if taps @ taps[::-1] > 0 else pair[::-1]
    return trimmed(np.array(filters) * gain, 2**level)


def _first_filters(name: str) -> list[Array]:
    """Level 1's low-pass and high-pass, and its band-pass if it has one."""
    return list(_NEAR_SYMMETRIC) if name == BIORT else _from_package("biort", name)[::2]


def _later_filters(name: str) -> list[Array]:
    """The same for one tree at later levels. The other tree's are these reversed."""
    if name == QSHIFT:
        return [_QUARTER_SHIFT, _QUARTER_SHIFT[::-1] * (-1) ** np.arange(len(_QUARTER_SHIFT))]
    return _from_package("qshift", name)[::4]


def _from_package(kind: str, name: str) -> list[Array]:
    try:
        from dtcwt import coeffs  # type: ignore[import-untyped]
    except ImportError:
        raise SpecError(f'{kind} {name!r} needs dtcwt: pip install "dtcwt<0.14"') from None
    return [taps.ravel() for taps in getattr(coeffs, kind)(name)]
