"""The map of the seams."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from regkit.mosaic.overlaps import corners
from regkit.mosaic.verdicts import Seam, Tile
from regkit.report.figures import new_figure

INCHES = 8
ERRORS = 0.03, 0.1, 0.3, 1, 3  # pixels; the same scale for every mosaic
FILLS = {"aligned": "#e6e6e6", "island": "#c6dbef", "ambiguous": "#fdd49e", "failed": "#fcbba1"}
LINES = {
    "ambiguous": ("darkorange", "dashed"),
    "contradicted": ("red", "solid"),
    "failed": ("0.45", "dotted"),
}
NUMBERED = 200  # tiles, at most


def seam_map(tiles: Sequence[Tile], seams: Sequence[Seam], into: Figure | None = None) -> Figure:
    """The tiles, filled by their status, with a bar across each seam."""
    sizes = np.array([tile.transform.moving.shape[::-1] for tile in tiles if tile.transform.moving])
    outlines = corners(np.array([tile.transform.matrix for tile in tiles]), sizes)
    middles, (width, height) = outlines.mean(1), np.ptp(outlines.reshape(-1, 2), axis=0)
    figure = new_figure(INCHES + 1, INCHES * float(np.clip(height / width, 0.3, 1.3)) + 1.2, into)
    axes = figure.add_subplot(aspect="equal", xlabel="x (px)", ylabel="y (px)")
    thick = float(np.clip(50 * sizes.mean() / max(width, height), 1, 7))
    for status, colour in FILLS.items():
        if chosen := [at for at, tile in enumerate(tiles) if tile.status == status]:
            look: dict[str, Any] = {
                "facecolor": colour,
                "edgecolor": "0.6",
                "linewidth": thick / 10,
                "alpha": 0.8,
            }
            axes.add_collection(
                PolyCollection(list(outlines[chosen]), label=f"{status} tile ({len(chosen):,})", **look)
            )

    def bars(status: str) -> list[np.ndarray]:
        return [
            [[0.8, 0.2], [0.2, 0.8]] @ middles[list(seam.tiles)] for seam in seams if seam.status == status
        ]

    matched = LineCollection(bars("aligned"), norm=LogNorm(ERRORS[0], ERRORS[-1]), linewidths=thick)
    matched.set_array([seam.error for seam in seams if seam.status == "aligned"])
    axes.add_collection(matched)
    for status, (colour, style) in LINES.items():
        if lines := bars(status):
            label = f"{status} seam ({len(lines):,})"
            axes.add_collection(
                LineCollection(lines, colors=colour, linestyles=style, linewidths=thick / 2, label=label)
            )
    for number, (x, y) in enumerate(middles.tolist() if len(tiles) <= NUMBERED else ()):
        axes.text(x, y, str(number), ha="center", va="center", fontsize=4 + thick)
    axes.autoscale_view()
    axes.invert_yaxis()
    scale = figure.colorbar(
        matched, ax=axes, ticks=ERRORS, format=FormatStrFormatter("%g"), extend="both", shrink=0.7
    )
    scale.set_label("a seam's error (px)")
    scale.ax.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    axes.set_title(f"{sum(tile.ok for tile in tiles):,} of {len(tiles):,} tiles are aligned")
    return figure
