"""Detail at one scale. Evidence shares these bands, so the class lives in the core."""

from regkit.plugin import BandPass

__all__ = ["BandPass"]
