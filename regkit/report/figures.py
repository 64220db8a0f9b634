"""Matplotlib figures. None touches pyplot, so they need no screen and are freed like any object."""

import io
import math
from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike
from regkit.geometry.transform import Linear
from regkit.report.alignment import Alignment
from regkit.report.charts import COLOURS, MARGIN, SHADE, Chart, check_name
from regkit.report.pictures import YELLOW, Picture

PANEL_INCHES = 3.6
CURVES_INCHES = 8, 1.9
PICTURES_INCHES = 1.5, 4.0  # their height above curves, least and most
DOTS_PER_INCH = 150


class _Shown(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def new_figure(width: float, height: float, into: Figure | None = None) -> Figure:
    """An empty figure of this size in inches, or else `into`, such as `pyplot.figure()`."""
    return _Shown((width, height), layout="constrained") if into is None else into


def save_figure(figure: Figure, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a figure atomically, in the format that `path` ends with."""
    check_name(path)
    with atomic_write(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=DOTS_PER_INCH)


def draw(axes: Axes, picture: Picture) -> None:
    """Draw a picture with its lines and its title."""
    axes.imshow(picture.pixels)
    for colour, lines in picture.lines.items():
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=1), autolim=False)
    for x, y, text in picture.labels:
        axes.text(x, y, text, color=YELLOW, fontsize="x-small", ha="center", va="center")
    axes.set_title(picture.title, fontsize="medium")
    axes.set_axis_off()


def figure_of(alignment: Alignment, names: Sequence[str], into: Figure | None) -> Figure:
    """The named pictures of an alignment, or else the usual ones, under its verdict."""
    if not names:
        last = "aligned" if isinstance(alignment.transform, Linear) else "grid"
        names = ["reference", "moving", last, "checkerboard", "edges", "agreement"]
    deep = alignment.transform.ndim == 3
    source = alignment.pictures(round(PANEL_INCHES * DOTS_PER_INCH))
    pictures = [p for name in names for p in (source.rivals() if name == "rivals" else [source[name]])]
    columns = math.ceil(math.sqrt(len(pictures))) if len(pictures) > 3 else max(len(pictures), 1)
    columns, width, height = (min(columns, 2), 1.5, 0.6) if deep else (columns, 1, 1)
    rows = max(math.ceil(len(pictures) / columns), 1)
    figure = new_figure(PANEL_INCHES * width * columns, PANEL_INCHES * height * rows + 0.7, into)
    for index, picture in enumerate(pictures, 1):
        draw(figure.add_subplot(rows, columns, index), picture)
    figure.suptitle(f"{alignment.verdict.status}: {alignment.verdict.reason}", wrap=True, parse_math=False)
    return figure


def chart_figure(chart: Chart, into: Figure | None = None) -> Figure:
    """A chart's pictures, and its panels under them."""
    width, heights = CURVES_INCHES[0], [CURVES_INCHES[1] * len(chart.panels)]
    if chart.pictures:
        tallest = max(pixels.shape[0] / pixels.shape[1] for pixels in chart.pictures.values())
        heights.insert(0, float(np.clip(tallest * width / len(chart.pictures), *PICTURES_INCHES)))
    figure = new_figure(width, sum(heights), into)
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_panels(parts[-1], chart)
    for index, (title, pixels) in enumerate(chart.pictures.items(), 1):
        axes = parts[0].add_subplot(1, len(chart.pictures), index, title=title, xticks=[], yticks=[])
        axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    return figure


def _draw_panels(figure: SubFigure, chart: Chart) -> None:
    column = figure.subplots(len(chart.panels), sharex=True, squeeze=False)[:, 0]
    spans, shade = [(index - 0.5, 1) for index in np.flatnonzero(chart.shaded)], np.divide(SHADE, 255)
    for axes, (name, (curves, limits)) in zip(column, chart.panels.items(), strict=True):
        for (label, values), colour in zip(curves.items(), np.divide(COLOURS, 255), strict=False):
            axes.plot(values, ".-", markersize=3, label=label, color=colour)
        if len(curves) > 1:
            axes.legend()
        if limits:
            axes.set_ylim(limits + MARGIN * np.ptp(limits) * np.array([-1, 1]))
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), facecolor=shade)
        axes.set_ylabel(fill(name, 18))
        axes.grid(alpha=0.3)
    column[0].set_title(chart.title)
    column[-1].set_xlabel(chart.along)
    column[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
