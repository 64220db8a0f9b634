"""Attempts, and what they add up to."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import attrs

from regkit.base.errors import BudgetError
from regkit.evaluation.summary import Summary
from regkit.evaluation.trials import Trial
from regkit.files.faults import PathLike
from regkit.files.sheets import write_sheet
from regkit.geometry.transform import Transform
from regkit.metrics import in_its_unit, mean_distance
from regkit.pipeline import Method
from regkit.spec.options import Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GROSS = 3  # Tolerances. A trusted answer that misses by less is imprecise, and not misleading.


@attrs.frozen(eq=False)
class Attempt:
    """What one pipeline made of one trial.

    Attributes:
        status: The result's, or "refused" if the search would have been too long.
        inaccuracy: The mean distance of points from where they belong, in the evaluation's `unit`.
        distortion: The terms of the transform that undoes it.
    """

    pipeline: str
    sample: str
    noise: float
    status: str
    inaccuracy: float
    seconds: float
    reason: str
    distortion: dict[str, float]
    transform: Transform | None


def attempt(name: str, pipeline: Method, trial: Trial, options: Options) -> Attempt:
    """Run a pipeline on a trial."""
    points, targets = trial.points()
    start, transform = time.perf_counter(), None
    try:
        result = pipeline.prepare(trial.reference).run(trial.moving, options)
        status, reason, transform = str(result.status), result.reason, result.transform
    except BudgetError as error:
        status, reason = "refused", str(error)
    seconds = time.perf_counter() - start
    miss = math.inf
    if transform is not None:
        miss = mean_distance(in_its_unit(transform(points), transform), in_its_unit(targets, transform))
    return Attempt(
        name, trial.name, trial.noise, status, miss, seconds, reason, {**trial.distortion}, transform
    )


@attrs.frozen(eq=False)
class Evaluation:
    """All attempts, and the inaccuracy up to which one is solved, in `unit`: "px", or "mm" for volumes."""

    attempts: tuple[Attempt, ...] = attrs.field(repr=False)
    tolerance: float
    unit: str = "px"

    def summaries(self) -> list[Summary]:
        """One for each pipeline at each level of noise."""
        groups: dict[tuple[str, float], list[Attempt]] = {}
        for each in self.attempts:
            groups.setdefault((each.pipeline, each.noise), []).append(each)
        return [self._summary(group) for group in groups.values()]

    def table(self) -> str:
        """The summaries as a Markdown table, which also reads well as plain text."""
        rows = list(self._rows())
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """Success, inaccuracy, false trust and time, against noise."""
        from regkit.evaluation.plot import plot

        return plot(self.summaries(), self.tolerance, self.unit, into)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write every attempt as a row of a CSV table."""
        columns = ("pipeline", "sample", "noise", "status", "inaccuracy", "seconds", "reason")
        terms = sorted({name for each in self.attempts for name in each.distortion})
        rows = [[*(getattr(a, c) for c in columns), *map(a.distortion.get, terms)] for a in self.attempts]
        write_sheet(path, [[*columns, *terms], *rows], overwrite=overwrite)

    def _summary(self, group: Sequence[Attempt]) -> Summary:
        solved = [each for each in group if each.inaccuracy <= self.tolerance]
        return Summary(
            group[0].pipeline,
            group[0].noise,
            trials=len(group),
            solved=len(solved),
            inaccuracy=statistics.median(each.inaccuracy for each in solved) if solved else None,
            false_trust=sum(a.status == "aligned" and a.inaccuracy > GROSS * self.tolerance for a in group),
            doubted=sum(each.status != "aligned" for each in solved),
            refused=sum(each.status == "refused" for each in group),
            seconds=statistics.median(each.seconds for each in group),
        )

    def _rows(self) -> Iterator[list[str]]:
        yield [
            "pipeline",
            "noise",
            f"within {self.tolerance:g} {self.unit}",
            "inaccuracy",
            "false trust",
            "doubted",
            "time",
        ]
        decimals = 3 + max(-math.ceil(math.log10(self.tolerance)), 0)
        for row in self.summaries():
            yield [
                row.pipeline.replace("|", r"\|"),
                f"{row.noise:g}",
                f"{row.solved}/{row.trials}" + (f", {row.refused} refused" if row.refused else ""),
                "" if row.inaccuracy is None else f"{row.inaccuracy:.{decimals}f} {self.unit}",
                str(row.false_trust),
                str(row.doubted),
                f"{1000 * row.seconds:.0f} ms",
            ]
