"""Each check is proved by a plugin that makes the mistake that it looks for."""

import itertools
import math

import attrs
import cv2
import numpy as np
import pytest

from regkit import SpecError, testing
from regkit.plugin import Bending, Candidate, Findings, Objection, Orientation, Parameter, Planar, compose
from regkit.plugins.decompositions.intensity import Intensity
from regkit.plugins.evidence.edges import Edges
from regkit.plugins.measures.ncc import Ncc
from regkit.plugins.models.rigid import Rigid
from regkit.plugins.optimizers.gauss_newton import GaussNewton
from regkit.testing.suite import SUITES

NCC, CLIMB, CALLS, BUFFERS = Ncc(), GaussNewton(), itertools.count(), {}


def like(base, **members):
    """A sound plugin with these members replaced."""
    return attrs.frozen(type(f"Broken{base.__name__}", (base,), {"__module__": __name__, **members}))()


def finding(function):
    return like(Edges, gather=lambda _, *given: function(*given))


def bands_by(function, step=1, **members):
    return like(Intensity, step=step, decompose=lambda _, image, mask: function(image, mask), **members)


def scoring(function):
    return attrs.frozen(type("Broken", (), {"score": lambda _, *arguments: function(*arguments)}))()


def with_terms(change):
    return like(Ncc, terms=lambda _, *arguments: change(*NCC.terms(*arguments)))


def with_features(change):
    return like(Ncc, features=lambda _, bands, mask: change(NCC.features(bands, mask), mask))


def mapping(function, **members):
    return like(Rigid, matrix=lambda _, values: function(**values), **members)


def sliding(function):
    members = {"parameters": ("a",), "matrix": lambda _, values: compose(shift_x=function(values["a"]))}
    return attrs.frozen(type("Broken", (), members))()


def bent(motions=None, **options):
    return like(Rigid, bending=lambda _: Bending(motions=motions, **options))


def optimizing(function):
    return like(GaussNewton, optimize=lambda _, problem, starts: function(problem, starts))


def distance(reference, moving, mask):
    return float(np.square(reference - moving)[:, mask].mean())


def into_one_buffer(image, mask):
    buffer = BUFFERS.setdefault(image.shape, np.empty((1, *image.shape), np.float32))
    buffer[0] = image
    return buffer


def scrambled(image, mask):
    return np.random.default_rng(int(1e6 * abs(image[5, 5]))).random((1, *image.shape), np.float32)


def own_score(problem, starts):
    landscape = problem.around()
    return [attrs.evolve(landscape.candidate(landscape.start), score=landscape.score(landscape.start))]


def by_brightness(problem, starts):
    return [problem.candidate(Planar(compose(shift_x=float(problem.moving.pixels.mean()))))]


def normalized(problem, starts):
    found = problem.candidate(Planar())
    return [attrs.evolve(found, score=np.float64(found.score) / found.score)]


def shifted_first(angle, shift_x, shift_y):
    return compose(angle=angle) @ compose(shift_x=shift_x, shift_y=shift_y)


class Plain:
    score = NCC.score


@attrs.define
class Mutable:
    gain: float = 1.0
    score = NCC.score


@attrs.frozen
class Holding:
    value: object = 1
    score = NCC.score


@attrs.frozen
class Mistyped:
    sigma: int = 1.5
    score = NCC.score


