"""The forward dual-tree complex wavelet transform (Kingsbury, ICIP 2000)."""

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

_GAIN = 0.5**0.25
"""On each axis, so that adding two trees keeps their energy."""

_LOW, _HIGH = 0, 2
"""Where a bank holds each pair of filters: one for each tree. Its last pair serves the diagonals."""


def coefficients(image: Grey, levels: Sequence[int], biort: str = BIORT, qshift: str = QSHIFT) -> list[Array]:
    """Each level's complex coefficients, (6, rows, columns), for edges at 15, 45, ... 165 degrees."""
    found, source, reached = {}, image, 1
    for level in sorted(levels):
        depth = level - reached + 1
        trees = filter_blocks(source, bank(depth, biort, qshift, resumed=reached > 1), 2**depth, group=2)
        found[level] = _oriented(trees)
        if 1 < level < max(levels):
            # The four trees' low-pass samples, interleaved, are a smaller image to go on from.
            source, reached = trees[:2, 0].swapaxes(0, 1).reshape(2 * trees.shape[2], -1), level
    return [found[level] for level in levels]


def _oriented(trees: Array) -> Array:
    """Combine the four trees of each separable band into two complex bands, of opposite slopes."""
    pairs = trees.view(np.complex64)  # the two horizontal trees lie side by side
    layers = np.empty((6, *pairs.shape[2:]), np.complex64)
    diagonal = len(trees) - 2
    for down, across, rising, falling in (
        (_HIGH, _LOW, 0, 5),
        (diagonal, diagonal, 1, 4),
        (_LOW, _HIGH, 2, 3),
    ):
        first, second = pairs[down : down + 2, across // 2]
        turned = second * np.complex64(1j)
        np.add(first, turned, out=layers[rising])
        np.subtract(first, turned, out=layers[falling])
    return layers


@cache
def bank(level: int, biort: str, qshift: str, resumed: bool = False) -> Array:
    """The filters that lead from the image straight to `level`, in both trees.

    If `resumed`, they start from an earlier level's low-pass samples, which count as level 1.
    """
    first, later = _first_filters(biort), _later_filters(qshift)
    if len(first) != len(later):
        raise SpecError(
            f"biort {biort!r} and qshift {qshift!r} do not go together: both or neither end in '_bp'"
        )
    if resumed:
        first = [np.array([1 / _GAIN])]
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
    return trimmed(np.array(filters) * _GAIN, 2**level)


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
