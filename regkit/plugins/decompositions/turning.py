"""The fast paths of decompositions that can give either an approximation or oriented bands."""

from collections.abc import Callable

from regkit.plugin import Array, Bands


class Turning:
    """Gives `turn` and `rotate` where the bands are isotropic, and so only move. Others have neither."""

    __slots__ = ()

    @property
    def isotropic(self) -> bool:
        raise NotImplementedError

    @property
    def turn(self) -> Callable[[Bands, float | Array], Bands]:
        if not self.isotropic:
            raise AttributeError("these bands change when the image turns")
        return lambda bands, rotation: bands

    rotate = turn
