"""What an optimizer is given."""

import copy
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.candidate import Candidate, distinct, is_sound
from regkit.engine.landscape import Landscape
from regkit.engine.objective import Objective, Tally
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import SamplingGrid
from regkit.engine.shifts import ShiftBox, ShiftSearch
from regkit.engine.space import Space
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, project
from regkit.geometry.transform import Planar, Transform


class Problem:
    """One stage's search for one pair of images.

    Attributes:
        reference, moving: The images. Each has `pixels` (grey, float32), `mask`, and `shape`.
        limits: The ranges in force.
        resolution: Samples across the smaller image; None is as fine as the images allow.
        keep: How many candidates the stage hands on.
        random: The only source of randomness that an optimizer may use.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        stage: Stage,
        space: Space,
        limits: Limits,
        seed: int,
        tally: Tally,
    ) -> None:
        self.reference, self.moving, self.limits = reference, moving, limits
        self.resolution, self.keep = stage.resolution, stage.keep
        self._stage, self._space, self._tally, self._seed = stage, space, tally, seed
        self._whole = reference.bounds(np.eye(3))
        self._random: list[np.random.Generator] = []  # a list, so that copies made by `at` share one stream

    @property
    def random(self) -> "np.random.Generator":
        if not self._random:  # numpy.random is slow to import, and most optimizers never ask
            self._random.append(np.random.default_rng(self._seed))
        return self._random[0]

    @property
    def has_all_shifts(self) -> bool:
        """Whether `best_shifts` can be used: the measure correlates, and the model shifts."""
        return hasattr(self._stage.measure, "features") and {"shift_x", "shift_y"} <= set(self._space.names)

    def at(self, resolution: int | None) -> Self:
        """The same problem at another resolution."""
        other = copy.copy(self)
        other.resolution = resolution
        return other

    def around(self, start: Candidate | None = None) -> Landscape:
        """The landscape near a candidate, or the initial pose. It holds for a tenth of the image or so."""
        return self._landscape(start.transform if start else None, roam=False)

    def everywhere(self) -> Landscape:
        """The landscape over all poses. It is slower than one `around` a candidate."""
        return self._landscape(None, roam=True)

    def candidate(self, transform: Transform) -> Candidate:
        """Score the model's nearest transform within the limits."""
        landscape = self._landscape(transform, roam=False)
        return landscape.candidate(landscape.start)

    def best(self, candidates: Iterable[Candidate], count: int) -> list[Candidate]:
        """The `count` best candidates that are not copies of a better one, best first."""
        ranked = sorted((c for c in candidates if is_sound(c, self.moving)), key=lambda c: -c.score)
        return distinct(ranked, self.reference, self.moving, count)

    def best_shifts(
        self,
        landscape: Landscape,
        axes: Sequence[Vector],
        count: int,
        reach: tuple[float, float] = (1, math.inf),
        enough: float = math.inf,
    ) -> list[Candidate]:
        """Try every shift at each point of a lattice, and return the `count` highest peaks.

        `axes` holds the lattice's values of each of the landscape's parameters.

        They are good to a sample, and their scores are correlations of the measure's `features`. Poses
        at which the larger image is not between `reach` times the smaller one across are left out. The
        likeliest sizes come first, and the rest are left out too once a peak reaches `enough`.
        """
        stage, box = self._stage, self._shift_box()
        search = ShiftSearch(
            self.reference,
            self.moving,
            stage.decomposition,
            stage.measure,
            self.resolution,
            stage.overlap,
            box,
        )
        self._tally.paths.add("all-shifts")
        self._tally.evaluations += math.prod(map(len, axes))
        axes, angles = list(axes), np.zeros(1)
        if "angle" in landscape.names:
            at = landscape.names.index("angle")
            angles = np.radians((axes[at] - landscape.start[at]) * landscape.units[at])
            axes[at] = landscape.start[at : at + 1]
        poses = [landscape.matrix(np.array(x)) for x in itertools.product(*axes)]
        peaks = search.best(poses, angles, count, reach, enough)
        if box is not None:  # a peak may lie up to a sample past a limit
            peaks = [(score, self._space.matrix(self._space.nearest(matrix))) for score, matrix in peaks]
        return [Candidate(Planar(matrix), score, self._space.model) for score, matrix in peaks]

    def _shift_box(self) -> ShiftBox | None:
        space = self._space
        shifts = [space.names.index("shift_x"), space.names.index("shift_y")]
        if not space.limited[shifts].any():
            return None
        centre = centre_of(self.moving.shape)
        home = project(space.base, centre)
        return ShiftBox(centre, home + space.low[shifts], home + space.high[shifts])

    def _nearest(self, transform: Transform | None) -> Vector:
        space = self._space
        if transform is None:
            return np.clip(np.zeros(len(space.names)), space.low, space.high)
        return space.nearest(space.planar(transform), self.moving.probes)

    def _landscape(self, start: Transform | None, *, roam: bool) -> Landscape:
        vector = self._nearest(start)
        stage, matrix = self._stage, self._space.matrix(vector)
        overlay = SamplingGrid(
            self.reference, self.moving, stage.decomposition, self.resolution, Planar(matrix), roam=roam
        )
        objective = Objective(overlay, stage.measure, stage.overlap, self._tally)
        return Landscape(objective, self._space, vector, self._box(matrix))

    def _box(self, matrix: Matrix) -> tuple[Array, Array]:
        """A box about the smaller footprint, in the reference: what a parameter's unit is measured on."""
        boxes = self._whole, self.moving.bounds(matrix)
        low, high = min(boxes, key=lambda box: math.prod((box[1] - box[0]).tolist()))
        return low - 0.5, high + 0.5
