"""The dense model, from the call to the verdict."""

import pickle

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit.engine import runner, slides
from regkit.files.saved import save_transform
from regkit.geometry.matrices import lattice
from regkit.synthetic import two_contrast_pair
from regkit.testing.scenes import texture
from tests import bends, volumes
from tests.bends import pair

POINTS = lattice((128, 128), 30)


def roughness(transform):
    return np.abs(np.diff(transform.inverse.map_pixels((128, 128)), 2, axis=1)).mean()


@pytest.fixture(scope="module")
def wavy():
    case = pair(bends.waves, angle=70, sensor=np.cos)
    return case, regkit.register(case.reference, case.moving, model="deformable")


def test_it_follows_waves_across_sensors_with_no_start(wavy):
    case, result = wavy
    assert (result.ok, result.model) == (True, "deformable")
    assert case.error(result.transform) < min(0.2, result.error)
    np.testing.assert_allclose(result.transform.inverse(result.transform(POINTS)), POINTS, atol=1e-6)


def test_it_is_saved_small_and_exactly(wavy, tmp_path):
    transform = wavy[1].transform
    save_transform(tmp_path / "t.json", transform)
    assert (tmp_path / "t.json").stat().st_size < 2000 + 3 * transform.shifts.size
    for other in regkit.load_transform(tmp_path / "t.json"), pickle.loads(pickle.dumps(transform)):
        np.testing.assert_array_equal(other.shifts, transform.shifts)
        np.testing.assert_allclose(other(POINTS), transform(POINTS), atol=1e-9)


def test_damaged_shifts_are_refused(wavy, tmp_path):
    save_transform(path := tmp_path / "t.json", wavy[1].transform)
    before, after = path.read_text().split('"packed": "')
    path.write_text(f'{before}"packed": "{after[:40]}{after[80:]}')
    with pytest.raises(regkit.InputError, match="damaged"):
        regkit.load_transform(path)


def test_the_stiffness_suits_the_pair():
    flat, rippled = pair(bends.flat, sensor=np.cos), pair(lambda points: 0.3 * bends.waves(3 * points))
    stiff, loose = (regkit.register(*case[:2], model="deformable").transform for case in (flat, rippled))
    assert flat.error(stiff) < 0.05
    assert rippled.error(loose) < 0.25
    assert roughness(stiff) < roughness(loose) / 30


def test_a_given_stiffness_is_used_and_its_misfit_is_told():
    case = pair(lambda points: 0.3 * bends.waves(3 * points))
    stiff = regkit.register(*case[:2], model={"name": "deformable", "stiffness": 1e5})
    assert 0.5 < case.error(stiff.transform) < 1.5 * stiff.error


@pytest.mark.parametrize("stiffness", [None, 1e-4])
def test_unrelated_images_are_neither_trusted_nor_folded(stiffness):
    model = {"name": "deformable", "stiffness": stiffness}
    pipeline = regkit.Pipeline("orientation", "ncc", "gauss-newton", model)
    result = pipeline.register(texture((128, 128), 1), texture((128, 128), 2))
    assert not result.ok
    assert result.transform.least_area > 0


def test_annealing_refuses_it():
    with pytest.raises(regkit.BudgetError, match="gauss-newton"):
        regkit.Pipeline("intensity", "ncc", "annealing", "deformable").register(*pair(bends.flat)[:2])


@pytest.mark.parametrize("measure", ["ncc", "conditional-entropy"])
def test_a_volume_on_an_oblique_grid_is_bent(measure):
    case = volumes.bent_scans()
    result = regkit.Pipeline("intensity", measure, "gauss-newton", "deformable").register(*case[:2])
    assert result.ok
    assert case.error(result.transform.planar) > 0.7
    assert case.error(result.transform) < 0.3
    assert result.transform.least_area > 0.5
    back = result.transform.inverse(result.transform(case.points))
    np.testing.assert_allclose(back, case.points, atol=1e-6)


def test_a_part_that_slid_far_is_found_by_the_local_search():
    scene = texture((200, 160)) - ndimage.gaussian_filter(texture((200, 160)), 3)
    moving = np.hstack([scene[14:174, :100], scene[28:188, 100:]])
    inside = lattice((100, 20), 6) + np.array([130, 30])
    errors = {}
    for reach in 0, 0.125:
        model = {"name": "deformable", "reach": reach}
        found = regkit.register(scene[20:180], moving, model=model).transform
        errors[reach] = np.linalg.norm(found(inside) - inside - (0, 8), axis=1).mean()
    assert errors[0.125] < 0.5
    assert errors[0] > 5


@pytest.mark.parametrize("torn", [True, False])
def test_a_part_that_tore_out_of_reach_counts_as_error_and_one_that_changed_does_not(torn):
    scene, other = (
        each - ndimage.gaussian_filter(each, 3) for each in (texture((260, 200), s) for s in (0, 1))
    )
    moving = np.hstack([scene[7:207, :140], (scene if torn else other)[52:252, 140:]])
    result = regkit.register(scene[:200], moving, model={"name": "deformable", "reach": 0})
    errors = result.error_map()
    assert result.ok != torn
    assert ("torn or slid" in result.reason) == torn
    assert np.median(errors[70:190, 160:190]) == pytest.approx(45 * torn, abs=5)
    assert np.median(errors[20:190, 10:120]) < 0.5


