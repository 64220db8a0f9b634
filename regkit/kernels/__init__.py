"""The array operations that differ between images and volumes. The engine above them is written once."""

from regkit.kernels.interface import Kernels
from regkit.kernels.plane import PlaneKernels
from regkit.kernels.volume import VolumeKernels

__all__ = ["Kernels", "kernels_for"]

_SETS = {2: PlaneKernels(), 3: VolumeKernels()}


def kernels_for(ndim: int) -> Kernels:
    """The kernels for arrays with this many axes, 2 or 3."""
    return _SETS[ndim]
