"""The rules for an optimizer."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Bands, Grey, Mask
from regkit.base.errors import RegkitError
from regkit.engine.candidate import Candidate
from regkit.engine.problem import Optimizer, Problem
from regkit.geometry.families import Family
from regkit.geometry.matrices import centre_of, identity, translation
from regkit.geometry.transform import linear
from regkit.pipeline import Pipeline
from regkit.spec.parts import build
from regkit.testing.check import Formed, Suite, require
from regkit.testing.scenes import SIDE, holed, miss, register, shift, texture, views

SHIFT = 1.3, -0.8, 0.5  # Near enough for an optimizer that only climbs.
NEAR = {"shift": 4}


@attrs.frozen
class _Catch:
    """An optimizer that only keeps its problem, so that the checks get one just as a plugin would."""

    problems: list[Problem] = attrs.Factory(list)

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        self.problems.append(problem)
        return []


@attrs.frozen
class _Plateau:
    """What any measure is on flat input."""

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return 0.0


def _problem(
    images: Sequence[Grey], *, measure: Any = "ncc", model: str = "translation", **options: Any
) -> Problem:
    catch = _Catch()
    pipeline = Pipeline("intensity", measure, Formed(catch), model, keep=1)
    register(pipeline, images, **{"limits": NEAR, **options})
    return catch.problems[0]


def _near(ndim: int, seed: int = 0) -> Sequence[Grey]:
    return views(shift(ndim, *SHIFT), seed=seed)[:2]


def _start(problem: Problem) -> list[Candidate]:
    return [problem.candidate(linear(identity(problem.moving.ndim)))]


def _both_ways(plugin: Optimizer, problem: Problem) -> list[Candidate]:
    """What it finds as a first stage, and then as a later one."""
    return [*plugin.optimize(problem, []), *plugin.optimize(problem, _start(problem))]


def _exercise(plugin: Optimizer, call: Callable[..., Any], ndim: int, seed: int) -> None:
    problem = _problem(_near(ndim, seed))
    for starts in [], _start(problem):
        call(plugin.optimize, problem, starts)


SUITE = Suite(_exercise)


@SUITE.rule()
def candidates(plugin: Optimizer, ndim: int) -> None:
    """With starts or with none, it returns a list of candidates that the core has scored."""
    problem = _problem(_near(ndim), measure="joint-entropy")  # Its own score is far from a candidate's.
    remedy = "return a list of what `landscape.candidate(x)` or `problem.candidate(transform)` gives"
    for starts in [], _start(problem):
        found = plugin.optimize(problem, starts)
        listed = isinstance(found, Sequence) and all(isinstance(each, Candidate) for each in found)
        require(listed, f"`optimize` returned a {type(found).__name__}, and not only candidates", remedy)
        for each in found[:3]:
            due = problem.candidate(each.transform).score
            seen = f"a candidate has the score {each.score:.3g}, where the core gives it {due:.3g}"
            require(np.isclose(each.score, due, rtol=0.3, atol=0.1), seen, remedy)


@SUITE.rule()
def registers(plugin: Optimizer, ndim: int) -> None:
    """It finds a peak 1.5 samples away to the nearest sample, by searching or by climbing from a start."""
    problem = _problem(_near(ndim))
    best = max(_both_ways(plugin, problem), key=lambda each: each.score, default=None)
    error = np.inf if best is None else miss(best.transform, shift(ndim, *SHIFT))
    remedy = "higher scores are better, and a transform maps the moving image to the reference"
    require(error < 0.75, f"its best candidate is {error:.2g} samples from the peak", remedy)


@SUITE.rule()
def keeps_a_good_start(plugin: Optimizer, ndim: int) -> None:
    """As a later stage, it does not lose the answer that it is handed."""
    far = shift(ndim, *np.multiply([14, -11, 8], SIDE[ndim] / 64))
    problem = _problem(views(far)[:2], limits={"shift": 20})
    found = plugin.optimize(problem, [problem.candidate(linear(far))])
    require(
        any(miss(each.transform, far) < 0.75 for each in found),
        "handed the right answer, it returned nothing near it",
        "begin at `problem.around(start)`, or return the starts along with its own candidates",
    )


@SUITE.rule()
def limits(plugin: Optimizer, ndim: int) -> None:
    """Its candidates keep to the limits, even if those exclude the truth or fix every parameter."""
    rigid, centre = Family("rigid", ndim), centre_of((SIDE[ndim],) * ndim)
    images = views(rigid.matrix({rigid.parameters[0]: 3, "shift_x": 3}))[:2]
    for reach in 1, 0:
        problem = _problem(images, model="rigid", limits={"angle": reach, "shift": reach})
        for each in _both_ways(plugin, problem):
            terms = rigid.values(translation(*-centre) @ each.transform.matrix @ translation(*centre))
            for name in rigid.parameters:
                require(
                    abs(terms[name]) <= reach + 1e-6,
                    f"a candidate has {name} = {terms[name]:.3g}, past the limit of {reach}",
                    "pass each transform through `problem.candidate`, which brings it within the limits",
                )


@SUITE.rule()
def masks(plugin: Optimizer, ndim: int) -> None:
    """Pixels outside the masks change nothing."""
    mask = holed((SIDE[ndim],) * ndim)
    answers = []
    for seed in 1, 2:
        junk = texture(mask.shape, seed)
        images = [np.where(mask, image, junk) for image in _near(ndim)]
        problem = _problem(images, mask=mask)
        answers.append(np.array([each.transform.matrix for each in plugin.optimize(problem, [])]))
    require(
        answers[0].shape == answers[1].shape and np.allclose(answers[0], answers[1], rtol=0, atol=1e-6),
        "its candidates changed with the pixels outside the masks",
        "if it reads an image's `pixels`, first fill those outside its `mask`",
    )


@SUITE.rule()
def flat_input(plugin: Optimizer, ndim: int) -> None:
    """It ends without an error where every pose scores the same, or none has enough overlap."""
    side = SIDE[ndim]
    ramp = np.indices((side,) * ndim, np.float32).sum(axis=0)  # It has no feature for a matcher either.
    apart = {"shift_x": (2 * side, 2 * side + 2), **dict.fromkeys(("shift_y", "shift_z")[: ndim - 1], 1)}
    for problem in (
        _problem([ramp, ramp], measure=Formed(_Plateau())),
        _problem(_near(ndim), limits=apart),
    ):
        valid = not any(np.isnan(each.score) for each in _both_ways(plugin, problem))
        require(valid, "a candidate's score is NaN", "expect scores that are all equal, or minus infinity")


@SUITE.rule(needs="admit")
def admit(plugin: Any, ndim: int) -> None:
    """`admit` returns None for a curved model, or refuses it with a RegkitError."""
    for name in "radial", "polynomial", "bspline":
        model = build("model", name)
        try:
            answer = plugin.admit(model)
        except RegkitError:
            continue
        require(
            answer is None, f"`admit` returned {answer!r}, which is ignored", "to refuse, raise BudgetError"
        )
