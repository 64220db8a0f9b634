"""Edge directions. The verdict shares these bands, so the class lives in the core."""

from regkit.plugin import Orientation

__all__ = ["Orientation"]
