"""Running the curved stages, and gathering what the verdict needs to know of a bend."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import attrs

from regkit.cascade.examiner import Examiner
from regkit.engine.candidate import Candidate, scale_at_centre
from regkit.engine.deforming import hasty
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.bspline import BSplineTransform, linear_part
from regkit.geometry.limits import Limits
from regkit.geometry.transform import Transform, linear
from regkit.protocols import Bendable, Bending
from regkit.verdict.consistency import Consistency, consistency_of
from regkit.verdict.decide import is_conclusive, is_overwhelming
from regkit.verdict.facts import THRESHOLDS, Bend
from regkit.verdict.ripples import ripple_of
from regkit.verdict.verdict import Verdict

# For images, and for volumes.
_SKETCH = {2: (64, 3.0), 3: (20, 0.3)}  # resolution and stiffness: half the samples that the evidence has
_BACKWARD = {2: 256, 3: 40}  # samples across for the way back, at most
_FARTHEST = 0.3  # the reach of a second fit, if the first left a part behind
_COARSER = 0.1  # the stiffness that gives the same bend on half as many samples across, as a share
_AGREED = 0.012  # of the image's size: the two ways differ by more between unrelated images
_JOINED = 0.8  # correlation under a bend, at which there is no second layer
_JOINING = 1.6  # times the linear answer's, likewise; between layers a bend gains about a tenth
_RIVALS = 2  # that are bent too, so that a doubted answer meets them on equal terms
_CLOSE = 0.8  # of the linear answer's strength: a mirror image with less is not worth bending
_SWAYING = 1.1  # times the answer's significance, with which one that is allowed takes its place


class Bender:
    """The curved stages of one registration."""

    def __init__(self, stages: Sequence[Stage], runner: Runner, examiner: Examiner) -> None:
        self._stages, self._runner, self._model = stages, runner, stages[0].models[0]
        self._examiner, self._bending = examiner, cast(Bendable, self._model).bending()
        self._sketches: dict[Transform, Candidate] = {}
        self._answers: dict[Transform, tuple[Candidate, Consistency | None]] = {}

    def completes(self, flat: Candidate) -> bool:
        """Whether a bend is all that a linear candidate lacks."""
        return is_overwhelming(self._examiner.examine(self._sketch(flat).transform))

    def has_joined(self, flat: Candidate, bent: Candidate) -> bool:
        """Whether a bend has joined all that moved differently. It can join parts, but not layers.

        Noise keeps any match far from whole, so it is enough that the bend adds much to it.
        """
        pairs = zip(*(self._examiner.glance(each.transform) for each in (flat, bent)), strict=True)
        before, after = max(pairs, key=lambda pair: pair[1].significance)
        return bool(after.correlation > _JOINED or after.correlation > _JOINING * before.correlation > 0)

    def judged(self, flat: Candidate, beneath: Verdict, tolerance: float) -> tuple[Candidate, Verdict]:
        """A linear answer after all the stages, and what becomes of the verdict on it."""
        examiner, limits = self._examiner, self._runner.limits
        if flat.transform not in self._answers:
            self._answers[flat.transform] = self._fetched(flat)
        (best, consistency), held_out = self._answers[flat.transform], None
        mirror = self._mirror_of(flat, best, beneath)
        if mirror and self._runner.mirror and self._promise(mirror) > _SWAYING * self._promise(flat):
            return self.judged(mirror, beneath, tolerance)
        certain = beneath.ok and examiner.lead(flat.transform).significance >= THRESHOLDS.certain
        if consistency and not (certain or self._is_conclusive(best, consistency)):
            held_out = examiner.examine(self._sketch(flat).transform)
        alone = not beneath.ok and is_overwhelming(held_out or examiner.examine(best.transform))
        others = [attrs.evolve(flat, transform=each.transform) for each in beneath.rivals[: alone * _RIVALS]]
        rivals = list(map(self._sketch, [*others, *filter(None, [mirror])]))
        objected = any(findings.objections for findings in examiner.examine(flat.transform))
        pressed = self._runner.space_of(flat, limits).pressed(flat.transform)
        bend = Bend(
            bending=cast(Bendable, best.model).bending(),
            least_area=cast(BSplineTransform, best.transform).least_area,
            beneath=beneath,
            held=bool(pressed) or (objected and not self.has_joined(flat, best)),
            ripple=self._ripple(best),
            consistency=consistency,
            held_out=held_out,
            sketched=examiner.glance(self._roughly(flat)) if rivals else None,
        )
        return best, examiner.verdict(attrs.evolve(best, model=flat.model), rivals, limits, tolerance, bend)

    def _mirror_of(self, flat: Candidate, bent: Candidate, beneath: Verdict) -> Candidate | None:
        """A linear mirror image that may match better once it is bent too."""
        examiner, bend, moving = self._examiner, bent.transform, self._runner.moving
        mirrors = partial(self._runner.mirrors, bend)
        found = list(
            filter(mirrors, (rival.transform for rival in beneath.rivals if rival.strength > _CLOSE))
        )
        if not found and moving.ndim == 2:  # only a symmetry proposes an image's, and a misfit hides that
            proposed = (rival for each in examiner.examine(bend) if not each.redrawn for rival in each.rivals)
            found = examiner.promising(list(filter(mirrors, proposed)), bend)
        if not found:
            return None
        mirror = attrs.evolve(flat, transform=linear(linear_part(found[0], moving.shape)))
        return mirror if self._promise(mirror) > examiner.lead(flat.transform).significance else None

    def _roughly(self, flat: Candidate) -> Transform:
        """Its sketch, unless that matches worse than no bend."""
        both = self._sketch(flat).transform, flat.transform
        return max(both, key=lambda each: self._examiner.lead(each).significance)

    def _promise(self, flat: Candidate) -> float:
        return self._examiner.lead(self._roughly(flat)).significance

    def _is_conclusive(self, bent: Candidate, consistency: Consistency) -> bool:
        """Whether a free bend matches too well for chance, and the way back has found the same one."""
        agreed = consistency.gap < _AGREED * self._runner.reference.size
        return agreed and is_conclusive(self._examiner.examine(bent.transform))

    def _sketch(self, flat: Candidate) -> Candidate:
        """A quick bend of a linear candidate, by which to judge whether the images are related.

        A free one could fit any edges that it saw, so the evidence's finest are held out from it.
        """
        if flat.transform not in self._sketches:
            stage, bending = self._stages[0], None
            if self._bending.free:
                resolution, stiffness = _SKETCH[flat.transform.ndim]
                stage = attrs.evolve(stage, name=f"{stage.name}-sketch", resolution=resolution)
                stage = attrs.evolve(stage, optimizer=hasty(stage.optimizer))
                bending = attrs.evolve(self._bending, fixed=stiffness, reach=0)
            self._sketches[flat.transform] = self._runner.run(stage, self._model, [flat], bending=bending)[0]
        return self._sketches[flat.transform]

    def _fetched(self, flat: Candidate) -> tuple[Candidate, Consistency | None]:
        """The bend and, if it is free, how it agrees with the way back. A part left behind is fetched."""
        best, consistency = self._bent(flat, None)
        if consistency and consistency.torn and self._bending.reach:
            further = attrs.evolve(self._bending, reach=_FARTHEST, torn=consistency.torn)
            other, its = self._bent(flat, further)
            if its and its.gap < consistency.gap:
                return other, its
        return best, consistency

    def _ripple(self, best: Candidate) -> float:
        """The misfit that is too fine for an answer. A slight bend is not meant to follow any."""
        slight = best.bending and best.bending.slight
        return 0.0 if slight else ripple_of(self._runner.reference, self._runner.moving, best.transform)

    def _bent(self, flat: Candidate, bending: Bending | None) -> tuple[Candidate, Consistency | None]:
        runner, fits, reached = self._runner, [flat], 0.0
        for stage in self._stages:
            sketched = not (reached or self._bending.free)
            model = stage.models[0]
            if stage.stiffness:
                slight = Bending(spacing=0, fixed=stage.stiffness, slight=True)
                fits += runner.run(stage, model, fits[-1:], bending=slight)
            elif sketched:
                fits.append(self._sketch(flat))
            else:
                fits += runner.run(stage, model, fits[-1:], reached=reached, bending=bending)
            reached = stage.resolution or math.inf
        if not all(fit.bending and not fit.bending.slight for fit in fits[1:]):
            return fits[-1], None
        ways = (cast(BSplineTransform, fit.transform) for fit in (fits[-1], self._backward(fits[1:])))
        (forward, backward), torn = ways, bending.torn if bending else 0.0
        return fits[-1], consistency_of(runner.reference, runner.moving, forward, backward, torn)

    def _backward(self, fits: Sequence[Candidate]) -> Candidate:
        """The stages again, with the images swapped, each as stiff as it chose. The last is coarser."""
        flat = cast(BSplineTransform, fits[-1].transform).planar
        reference, moving = self._runner.reference, self._runner.moving
        scale = scale_at_centre(moving, flat)
        finest = min(reference.size, moving.size * scale) / max(scale, 1)
        runner, best, reached = self._runner.reversed(flat), Candidate(flat.inverse, 0.0, self._model), 0.0
        for stage, fit in zip(self._stages, fits, strict=True):
            bending, resolution = cast(Bending, fit.bending), stage.resolution
            if fit is fits[-1]:
                resolution = round(min(min(resolution or math.inf, finest) / 2, _BACKWARD[flat.ndim]))
                resolution = max(resolution, min(round(reached), _BACKWARD[flat.ndim]))
                bending = attrs.evolve(bending, fixed=(bending.fixed or 1) * _COARSER)
            stage = attrs.evolve(stage, name=f"{stage.name}-back", resolution=resolution, limits=Limits())
            stage = attrs.evolve(stage, optimizer=hasty(stage.optimizer))
            (best,) = runner.run(stage, stage.models[0], [best], reached=reached, bending=bending)
            reached = resolution or finest
        return best
