"""The `turn` fast path of decompositions that can give either an approximation or oriented bands."""

from collections.abc import Callable

from regkit.plugin import Bands

Turn = Callable[[Bands, float], Bands]


def turn_if(isotropic: bool) -> Turn:
    """The value of a `turn` property: isotropic bands only move, and others have no such attribute."""
    if not isotropic:
        raise AttributeError("these bands change when the image turns")
    return lambda bands, radians: bands
