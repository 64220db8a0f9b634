"""The drift plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regkit.base.arrays import Array
from regkit.base.wording import shift_unit
from regkit.report.charts import Chart, Panel, write_png
from regkit.result import Result
from regkit.stack.aligner import as_linear
from regkit.stack.displacement import framewise_displacement
from regkit.stack.means import Means

PANELS: dict[int, dict[str, tuple[str, ...]]] = {
    2: {
        "shift ({unit})": ("shift_x", "shift_y"),
        "angle (degrees)": ("angle",),
        "scale": ("scale_x", "scale_y"),
        "shear": ("shear_x",),
    },
    3: {
        "shift ({unit})": ("shift_x", "shift_y", "shift_z"),
        "angle (degrees)": ("angle_x", "angle_y", "angle_z"),
        "scale": ("scale_x", "scale_y", "scale_z"),
        "shear": ("shear_xy", "shear_xz", "shear_yz"),
    },
}
SHOWN = 0.5, 99.8  # the percentiles that are black and white


def drift_chart(results: Sequence[Result], means: Means | None) -> Chart:
    """The means, and then each parameter that changes and the confidence. Flagged frames are shaded."""
    flagged = np.array([not result.ok for result in results])
    panels = {
        title: Panel({name: np.where(flagged, np.nan, values) for name, values in curves.items()})
        for title, curves in _changing(results).items()
    }
    panels["confidence"] = Panel({"": np.array([result.confidence for result in results])}, (0, 1))
    title = f"The correction of each frame; {flagged.sum():,} of {len(results):,} flagged (red)"
    return Chart(title, "frame", panels, flagged, _pictures(means) if means else {})


def save_plot(chart: Chart, path: Path) -> None:
    """Write it in the format that `path` ends with. Only vector formats wait for matplotlib."""
    if path.suffix.lower() == ".png":
        write_png(chart, path)
    else:
        from regkit.report.figures import chart_figure, save_figure

        save_figure(chart_figure(chart), path)


def _changing(results: Sequence[Result]) -> dict[str, dict[str, Array]]:
    """The curves of each panel that has something to show."""
    flats = [as_linear(result.transform) for result in results]
    terms, ndim = [flat.parameters for flat in flats], flats[0].ndim
    panels: dict[str, dict[str, Array]] = {
        title: {name.partition("_")[2]: np.array([each[name] for each in terms]) for name in names}
        for title, names in PANELS[ndim].items()
    }
    factor, unit = 1.0, "px"
    if ndim == 3:
        panels["framewise displacement ({unit})"] = {"": framewise_displacement(flats)}
        drawn = np.array([*panels["shift ({unit})"].values()])[:, [result.ok for result in results]]
        in_patient = any(flat.reference and flat.reference.anatomy for flat in flats)
        factor, unit = shift_unit([0, *drawn.flat], in_patient=in_patient)
    return {
        title.format(unit=unit): {
            name: values * (factor if "{unit}" in title else 1) for name, values in curves.items()
        }
        for title, curves in panels.items()
        if title.startswith("shift") or any(np.ptp(values) > 1e-6 for values in curves.values())
    }


def _pictures(means: Means) -> dict[str, Array]:
    """Both have the same grey scale, so that what was gained in contrast shows. Gaps are white."""
    low, high = np.nanpercentile(means.after, SHOWN)
    greys = (np.nan_to_num((mean - low) / (high - low or 1), nan=1).clip(0, 1) for mean in means[:2])
    return {
        f"The mean of {means.frames} frames, {when}": np.rint(255 * grey).astype(np.uint8)
        for when, grey in zip(("before", "after"), greys, strict=True)
    }
