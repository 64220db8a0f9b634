"""Whether a tile shows a pattern, which would match its neighbour's in many places."""

import cv2
import numpy as np

from regkit.base.arrays import Grey, Mask

_SAMPLES = 64  # across each look at the tile
_CLOSER = 5  # times nearer that each further look is, for patterns too fine for the one before
_BAND = 3, 9  # samples across the means whose difference is the detail
_OWN = np.ix_(*[np.arange(-5, 6)] * 2)  # shifts that are still on the central peak
_ALIKE = 0.5  # correlation with a shifted copy: a lower one spends a wide search on more pairs


def repeats(grey: Grey, mask: Mask) -> bool:
    """Whether it resembles a shifted copy of itself, as a lattice, a mesh or parallel fibres do."""
    if not mask.all():
        grey = np.where(mask, grey, np.float32(grey[mask].mean() if mask.any() else 0))
    step = max(min(grey.shape) // _SAMPLES, 1)
    while step:
        if _likeness(grey, step) > _ALIKE:
            return True
        step //= _CLOSER
    return False


def _likeness(grey: Grey, step: int) -> float:
    """The highest autocorrelation, off its own peak, of the middle of the tile in cells of `step` pixels."""
    count = min(_SAMPLES, *grey.shape)
    top, left = ((side - count * step) // 2 for side in grey.shape)
    middle = grey[top : top + count * step, left : left + count * step]
    cells = cv2.resize(middle, (count, count), interpolation=cv2.INTER_AREA)
    fine, broad = (cv2.blur(cells, (side, side)) for side in _BAND)
    spectrum = cv2.dft(fine - broad)
    shifted = cv2.idft(cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    energy = float(shifted[0, 0])
    shifted[_OWN] = 0
    return float(shifted.max()) / energy if energy > 0 else 0.0
