"""Stitching tiles into a mosaic: which pairs to try, one solve for all, and blending."""

from regkit.mosaic.api import register_mosaic
from regkit.mosaic.positions import TileGrid
from regkit.mosaic.result import Mosaic
from regkit.mosaic.verdicts import Seam, Tile

__all__ = ["Mosaic", "Seam", "Tile", "TileGrid", "register_mosaic"]
