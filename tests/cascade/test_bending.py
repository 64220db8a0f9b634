"""Curved models, from the call to the verdict."""

import json
import pickle

import attrs
import numpy as np
import pytest

import regkit
from regkit.geometry.matrices import lattice
from regkit.plugin import Bending, compose
from regkit.plugins.measures.joint_entropy import JointEntropy
from regkit.testing.check import Formed, Without
from regkit.testing.scenes import texture
from tests import bends
from tests.bends import pair

POINTS = lattice((128, 128), 30)
TERMLESS = Formed(Without(JointEntropy(), "terms"))


def names(result):
    return [stage.name for stage in result.stages]


@pytest.fixture(scope="module")
def wavy():
    case = pair(bends.waves, angle=70, sensor=np.cos)
    return case, regkit.register(case.reference, case.moving, model="bspline")


def test_bspline_follows_waves_across_sensors_with_no_start(wavy):
    case, result = wavy
    assert (result.ok, result.model) == (True, "bspline")
    assert case.error(result.transform) < min(0.2, result.error)
    assert result.transform.least_area > 0.5
    np.testing.assert_allclose(result.transform.inverse(result.transform(POINTS)), POINTS, atol=1e-6)


def test_a_curved_result_is_saved_sent_and_run_again(wavy, tmp_path):
    case, result = wavy
    result.save(tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_text())["record"]["matrix"] is None
    again = regkit.register(
        case.reference, case.moving, pipeline=result.spec, model=result.spec["run"]["model"]
    )
    for other in (
        regkit.load_transform(tmp_path / "t.json"),
        pickle.loads(pickle.dumps(result)).transform,
        again.transform,
    ):
        np.testing.assert_allclose(other(POINTS), result.transform(POINTS), atol=1e-6)


def test_a_curved_transform_can_be_a_start(wavy):
    case, first = wavy
    result = regkit.register(case.reference, case.moving, model="bspline", initial=first.transform)
    assert "search" not in names(result)
    assert case.error(result.transform) < 0.2


@pytest.mark.parametrize(
    ("model", "bend"),
    [("radial", bends.barrel), ("radial", lambda p: -bends.barrel(p - 0.1)), ("polynomial", bends.bow)],
)
def test_a_shaped_model_finds_its_own_bend(model, bend):
    case = pair(bend, angle=-25)
    result = regkit.register(case.reference, case.moving, model=model)
    assert result.ok
    assert case.error(result.transform) < 0.05


def test_a_misfit_alone_starts_no_wide_search():
    case = pair(lambda points: 1.5 * bends.waves(points))
    result = regkit.register(case.reference, case.moving, model="bspline")
    wide = {stage.name for stage in regkit.load_pipeline("auto").stages if stage.when == "doubt"}
    assert not wide & set(names(result))
    assert result.ok


def test_a_model_that_is_too_stiff_names_one_that_is_not():
    case = pair(lambda points: 0.6 * bends.waves(1.6 * points))
    result = regkit.register(case.reference, case.moving, model="radial")
    assert not result.ok
    assert result.confidence < 0.5
    assert 'model="bspline"' in result.reason
    assert regkit.register(case.reference, case.moving, model="bspline").ok


def test_a_b_spline_keeps_its_spacing_and_its_stiffness_is_a_factor():
    case = pair(bends.waves)

    def fit(**options):
        return regkit.register(*case[:2], model={"name": "bspline", **options}).transform

    assert fit().grid.x.spacing >= 8
    assert fit(spacing=20).grid.x.spacing == pytest.approx(20)
    assert case.error(fit(stiffness=1e4)) > 5 * case.error(fit())


def test_a_planar_pair_is_hardly_bent():
    case = pair(bends.flat, angle=10, sensor=np.cos)
    curved = regkit.register(case.reference, case.moving, model="bspline").transform
    assert np.abs(curved(POINTS) - curved.planar(POINTS)).max() < 0.2


@pytest.mark.parametrize("gap", ["masked", "blank", "noise"])
def test_where_there_is_no_evidence_it_stays_near_the_planar_map(gap):
    case, left = pair(bends.waves), np.indices((128, 128))[1] < 64
    fading = np.clip((64 - np.arange(128)) / 8, 0, 1) if gap != "masked" else 1
    noise = np.random.default_rng(1).normal(0, 0.05 * (gap == "noise"), (2, 128, 128))
    images = np.array([case.reference, case.moving]) * fading + noise
    mask = left if gap == "masked" else None
    curved = regkit.register(*images, model="bspline", reference_mask=mask).transform
    bend = np.hypot(*(curved.planar(curved.inverse(POINTS)) - POINTS).T)
    assert bend[POINTS[:, 0] < 56].max() > 2
    assert bend[POINTS[:, 0] > 110].max() < 1


def test_bending_does_not_make_unrelated_images_match():
    pipeline = regkit.Pipeline("orientation", "ncc", "gauss-newton", {"name": "bspline", "stiffness": 1e-3})
    result = pipeline.register(texture((128, 128), 1), texture((128, 128), 2))
    assert not result.ok
    assert 0 < result.transform.least_area < 0.5


