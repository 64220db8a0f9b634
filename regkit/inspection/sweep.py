"""A measure's score over one or two parameters, as in the figures of Alam's chapter 4."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from regkit.base.arrays import Array, Vector
from regkit.base.checking import checked, mistake
from regkit.base.errors import InputError, unknown
from regkit.base.progress import track
from regkit.engine.objective import Objective, Tally
from regkit.engine.runner import Runner
from regkit.engine.sampling_grid import SamplingGrid
from regkit.engine.stage import Stage
from regkit.files.initial import InitialLike, as_initial
from regkit.files.start import start_from
from regkit.geometry.limits import Limits, LimitsLike
from regkit.geometry.matrices import centre_of, identity, inverted, project, translation
from regkit.geometry.parameters import by_name
from regkit.geometry.terms import compose, compose_3d
from regkit.geometry.transform import linear
from regkit.inspection.bands import affordable, between_pictures, pictures_of
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.prepared import ImageLike
from regkit.spec.reading import DEFAULT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEPS = {1: 101, 2: 41}  # Along each of this many parameters. Odd, so that a range's middle is scored.
MOST_POSES = 250_000


@attrs.frozen(eq=False)
class Sweep:
    """Scores on a lattice. Higher is better, so Alam's objective F is upside down here.

    Attributes:
        values: Those of each parameter that was varied, by name.
        scores: With an axis for each, in that order. NaN where the images overlap too little.
        unit: That of shifts: "px", or "mm" between volumes.
    """

    values: dict[str, Vector]
    scores: Array
    unit: str = "px"

    @property
    def best(self) -> dict[str, float]:
        """Where the highest score is."""
        place = np.unravel_index(np.nanargmax(self.scores), self.scores.shape)
        return {name: float(axis[at]) for (name, axis), at in zip(self.values.items(), place, strict=True)}

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """A curve or a map, with the best point marked."""
        from regkit.report.figures import new_figure

        figure, best = new_figure(6.4, 4.8, into), self.best
        units = {"angle": " (degrees)", "shift": f" ({self.unit})"}
        labels = [name + units.get(by_name(name).kind, "") for name in self.values]
        axes = figure.add_subplot(xlabel=labels[0], ylabel=[*labels, "score"][1])
        if len(labels) == 1:
            axes.plot(*self.values.values(), self.scores)
        else:
            figure.colorbar(axes.pcolormesh(*self.values.values(), self.scores.T), label="score")
        axes.plot(*[*best.values(), np.nanmax(self.scores)][:2], "r+", markersize=12)
        axes.set_title(str(self))
        return figure

    def __str__(self) -> str:
        return "best at " + ", ".join(f"{name} {value:z.4g}" for name, value in self.best.items())


def landscape(
    reference: ImageLike,
    moving: ImageLike,
    over: LimitsLike,
    *,
    pipeline: PipelineLike = DEFAULT,
    stage: str | None = None,
    initial: InitialLike | None = None,
    steps: int | None = None,
) -> Sweep:
    """Score a lattice of poses with one stage's decomposition and measure.

    Args:
        reference: An array, a path, an `Image` or a `Volume`.
        moving: The same.
        over: Ranges, written as `limits` are, for one or two parameters; `shift` is two. Any others may be
            held at a value by equal ends. A volume turns by `angle_x`, `angle_y` and `angle_z`.
        pipeline: A preset's name, a spec file's path, or a pipeline.
        stage: The name of one of its stages. By default, the first.
        initial: The pose that the ranges count from, such as a result's transform, if not centres aligned.
        steps: Values of each parameter. By default, 101 of one or 41 of two.
    """
    ranges, spec = Limits.of(over), load_pipeline(pipeline).spec
    pictures = pictures_of(reference, moving)
    ndim = pictures[0].ndim
    values, held = _lattice(ranges, steps, ndim)
    chosen = _stage(spec.for_dimension(ndim).stages, stage)
    frames = {"reference": pictures[0].image.frame, "moving": pictures[1].image.frame}
    start = start_from(*frames.values()) if initial is None else as_initial(initial, **frames)
    start = between_pictures(start, pictures) if start else linear(Runner(*pictures).start)
    space = pictures[0].to_world if ndim == 3 else identity(ndim)
    about = translation(*-project(space, start(centre_of(pictures[1].shape)))) @ space

    resolution = chosen.resolution or affordable(pictures, chosen.decomposition)
    grid = SamplingGrid(*pictures, chosen.decomposition, resolution, start, roam=True)
    objective = Objective(grid, chosen.measure, chosen.overlap, Tally())
    objective.score(start)  # A measure that trains does so on the first pose, which should not be a corner.
    scores = []
    for point in track("scoring", list(itertools.product(*values.values()))):
        change = (compose if ndim == 2 else compose_3d)(**held, **dict(zip(values, point, strict=True)))
        scores.append(objective.score(linear(inverted(about) @ change @ about) @ start))
    if not np.isfinite(scores).any():
        raise InputError("the images overlap too little at every pose in these ranges")
    shape = [len(axis) for axis in values.values()]
    return Sweep(values, np.where(np.isfinite(scores), scores, np.nan).reshape(shape), start.unit)


def _lattice(over: Limits, steps: int | None, ndim: int) -> tuple[dict[str, Vector], dict[str, float]]:
    """The values of the parameters that vary, and of those that are held."""
    over.check_dimension(ndim, "over")
    if ndim == 3 and "angle" in over:
        raise mistake("over", "a volume turns about three axes; choose from angle_x, angle_y and angle_z")
    ranges = over.by_term(ndim)
    held = {name: low for name, (low, high) in ranges.items() if low == high}
    varied = [name for name in ranges if name not in held]
    if len(varied) not in STEPS:
        raise mistake("over", f"give ranges for one or two parameters, not {', '.join(varied) or 'none'}")
    steps = STEPS[len(varied)] if steps is None else checked(steps, int, "steps")
    if steps < 2 or steps ** len(varied) > MOST_POSES:
        raise mistake("steps", f"expected 2 or more, and at most {MOST_POSES:,} poses in all, not {steps}")
    return {
        n: (np.geomspace if by_name(n).kind == "scale" else np.linspace)(*ranges[n], steps) for n in varied
    }, held


def _stage(stages: Sequence[Stage], name: str | None) -> Stage:
    named = {stage.name: stage for stage in stages if stage.name}
    if name is not None and name not in named:
        raise mistake("stage", unknown("stage", name, named))
    return stages[0] if name is None else named[name]
