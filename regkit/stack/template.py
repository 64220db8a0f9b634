"""A reference with less noise than any one frame: the mean of many, aligned.

A frame would match its own noise in a mean that held it, wherever it had been put. So the frames are dealt
into a few parts, and each is judged against the mean of the other parts.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from regkit.base.arrays import Grey, Matrix
from regkit.base.progress import track
from regkit.geometry.bspline import linear_part
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import identity, lattice
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for
from regkit.result import Result
from regkit.stack.aligner import Aligner, Recipe, is_matched
from regkit.stack.planes import Levels, Plane, Sum
from regkit.stack.survey import evenly, readable
from regkit.stack.tracking import follow

SAMPLED = 48
"""Frames that a template is made of, if no survey has chosen them."""

_PARTS = 4
_BLURS = 0.5 * 2 ** np.arange(0, 4.1, 0.5)  # pixels
_CHECKED = 3  # frames
_ROUNDS = 3  # of building it anew, at most
_ASTRAY = 0.6  # pixels: frames that were put this far off blur the mean


class Template:
    """The mean of some frames, each at its pose."""

    def __init__(self, recipe: Recipe, poses: Mapping[int, Transform], grid: Frame, levels: Levels) -> None:
        self.recipe, self.poses, self.grid, self.levels = recipe, poses, grid, levels
        self._part_of = {index: at % _PARTS for at, index in enumerate(poses)} if len(poses) > 1 else {}
        self._sums = [Sum(grid.shape) for _ in range(min(_PARTS, len(poses)))]
        for index, frame in readable(recipe.read, track("template", list(poses))):
            self._sums[self._part_of.get(index, 0)].add(levels.plane(frame).moved(poses[index], grid.shape))
        self._blur = 0.0
        if len(self._sums) > 1:
            self._blur = _best_blur(*(self._sums[at].mean(*self._sums[at + 2 :: 2]) for at in (0, 1)))
        self._without = cache(self._aligner)

    def aligner_for(self, index: int) -> Aligner:
        """An aligner to a mean that leaves this frame out."""
        return self._without(self._part_of.get(index))

    def _aligner(self, left_out: int | None) -> Aligner:
        first, *others = (each for at, each in enumerate(self._sums) if at != left_out)
        mean = first.mean(*others)
        if self._blur:
            mean = Plane(kernels_for(self.grid.ndim).blur(mean.painted(), self._blur), mean.mask)
        return Aligner(self.recipe, mean.on(self.grid))

    def offsets(self, results: Sequence[Result]) -> list[Matrix]:
        """For each frame, the slight map from the mean that it was judged against to the whole one.

        The frames' poses were a little off, and `results` show by how much.
        """
        unit, shape = identity(self.grid.ndim), self.grid.shape
        parts: dict[int | None, Matrix] = defaultdict(unit.copy)
        for index, part in self._part_of.items():
            if results[index].ok:
                gap = linear_part(self.poses[index] @ results[index].transform.inverse, shape) - unit
                parts[part] += gap / len(self.poses)
        offsets = [unit]
        for index, result in enumerate(results):  # one that matched nothing has its neighbour's answer
            offsets.append(parts[self._part_of.get(index)] if is_matched(result) else offsets[-1])
        return offsets[1:]

    def refined(self, sample: list[int]) -> "Template":
        """It is made anew from these frames, for as long as the pipeline puts them elsewhere."""
        template = self
        for _ in range(_ROUNDS):
            if len(template.poses) > 1 and template._is_settled():
                break
            found = zip(
                sample,
                follow(template.aligner_for, sample, self.recipe, self.grid, template.checked),
                strict=True,
            )
            if len(poses := {index: result.transform for index, result in found if result.ok}) < 2:
                break
            template = Template(self.recipe, poses, self.grid, self.levels)
        return template

    @cached_property
    def checked(self) -> dict[int, Result]:
        """What the pipeline makes of a few of its frames: the first, the last, and between."""
        members = list(self.poses)
        frames = readable(self.recipe.read, [members[at] for at in evenly(len(members), _CHECKED)])
        return {index: self.aligner_for(index).quickly(frame, self.poses[index]) for index, frame in frames}

    def _is_settled(self) -> bool:
        strays = [self._strays(index, result) for index, result in self.checked.items() if is_matched(result)]
        return not strays or statistics.median_high(strays) < _ASTRAY

    def _strays(self, index: int, result: Result) -> float:
        """How far a frame's answer is from its pose, beyond what its own error, which errs high, explains."""
        points, unit = lattice(self.grid.shape, 5), min(self.grid.spacing) if self.grid.ndim == 3 else 1
        gaps = result.transform.inverse(points) - self.poses[index].inverse(points)
        return float(np.linalg.norm(gaps, axis=1).mean()) - result.error / unit / 2


def _best_blur(first: Plane, second: Plane) -> float:
    """The blur under which one half's gradients best predict the other's, and so place a frame best."""
    kernels = kernels_for(first.mask.ndim)
    inner, values = kernels.inner(first.mask & second.mask, 2), first.painted()

    def gradients(values: Grey, blur: float) -> Grey:
        return np.asarray(inner * kernels.gradients(kernels.blur(values, blur)[None]))

    wanted, best, chosen = gradients(second.painted(), _BLURS[0]), -math.inf, 0.0
    for blur in _BLURS.tolist():
        found = gradients(values, blur)
        if (worth := np.vdot(found, wanted) / (np.linalg.norm(found) + 1e-30)) <= best:
            break
        best, chosen = worth, blur
    return math.sqrt(max(chosen**2 - _BLURS[0] ** 2, 0))  # the engine adds the least of them itself