BROKEN = [
    ("grid", "`step` is 2.0", like(Intensity, step=2.0)),
    ("grid", "`margin` is -1", like(Intensity, margin=-1)),
    ("grid", r"band\[None\]", bands_by(lambda image, _: image)),
    ("grid", "float64", bands_by(lambda image, _: image[None].astype(float))),
    ("grid", "number of bands", bands_by(lambda image, _: np.array([image] * len(image)))),
    ("centring", r"\(\+0.50, \+0.50\) px", bands_by(lambda image, _: image[None, ::2, ::2], step=2)),
    ("centring", r"\(-0.50, \+0.00\) px", bands_by(lambda image, _: np.diff(image, append=0)[None])),
    ("centring", "no finite trace", bands_by(lambda image, _: 0 * image[None])),
    ("flat-input", "floor", bands_by(lambda image, _: image[None] / image.std())),
    ("flat-input", "reflection", bands_by(lambda image, _: cv2.blur(image, (7, 7), borderType=0)[None])),
    ("masks", "with a hole", bands_by(lambda image, mask: image[None] / mask)),
    ("masks", "empty", bands_by(lambda image, mask: image[None] - image[mask].sum() / mask.sum())),
    ("turn", "at 30 degrees", like(Orientation, turn=lambda _, bands, a: Orientation().turn(bands, -a))),
    ("turn", "keep the shape", like(Orientation, turn=lambda _, bands, a: bands[0])),
    ("registers", "missed by", bands_by(scrambled)),
    ("rotate-3d", "off the", like(Orientation, rotate=lambda _, bands, r: Orientation().rotate(bands, r.T))),
    ("grid-3d", r"return \(bands, 20, 22, 24\)", bands_by(lambda image, _: np.atleast_3d(image.T).T)),
    ("centring-3d", r"\(\+0.00, \+0.00, \+1.00\)", bands_by(lambda image, _: np.roll(image, 1, 0)[None])),
    ("masks-3d", "`score` changed", like(Ncc, score=lambda _, a, b, mask: float((a * b).mean()))),
    ("identity-3d", "4x4", like(Rigid, for_dimension=lambda self, ndim: self)),
    ("chance-3d", "unrelated", finding(lambda a, *_: Findings(significance=9 * (a.ndim - 2)))),
    ("registers-3d", "ValueError", optimizing(lambda problem, _: [problem.candidate(Planar())])),
    ("dimensions", "NoneType, which is no measure", like(Ncc, for_dimension=lambda _, ndim: None)),
    ("dimensions", "KeyError", like(Ncc, for_dimension=lambda self, ndim: {2: self}[ndim])),
    ("unchanged-inputs", "changed", bands_by(lambda image, _: np.abs(image, out=image)[None])),
    ("repeatable", "shared buffer", bands_by(into_one_buffer)),
    ("scores", "one float", scoring(lambda a, b, mask: (a * b)[:, mask].mean(axis=1))),
    ("scores", "identical bands scored inf", scoring(lambda *given: -np.log(distance(*given)))),
    ("scores", r"IndexError.*\(test_broken.py, line", like(Ncc, score=lambda _, a, b, mask: a[1].mean())),
    ("peak", "negate", scoring(distance)),
    ("mean-not-sum", "divide", scoring(lambda a, b, mask: float((a * b)[:, mask].sum()))),
    ("masks", "`score` changed", scoring(lambda a, b, mask: float((a * b).mean()))),
    ("masks", "erode", scoring(lambda a, b, mask: distance(*np.gradient([a, b], axis=3), mask))),
    ("masks", "in `fit` too", like(Ncc, fit=lambda _, bands, mask: lambda b: b.clip(max=bands.max() / 4))),
    ("flat-input", "floor", scoring(lambda a, b, mask: (a * b)[:, mask].mean() / b[:, mask].std())),
    ("flat-input", "pass for a match", like(Ncc, score=lambda _, *given: math.exp(-distance(*given)))),
    ("fit", "returned a ndarray", like(Ncc, fit=lambda _, bands, mask: bands)),
    ("fit", "as bool", like(Ncc, fit=lambda _, bands, mask: lambda b: b > 0)),
    ("chance", "`chance` is 0.4", like(Ncc, chance=lambda *_: 0.4)),
    ("features", "keep the height", with_features(lambda values, mask: values[:, mask])),
    ("features", "not zero outside", with_features(lambda values, mask: values + ~mask)),
    ("features", "mean square of 4", with_features(lambda values, mask: 2 * values)),
    ("features", "does not follow", like(Ncc, score=lambda _, *given: -NCC.score(*given))),
    ("terms", "same score", with_terms(lambda score, slope, bend: (score + 0.1, slope, bend))),
    ("terms", "shape", with_terms(lambda score, slope, bend: (score, slope[0], bend))),
    ("terms", "not zero outside", with_terms(lambda score, slope, bend: (score, slope, bend + 1e-6))),
    ("terms", "negative", with_terms(lambda score, slope, bend: (score, slope, -bend))),
    ("terms", "finite differences", with_terms(lambda score, slope, bend: (score, slope / 2, bend / 2))),
    ("terms", "scale the curvature", with_terms(lambda score, slope, bend: (score, slope, bend / 4))),
    ("terms", "scale the curvature", with_terms(lambda score, slope, bend: (score, slope, bend * 100))),
    ("registers", "missed by", scoring(lambda a, b, mask: -distance(a, np.roll(b, 2, axis=2), mask))),
    ("unchanged-inputs", "changed", scoring(lambda a, b, mask: np.subtract(a, b, out=a).mean())),
    ("repeatable", "two answers", scoring(lambda *given: distance(*given) + 1e-9 * next(CALLS))),
    ("frozen", "not an attrs class", Plain()),
    ("frozen", "can be changed", Mutable()),
    ("pickles", "no lambda", Holding(lambda: 0)),
    ("pickles", "not equal", Holding(object())),
    ("spec-options", "expected a whole number", Mistyped()),
    ("spec-options", "comes back", Holding(np.arange(3))),
    ("parameters", "distinct names", like(Rigid, parameters=("angle", "angle"))),
    ("parameters", "'angle' does not move", mapping(lambda angle, **rest: compose(**rest))),
    ("identity", "3x3", mapping(lambda **values: compose(**values)[:2])),
    ("identity", "start with", mapping(lambda zoom: compose(scale=zoom), parameters=("zoom",))),
    ("conventions", "degrees", mapping(lambda angle, **rest: compose(angle=math.degrees(angle), **rest))),
    ("conventions", "applied last", mapping(shifted_first)),
    ("round-trip", "no jumps", sliding(lambda a: a if abs(a) < 1 else 9 * round(a))),
    ("values", "leaves out", like(Rigid, values=lambda *_: {"angle": 0.0})),
    ("values", "undo", like(Rigid, values=lambda _, matrix: Rigid().values(np.linalg.inv(matrix)))),
    (
        "registers",
        "missed by",
        sliding(lambda a: a if abs(a) < 0.1 else 20 + 9 * math.sin(1e9 * a)),
    ),
    ("repeatable", "two answers", mapping(lambda **values: compose(**values) * (1 + next(CALLS)))),
    ("declarations", "'angle' is declared", like(Rigid, declare=lambda _: {"angle": Parameter("shift", 0)})),
    ("declarations", "give a `Parameter`", like(Rigid, declare=lambda _: {"angle": "angle"})),
    ("any-pose", "returned a float", finding(lambda *_: 3.0)),
    ("any-pose", "findings hold", finding(lambda *_: Findings(significance=math.nan))),
    ("chance", "unrelated images reach", finding(lambda *_: Findings(significance=9))),
    ("masks", "outside the masks", finding(lambda a, *_: Findings(correlation=float(a.pixels.mean())))),
    ("registers", "Never", finding(lambda *_: Findings(objections=[Objection("Never.")]))),
    ("bending", "returned a dict", like(Rigid, bending=lambda _: {})),
    ("bending", "stiffness is 0", bent(stiffness=0)),
    ("bending", "ignored", bent(lambda p: {"k": p**3}, spacing=16)),
    ("motions", "a dict", bent(lambda p: p**3)),
    ("motions", "'k' has shape", bent(lambda p: {"k": p[:, 0] ** 3})),
    ("motions", "not finite", bent(lambda p: {"k": p / np.hypot(*p.T)[:, None]})),
    ("motions", "other points", bent(lambda p: {"k": p**3 / (1 + np.abs(p).max())})),
    ("motions", "'k' is planar", bent(lambda p: {"k": 2 * p + 1})),
    ("motions", "'b' is planar, or a sum", bent(lambda p: {"a": p**3, "b": p**3 - p})),
    ("finds-a-bend", "missed by", bent(lambda p: {"k": np.sin(40 * p)})),
    ("finds-a-bend", "missed by", bent(stiffness=1e12)),
    ("unchanged-inputs", "changed", bent(lambda p: {"k": np.square(p, out=p)})),
    ("admit", "raise BudgetError", like(GaussNewton, admit=lambda _, model: False)),
    ("admit", "ValueError", like(GaussNewton, admit=lambda _, model: int("many"))),
    ("candidates", "generator", optimizing(lambda *given: (each for each in CLIMB.optimize(*given)))),
    ("candidates", "where the core gives", optimizing(own_score)),
    ("registers", "1.5 samples from", optimizing(lambda problem, _: [problem.candidate(Planar())])),
    ("keeps-a-good-start", "nothing near", optimizing(lambda problem, _: [problem.candidate(Planar())])),
    ("limits", "past the limit", optimizing(lambda *_: [Candidate(Planar(compose(angle=3)), 1.0, Rigid())])),
    ("masks", "first fill", optimizing(by_brightness)),
    ("flat-input", "NaN", optimizing(normalized)),
    ("unchanged-inputs", "changed", optimizing(lambda problem, starts: problem.moving.pixels.fill(0))),
    ("repeatable", "two answers", optimizing(lambda p, _: [Candidate(Planar(), next(CALLS), Rigid())])),
]