def test_a_part_that_was_left_behind_is_fetched_by_a_second_fit():
    scene, (y, x) = (
        texture((260, 200)) - ndimage.gaussian_filter(texture((260, 200)), 3),
        np.indices((200, 200)),
    )
    moving = ndimage.map_coordinates(scene, [y + 27 + 20 * np.tanh((x - 135) / 14), x])
    inside = lattice((100, 20), 6) + np.array([175, 30])
    found = regkit.register(scene[:200], moving, model="deformable").transform
    assert np.linalg.norm(found(inside) - inside - (0, 47), axis=1).mean() < 0.5


def test_landmarks_lead_it_where_the_images_cannot():
    """Cells in a lattice match as well one row off, and the middle has moved by a row."""
    y, x = np.indices((160, 160), float)
    lift = 10 * np.exp(-((x - 80) ** 2 + (y - 80) ** 2) / (2 * 30**2))
    reference, moving = (np.cos(0.63 * x) * np.cos(0.63 * rows) for rows in (y, y + lift))
    marks, checked = lattice((129, 129), 5) + 16, lattice((41, 41), 5) + 60

    def truth(points):
        return points + np.outer(lift[*points.T[::-1].astype(int)], (0, 1))

    clicks = truth(marks) + np.random.default_rng(0).normal(0, 0.7, marks.shape)
    options = {"model": "deformable", "limits": {"shift": 2, "angle": 1, "scale": (0.98, 1.02)}}
    guided = regkit.register(reference, moving, initial=(marks, clicks), **options).transform
    assert np.linalg.norm(guided(checked) - truth(checked), axis=1).mean() < 0.3


def test_landmarks_hold_it_where_there_is_nothing_to_see():
    case = pair(bends.flat)
    fading = np.clip((70 - np.arange(128)) / 8, 0, 1)
    marks = lattice((97, 97), 4) + 16
    clicks = marks + np.outer(marks[:, 0] > 100, (0, 1)) * (6 - abs(marks[:, 1:] - 64) / 4)
    images = case.reference * fading, case.moving * fading
    found = regkit.register(*images, model="deformable", initial=(marks, clicks)).transform
    assert np.linalg.norm(found(marks) - clicks, axis=1).max() < 1.5


def test_what_is_masked_does_not_pull():
    case, (y, x) = pair(bends.flat), np.indices((128, 128))
    away = np.hypot(x - 65, y - 65)
    reference = ndimage.map_coordinates(case.reference, [y, x + 3 * np.exp(-((away / 18) ** 2))])
    mask = away > 36
    near = np.flatnonzero((np.abs(case.places - 65) < 12).all(1))
    inner = case._replace(points=case.points[near], places=case.places[near])
    masked, plain = (
        regkit.register(reference, case.moving, model="deformable", reference_mask=each).transform
        for each in (mask, None)
    )
    assert inner.error(masked) < 0.3 < 1 < inner.error(plain)


def test_the_error_is_mapped_and_is_greatest_where_the_images_say_least():
    case = pair(bends.waves)
    moving = case.moving.copy()
    moving[30:70, 70:110] = texture((40, 40), 5)
    result = regkit.register(case.reference, moving, model="deformable", tolerance=5)
    errors = result.error_map()
    assert errors.shape == (128, 128)
    assert np.nanmean(errors) == pytest.approx(result.error, rel=0.35)
    assert errors[40:60, 80:100].mean() > 3 * errors[80:110, 20:50].mean()
    with pytest.raises(regkit.InputError, match="deformable"):
        regkit.register(*pair(bends.flat)[:2]).error_map()


def test_a_large_image_is_refined_in_windows(monkeypatch):
    case = pair(lambda points: bends.waves(points) + 0.15 * bends.waves(3 * points), shape=(300, 340))
    monkeypatch.setitem(runner._MOST_BENT, 2, 80**2)
    monkeypatch.setattr(slides, "_SIDE", 120)
    result = regkit.register(case.reference, case.moving, model="deformable")
    assert any("windows" in stage.paths for stage in result.stages)
    assert case.error(result.transform) < 0.05
    assert result.transform.least_area > 0.5
    monkeypatch.setattr(slides, "_MOST", 80**2)
    assert case.error(regkit.register(case.reference, case.moving, model="deformable").transform) > 0.15


def test_the_report_colours_the_error(wavy, tmp_path):
    case = volumes.bent_scans()
    for number, result in enumerate([wavy[1], regkit.register(*case[:2], model="deformable")]):
        result.report(path := tmp_path / f"{number}.html")
        assert f"{3 * result.error:.2g} {result.unit} or more in full orange" in path.read_text("utf-8")
        red, _, blue = np.moveaxis(result.figure("error").axes[0].images[0].get_array().astype(int), 2, 0)
        assert (red - blue).max() > 60


def test_a_stage_for_slight_bends_serves_only_a_model_that_leaves_its_stiffness_open():
    image = two_contrast_pair(96).reference

    def curved_stages(model):
        result = regkit.register(image, image, pipeline="motion", model=model)
        return [stage.name for stage in result.stages[2:]]

    assert curved_stages("deformable") == ["sway"]
    for model in {"name": "deformable", "stiffness": 30}, "bspline":
        assert curved_stages(model)[:2] == ["bend", "polish-bend"]
    with pytest.raises(regkit.SpecError, match='only a "curved" stage'):
        regkit.Pipeline("intensity", "ncc", "gauss-newton", "rigid", stiffness=2)


def test_a_b_spline_s_error_is_not_that_of_tiles_that_match_nothing():
    case = pair(bends.waves, shape=(160, 160))
    moving = case.moving.copy()
    moving[:, :45] = texture((160, 45), 5)
    assert regkit.register(case.reference, moving, model="bspline").error < 0.1
