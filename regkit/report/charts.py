"""Curves along a series, as data and as a PNG.

`figures.chart_figure` gives the same chart to matplotlib, which takes longer to import and to lay it out than
a short movie takes to align. So the PNG that a command writes unasked is painted here.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike

SUFFIXES = (".png", ".pdf", ".svg")
COLOURS = (31, 119, 180), (255, 127, 14), (44, 160, 44)
SHADE = 245, 201, 201
MARGIN = 0.05  # of a curve's range, around it

_WIDTH, _LEFT, _RIGHT = 900, 80, 880  # pixels: the whole, and the panels' sides
_PANEL, _LINE, _PICTURE = 150, 30, 410  # a panel's height, a line of text's, and a picture's longer side
_INK, _GRID = (30, 30, 30), (225, 225, 225)
_BITS = 4  # of a pixel's fractions, in OpenCV's drawing
_DOTTED = 200  # points; more would merge into a thick line


class Panel(NamedTuple):
    """Up to three curves by their names, with NaN for gaps, and the range to show if that is not theirs."""

    curves: Mapping[str, Array]
    limits: tuple[float, float] | None = None


class Chart(NamedTuple):
    """Panels that share the axis `along`, under a row of pictures.

    Attributes:
        panels: By what they measure.
        shaded: For each place along the axis, whether it is marked.
        pictures: Grey bytes, by their titles.
    """

    title: str
    along: str
    panels: Mapping[str, Panel]
    shaded: Array
    pictures: Mapping[str, Array]


def write_png(chart: Chart, path: PathLike, *, overwrite: bool = False) -> None:
    """Paint the chart, and write it atomically."""
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_bytes(cv2.imencode(".png", cv2.cvtColor(painted(chart), cv2.COLOR_RGB2BGR))[1].tobytes())


def check_name(path: PathLike) -> None:
    """Refuse a name that a plot cannot be saved under."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: end a plot's name with one of {', '.join(SUFFIXES)}")


def painted(chart: Chart) -> Array:
    """The chart as RGB bytes."""
    pictures = {title: _fitted(pixels) for title, pixels in chart.pictures.items()}
    top = max((_LINE + len(pixels) for pixels in pictures.values()), default=0) + _LINE
    sheet = _Sheet(top + len(chart.panels) * (_LINE + _PANEL) + 2 * _LINE)
    for number, (title, pixels) in enumerate(pictures.items()):
        middle, (height, width) = round(_WIDTH * (number + 0.5) / len(pictures)), pixels.shape
        sheet.write(title, middle, _LINE / 2)
        sheet.pixels[_LINE:, middle - width // 2 :][:height, :width] = pixels[..., None]
    sheet.write(chart.title, _WIDTH / 2, top - _LINE / 3)
    count = len(chart.shaded)
    across = _LEFT + (_RIGHT - _LEFT) * (np.arange(count) + 0.5) / count
    marks = [round(tick) for tick in _ticks(0, max(count - 1, 8), most=8) if tick < count]
    for name, panel in chart.panels.items():
        top += _LINE + _PANEL
        _paint_frame(sheet.pixels[top - _PANEL : top], across[marks], across[chart.shaded], count)
        _paint_curves(sheet, name, panel, across, top)
    for mark in marks:
        sheet.write(f"{mark:,}", across[mark], top + _LINE / 2)
    sheet.write(chart.along, (_LEFT + _RIGHT) / 2, top + 1.3 * _LINE)
    return sheet.pixels


class _Sheet:
    """White pixels that can be written on."""

    def __init__(self, height: int) -> None:
        from PIL import ImageFont

        self.pixels = np.full((height, _WIDTH, 3), 255, np.uint8)
        self._font = ImageFont.load_default(16)

    def write(self, text: str, x: float, y: float, *, align: float = 0.5, colour: Any = _INK) -> None:
        """Put the text's middle at (x, y), or with `align` 0 or 1 its left or right end."""
        from PIL import Image, ImageDraw

        text = text.replace("\N{MICRO SIGN}", "u")  # Pillow's own font lacks it.
        width = math.ceil(self._font.getlength(text))
        place = self.pixels[round(y) - 10 :, max(round(x - align * width), 0) :][:20, :width]
        patch = Image.fromarray(place)
        ImageDraw.Draw(patch).text((0, 0), text, colour, self._font)
        place[:] = np.asarray(patch)


def _fitted(pixels: Array) -> Array:
    zoom = _PICTURE / max(pixels.shape)
    size = [max(round(side * zoom), 1) for side in pixels.shape[::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _ticks(low: float, high: float, most: int) -> Array:
    """Round numbers in this range, which they cut into no more than `most` steps."""
    least = (high - low) / most
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)


def _paint_frame(rows: Array, marks: Array, shaded: Array, count: int) -> None:
    rows[:, marks.astype(int)] = _GRID
    half = (_RIGHT - _LEFT) / count / 2
    for x in shaded:
        rows[:, math.floor(x - half) : math.ceil(x + half)] = SHADE
    cv2.rectangle(rows, (_LEFT, 0), (_RIGHT, _PANEL - 1), _INK)


def _paint_curves(sheet: _Sheet, name: str, panel: Panel, across: Array, bottom: int) -> None:
    known = np.concatenate([values[np.isfinite(values)] for values in panel.curves.values()])
    low, high = panel.limits or ((known.min(), known.max()) if known.size else (0, 0))
    margin = MARGIN * (high - low) if high - low > 1e-6 else 1.2
    low, high = low - margin, high + margin

    def height_of(values: Any) -> Any:
        return bottom - 1 - (values - low) * (_PANEL - 1) / (high - low)

    for tick in _ticks(low, high, most=6):
        sheet.pixels[round(height_of(tick)), _LEFT + 1 : _RIGHT] = _GRID
        sheet.write(f"{tick:z.8g}", _LEFT - 6, height_of(tick), align=1)
    heading = bottom - _PANEL - 11
    sheet.write(name, _LEFT, heading, align=0)
    for number, (label, values) in enumerate(panel.curves.items()):
        _paint_curve(sheet.pixels, np.column_stack([across, height_of(values)]), COLOURS[number])
        if len(panel.curves) > 1:
            sheet.write(
                label, _RIGHT - 30 * (len(panel.curves) - number - 0.5), heading, colour=COLOURS[number]
            )


def _paint_curve(pixels: Array, points: Array, colour: tuple[int, int, int]) -> None:
    known = np.flatnonzero(np.isfinite(points[:, 1]))
    fixed = np.rint(points[known] * 2**_BITS).astype(np.int32)
    runs = np.split(fixed, np.flatnonzero(np.diff(known) > 1) + 1) if known.size else []
    cv2.polylines(pixels, runs, False, colour, 1, cv2.LINE_AA, _BITS)
    for x, y in fixed if len(points) <= _DOTTED else (run[0] for run in runs if len(run) == 1):
        cv2.circle(pixels, (x, y), 2 << _BITS, colour, cv2.FILLED, cv2.LINE_AA, _BITS)
