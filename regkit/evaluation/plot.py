"""An evaluation as a figure."""

from collections.abc import Callable, Sequence
from itertools import cycle

from matplotlib.figure import Figure

from regkit.evaluation.summary import Summary
from regkit.report.figures import new_figure


def plot(summaries: Sequence[Summary], tolerance: float, unit: str, into: Figure | None) -> Figure:
    """Four panels, with a line for each pipeline or, at a single level of noise, a bar."""
    panels: dict[str, Callable[[Summary], float]] = {
        f"within {tolerance:g} {unit} (%)": lambda row: 100 * row.solved / row.trials,
        f"median inaccuracy of those ({unit})": lambda row: float(
            "nan" if row.inaccuracy is None else row.inaccuracy
        ),
        "false trust (%)": lambda row: 100 * row.false_trust / row.trials,
        "median time (s)": lambda row: row.seconds,
    }
    figure = new_figure(9, 6.5, into)
    names = list(dict.fromkeys(row.pipeline for row in summaries))
    for axes, (title, value) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        marks = []
        for index, (name, marker) in enumerate(zip(names, cycle("os^Dv"))):
            rows = [row for row in summaries if row.pipeline == name]
            if len(rows) == 1:
                marks.append(axes.bar(index, value(rows[0])))
                axes.set_xticks([])
            else:
                marks += axes.plot(
                    [row.noise for row in rows], list(map(value, rows)), marker=marker, clip_on=False
                )
                axes.set_xlabel("noise, as a share of the image's deviation")
        axes.set(title=title, ylim=(0, 105 if "%" in title else None))
    for text in figure.legend(marks, names, loc="outside lower center", ncols=4).get_texts():
        text.set_parse_math(False)  # A spec file's name may hold dollar signs.
    return figure