def test_the_verdict_fails_a_fold():
    @attrs.frozen
    class Folding:
        def optimize(self, problem, starts):
            (start,) = regkit.spec.parts.build("optimizer", "gauss-newton").optimize(problem, starts)
            shifts = start.transform.shifts.copy()
            shifts[0, 2, 2] = 60
            return [attrs.evolve(start, transform=attrs.evolve(start.transform, shifts=shifts))]

    case = pair(bends.flat, shape=(46, 46))
    flat = regkit.Pipeline("intensity", "ncc", "gauss-newton", "affine")
    result = regkit.Cascade([flat, regkit.Pipeline("intensity", "ncc", Folding(), "polynomial")]).register(
        *case[:2]
    )
    assert not result.ok
    assert "folds" in result.reason


def test_limits_hold_for_the_planar_map_and_a_bend_does_not_get_round_them():
    case = pair(bends.flat, angle=5)
    for model in "bspline", "polynomial":
        pipeline = regkit.Pipeline("intensity", "ncc", "gauss-newton", model)
        result = pipeline.register(*case[:2], limits={"angle": 2})
        assert not result.ok
        assert abs(result.transform.planar.parameters["angle"]) <= 2 + 1e-6


@attrs.frozen
class Sag:
    """A third party's model."""

    parameters = ("shift_x", "shift_y")

    def matrix(self, values):
        return compose(**values)

    def bending(self):
        return Bending(motions=lambda points: {"sag": points[:, :1] ** 2 * [0, 1]})


@pytest.mark.parametrize(
    ("measure", "optimizer", "model"),
    [
        ("mi", "gauss-newton", {"name": "bspline", "spacing": 16}),
        ("ncc", "annealing", Sag()),
        (
            TERMLESS,
            {"name": "annealing", "iterations": 15},
            {"name": "bspline", "spacing": 16},
        ),
        (TERMLESS, "gauss-newton", Sag()),
    ],
)
def test_a_stage_may_have_a_curved_model(measure, optimizer, model):
    case = pair(lambda points: points[:, :1] ** 2 * [0, 3], shape=(46, 64))
    flat = regkit.Pipeline("intensity", "ncc", "gauss-newton", "affine")
    cascade = regkit.Cascade([flat, regkit.Pipeline("intensity", measure, optimizer, model)])
    assert case.error(cascade.register(*case[:2]).transform) < 0.3
    assert case.error(cascade.register(*case[:2], model="affine").transform) > 0.6


def test_curved_stages_are_borrowed_and_run_only_when_asked_for():
    case = pair(bends.bow, shape=(64, 64))
    pipeline = regkit.Pipeline("intensity", "ncc", "gauss-newton", "affine", name="own")
    assert names(pipeline.register(*case[:2], model="polynomial")) == ["own", "bend", "polish-bend"]
    assert "bend" not in names(regkit.register(*pair(bends.flat)[:2]))


def test_a_mirror_image_and_a_strip_are_bent():
    case = pair(lambda points: bends.waves(points) / 2, shape=(48, 400))
    result = regkit.register(case.reference, case.moving[:, ::-1], model="bspline", mirror=True)
    assert case.error(result.transform @ regkit.Planar([[-1, 0, 399], [0, 1, 0]])) < 0.2


@pytest.mark.parametrize(
    ("measure", "optimizer", "model", "words"),
    [
        ("ncc", "grid", "bspline", "gauss-newton"),
        (TERMLESS, "gauss-newton", "bspline", "no Gauss-Newton terms"),
    ],
)
def test_a_search_that_cannot_finish_is_refused(measure, optimizer, model, words):
    image = texture((560, 560))
    with pytest.raises(regkit.BudgetError, match=words):
        regkit.Pipeline("intensity", measure, optimizer, model, resolution=32).register(image, image)


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([{"model": "radial"}, {"model": "affine"}], "would undo"),
        ([{"model": ["affine", "radial"]}], "of its own"),
        ([{"model": "radial", "when": "doubt"}], "of its own"),
        ([{"model": "radial", "when": "curved"}], "asked for"),
    ],
)
def test_a_spec_that_misplaces_a_curved_model_is_refused(later, words):
    parts = {"decomposition": "intensity", "measure": "ncc", "optimizer": "gauss-newton"}
    with pytest.raises(regkit.SpecError, match=words):
        regkit.load_pipeline({"stage": [parts | stage for stage in [{"model": "affine"}, *later]]})


@pytest.mark.parametrize("model", ["bspline", "radial"])
@pytest.mark.parametrize(
    "options",
    [
        {"limits": {"angle": 0, "scale": (1, 1), "shift": 0}},
        {"reference_mask": np.abs(np.hypot(*(np.indices((96, 96)) - 48)) - 36) < 3},
    ],
    ids=["all fixed", "thin ring"],
)
def test_the_answer_is_curved_even_with_no_room_to_move(model, options):
    image = texture((96, 96))
    curved = regkit.register(image, image, model=model, **options).transform
    assert curved.least_area == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(curved([[48, 12]]), [[48, 12]], atol=0.1)
