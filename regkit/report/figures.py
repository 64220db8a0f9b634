"""Matplotlib figures. None touches pyplot, so they need no screen and are freed like any object."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from regkit.base.errors import InputError
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike
from regkit.geometry.transform import Linear
from regkit.report.alignment import Alignment
from regkit.report.pictures import YELLOW, Picture

SUFFIXES = (".png", ".pdf", ".svg")
PANEL_INCHES = 3.6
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


def check_name(path: PathLike) -> None:
    """Refuse a name that a figure cannot be saved under."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: end a plot's name with one of {', '.join(SUFFIXES)}")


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
