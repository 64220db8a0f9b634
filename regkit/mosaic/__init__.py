"""Stitching tiles into a mosaic: which pairs to try, one solve for all, and blending.

1. Shading is a polynomial, fitted to the median slope of the bright tiles' logarithms. Dim tiles give the
   camera's offset. Matching is done without it, and without the rows' and columns' stripes. Tiles that hold
   only noise are skipped.
2. Pairs are the tiles that lie side by side, about two for each tile. With no positions, every tile's SIFT
   keypoints go into one index, and pairs are tried in order of their votes until all tiles are joined.
3. Each pair is registered on just its overlap. If a tile repeats itself, the pair is sought again anywhere,
   or within twice `max_shift`, and a rival makes it ambiguous.
4. One sparse least-squares solve weighs each pair by its covariance. It starts from pairs whose loops close,
   and drops those that the others contradict. If a loop does not close and nothing tells which pair is
   wrong, none of it is trusted.
"""

from regkit.mosaic.api import register_mosaic
from regkit.mosaic.positions import TileGrid
from regkit.mosaic.result import Mosaic
from regkit.mosaic.verdicts import Seam, Tile

__all__ = ["Mosaic", "Seam", "Tile", "TileGrid", "register_mosaic"]
