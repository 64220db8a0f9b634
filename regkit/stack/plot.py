"""The drift plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regkit.report.figures import new_figure
from regkit.result import Result
from regkit.stack.aligner import as_planar

PANELS = {
    "shift (px)": ("shift_x", "shift_y"),
    "angle (degrees)": ("angle",),
    "scale": ("scale_x", "scale_y"),
    "shear": ("shear_x",),
}
PANEL_INCHES = 8, 1.9


def drift_figure(results: Sequence[Result], into: Figure | None = None) -> Figure:
    """Each parameter that changes, and the confidence, against the frame. Flagged frames are shaded."""
    terms = [as_planar(result.transform).parameters for result in results]
    trusted = np.array([result.ok for result in results])
    panels = {
        title: {name: np.array([each[name] for each in terms]) for name in names}
        for title, names in PANELS.items()
    }
    changing = {
        title: curves
        for title, curves in panels.items()
        if "shift_x" in curves or any(np.ptp(values) > 1e-9 for values in curves.values())
    }
    figure = new_figure(PANEL_INCHES[0], PANEL_INCHES[1] * (len(changing) + 1), into)
    *upper, lowest = figure.subplots(len(changing) + 1, sharex=True, squeeze=False)[:, 0]
    for axes, (title, curves) in zip(upper, changing.items(), strict=True):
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
    return figure
