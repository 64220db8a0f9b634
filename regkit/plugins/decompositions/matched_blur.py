"""Edge directions at one sharpness. Evidence shares these bands, so the class lives in the core."""

from regkit.plugin import MatchedBlur

__all__ = ["MatchedBlur"]
