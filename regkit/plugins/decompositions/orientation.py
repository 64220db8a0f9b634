"""Edge directions. The verdict judges by them too, so the class lives in the core, and its bands are shared."""

from regkit.plugin import Orientation

__all__ = ["Orientation"]