def check_called(name, plugin):
    (check,) = (check for check in testing.checks_for(plugin) if check.name == name)
    return check


@pytest.mark.parametrize(("name", "message", "plugin"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_mistake_is_named(name, message, plugin):
    with pytest.raises(testing.ConformanceError, match=message):
        check_called(name, plugin)()


def test_every_rule_is_proved():
    proved = {check_called(name, plugin)._rule for name, _, plugin in BROKEN}
    assert [rule for suite in SUITES.values() for rule in suite.rules if rule not in proved] == []
    assert {check.name for check in testing.checks_for("ncc")} <= {
        case[0] + suffix for case in BROKEN for suffix in ("", "-3d")
    }


def test_a_fast_path_is_checked_only_where_it_exists():
    assert "turn" in [check.name for check in testing.checks_for("curvelet")]
    assert "turn" not in [check.name for check in testing.checks_for({"name": "curvelet", "bands": "wedges"})]


@pytest.mark.parametrize(
    ("plugin", "dimensions"),
    [
        ("dtcwt", {2, 3}),
        ("affine", {2, 3}),
        ("homography", {2}),
        ({"name": "curvelet", "bands": "wedges"}, {2}),
        (scoring(distance), {2}),
    ],
)
def test_a_plugin_is_checked_in_each_dimension_that_it_claims(plugin, dimensions):
    assert {check.ndim for check in testing.checks_for(plugin) if "registers" in check.name} == dimensions


def test_all_faults_are_listed_at_once():
    testing.assert_conforms("rigid")
    with pytest.raises(AssertionError, match=r"Broken: \[peak\].*\[registers\]"):
        testing.assert_conforms(scoring(distance))


@pytest.mark.parametrize(
    ("plugin", "message"),
    [("nc", "did you mean 'ncc'"), (Ncc, "not a class"), (object(), r"no plugin.* score \(measure\)")],
)
def test_what_is_no_plugin_is_refused(plugin, message):
    with pytest.raises(SpecError, match=message):
        testing.checks_for(plugin)
