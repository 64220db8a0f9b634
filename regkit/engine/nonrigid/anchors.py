"""Springs that draw a free bend back to its linear map, far from any evidence.

A smooth field would otherwise carry its last slope on across a mask or an empty background.
"""

import numpy as np

from regkit.base.arrays import Array
from regkit.kernels import kernels_for

_NEAR = 0.1  # of the overlap's size: a gap in the evidence of about this radius is bridged
_SCANT = 0.05  # of the usual evidence: less counts as none


def remoteness(evidence: Array, cells: float) -> Array:
    """From 0 to 1 at each control point, given how firmly each is held, with `cells` across the overlap."""
    near = kernels_for(evidence.ndim).blur(np.maximum(evidence, 0), _NEAR * cells).astype(float)
    share = near * near.sum() / (_SCANT * np.square(near).sum() + 1e-300)
    return np.asarray(1 / (1 + share**4), np.float32)
