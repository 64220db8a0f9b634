"""Edge directions at one exposure. Evidence shares these bands, so the class lives in the core."""

from regkit.plugin import MatchedTones

__all__ = ["MatchedTones"]
