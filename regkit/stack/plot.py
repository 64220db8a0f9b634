"""The drift plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from regkit.base.arrays import Array
from regkit.report.figures import new_figure
from regkit.result import Result
from regkit.stack.aligner import as_linear
from regkit.stack.displacement import framewise_displacement
from regkit.stack.means import Means

PANELS: dict[int, dict[str, tuple[str, ...]]] = {
    2: {
        "shift (px)": ("shift_x", "shift_y"),
        "angle (degrees)": ("angle",),
        "scale": ("scale_x", "scale_y"),
        "shear": ("shear_x",),
    },
    3: {
        "shift (mm)": ("shift_x", "shift_y", "shift_z"),
        "angle (degrees)": ("angle_x", "angle_y", "angle_z"),
        "scale": ("scale_x", "scale_y", "scale_z"),
        "shear": ("shear_xy", "shear_xz", "shear_yz"),
    },
}
PANEL_INCHES = 8, 1.9
MEANS_INCHES = 1.5, 4.0  # their height, least and most
SHOWN = 0.5, 99.8  # the percentiles that are black and white


def drift_figure(results: Sequence[Result], means: Means | None, into: Figure | None = None) -> Figure:
    """The means, and then each parameter that changes and the confidence. Flagged frames are shaded."""
    panels = _changing(results)
    heights = [PANEL_INCHES[1] * (len(panels) + 1)]
    if means:
        rows, columns = means.after.shape
        heights.insert(0, float(np.clip(PANEL_INCHES[0] / 2 * rows / columns, *MEANS_INCHES)))
    figure = new_figure(PANEL_INCHES[0], sum(heights), into)
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_curves(parts[-1], panels, results)
    if means:
        _draw_means(parts[0], means)
    return figure


def _changing(results: Sequence[Result]) -> dict[str, dict[str, Array]]:
    """The curves of each panel that has something to show."""
    terms, ndim = [as_linear(result.transform).parameters for result in results], results[0].transform.ndim
    panels: dict[str, dict[str, Array]] = {
        title: {name: np.array([each[name] for each in terms]) for name in names}
        for title, names in PANELS[ndim].items()
    }
    if ndim == 3:
        panels["framewise\ndisplacement (mm)"] = {"": framewise_displacement(terms)}
    return {
        title: curves
        for title, curves in panels.items()
        if "shift_x" in curves or any(np.ptp(values) > 1e-6 for values in curves.values())
    }


def _draw_curves(figure: SubFigure, panels: dict[str, dict[str, Array]], results: Sequence[Result]) -> None:
    trusted = np.array([result.ok for result in results])
    *upper, lowest = figure.subplots(len(panels) + 1, sharex=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(upper, panels.items(), strict=True):
        for name, values in curves.items():
            axes.plot(np.where(trusted, values, np.nan), ".-", markersize=3, label=name.rpartition("_")[2])
        axes.set_ylabel(title)
        if len(curves) > 1:
            axes.legend()
    lowest.plot([result.confidence for result in results], ".-", markersize=3, color="0.3")
    lowest.set(xlabel="frame", ylabel="confidence", ylim=(-0.05, 1.05))
    lowest.xaxis.set_major_locator(MaxNLocator(integer=True))
    spans = [(index - 0.5, 1) for index in np.flatnonzero(~trusted)]
    for axes in (*upper, lowest):
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), facecolor="tab:red", alpha=0.25)
        axes.grid(alpha=0.3)
    upper[0].set_title(f"The correction of each frame; {len(spans)} of {len(results)} flagged (red)")


def _draw_means(figure: SubFigure, means: Means) -> None:
    """Both have the same grey scale, so that what was gained in contrast shows."""
    low, high = np.nanpercentile(means.after, SHOWN)
    for axes, when, mean in zip(figure.subplots(1, 2), ("before", "after"), means[:2], strict=True):
        axes.imshow(mean, cmap="gray", vmin=low, vmax=high)
        axes.set(title=f"The mean of {means.frames} frames, {when}", xticks=[], yticks=[])
