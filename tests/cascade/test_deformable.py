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


def test_smooth_noise_is_bent_to_a_close_match_that_still_counts_as_chance():
    random = np.random.default_rng(0)
    images = (ndimage.gaussian_filter(random.normal(size=(300, 300)), 3) for _ in range(2))
    model = {"name": "deformable", "stiffness": 1e-4}
    result = regkit.register(*images, model=model, initial=np.eye(3), tolerance=100)
    assert "chance" in result.reason
    assert not result.ok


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
    assert (result.error > 2) == torn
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


def test_rough_landmarks_in_a_faint_volume_are_still_refined():
    case, random = volumes.bent_scans(), np.random.default_rng(0)
    noisy = [each.replace(voxels=random.normal(each.voxels, 0.4 * each.voxels.std())) for each in case[:2]]
    marks = case.points[::150], random.normal(case.places[::150], 1.5)
    assert case.error(regkit.register(*noisy, model="deformable", initial=marks).transform) < 1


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
    assert result.error < 0.15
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
        result = regkit.register(image, image, pipeline="sway", model=model)
        return [stage.name for stage in result.stages[2:]]

    assert curved_stages("deformable") == ["sway"]
    for model in {"name": "deformable", "stiffness": 30}, "bspline":
        assert curved_stages(model)[:2] == ["bend", "polish-bend"]
    with pytest.raises(regkit.SpecError, match='only a "curved" stage'):
        regkit.Pipeline("intensity", "ncc", "gauss-newton", "rigid", stiffness=2)


def test_a_bend_s_error_is_not_that_of_tiles_that_match_nothing():
    case = pair(bends.bow, shape=(160, 160))
    moving = case.moving.copy()
    moving[:, :45] = texture((160, 45), 5)
    assert regkit.register(case.reference, moving, model="polynomial").error < 0.15


@pytest.mark.parametrize("model", ["deformable", "bspline", "polynomial"])
def test_a_ripple_that_is_too_fine_to_follow_counts_as_error(model):
    case = pair(lambda points: 0.8 * np.sin(60 * points[:, ::-1]), shape=(192, 192))
    result = regkit.register(*case[:2], model=model, tolerance=0.4)
    assert not result.ok
    assert 0.6 < case.error(result.transform) < 1.2 * result.error


def test_a_ripple_in_a_volume_counts_too():
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 1.5)
    places = np.indices(scene.shape, float)
    rippled = ndimage.map_coordinates(scene, places + 0.6 * np.sin(0.7 * places[[1, 2, 0]]), mode="nearest")
    model = {"name": "deformable", "stiffness": 100}
    assert regkit.register(regkit.Volume(scene), regkit.Volume(rippled), model=model).error > 0.55


def test_a_quick_wave_is_followed():
    case = pair(lambda points: 2.5 * np.sin(20 * points[:, ::-1]), shape=(192, 192))
    result = regkit.register(*case[:2], model="deformable")
    assert result.ok
    assert case.error(result.transform) < 0.3


@pytest.mark.parametrize("model", ["deformable", "bspline"])
def test_parts_that_the_linear_answer_could_not_join_cast_no_doubt_on_a_bend_that_does(model):
    case = pair(lambda points: (1 + np.tanh(12 * points[:, :1] - 1)) * [0, 5.5], shape=(160, 160))
    assert not regkit.register(*case[:2], model="homography", tolerance=50).ok
    result = regkit.register(*case[:2], model=model)
    assert result.ok
    assert case.error(result.transform) < 0.3


def test_a_bend_between_a_still_layer_and_a_moving_one_is_not_trusted():
    scene, pattern, places = texture((260, 260), 6), texture((200, 200), 56), np.indices((200, 200), float)
    moved = ndimage.map_coordinates(scene, places + [[[33]], [[28.5]]] + 1.5 * np.sin(places[::-1] / 30))
    pattern *= scene.std() / pattern.std()
    assert not regkit.register(scene[30:230, 30:230] + pattern, moved + pattern, model="deformable").ok


def test_cuts_that_share_only_their_holes_and_clumps_are_bent_by_those():
    """Each has its own fine texture, so the finest level has nothing to add."""
    random, places = np.random.default_rng(0), np.indices((320, 320), float)
    clumps = ndimage.gaussian_filter(random.normal(size=(320, 320)), 7) > 0
    moves = 4 * np.sin(places[::-1] / 45)
    images = (
        ndimage.gaussian_filter(random.normal(size=(320, 320)), 0.8) * (0.4 + where)
        for where in (clumps, ndimage.map_coordinates(clumps, places + moves, order=0, mode="nearest"))
    )
    result = regkit.register(*images, model="deformable", initial=np.eye(3))
    found = np.moveaxis(result.transform.map_pixels((320, 320)), -1, 0)[::-1]
    assert np.hypot(*(found - places - moves)).mean() < 1.5
    assert any("no-shared-detail" in stage.paths for stage in result.stages)


@pytest.mark.parametrize("reach", [0, 0.125])
def test_a_part_of_a_volume_that_was_left_behind_is_fetched_or_told(reach):
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 64, 64)), 1.5)
    z, y, x = np.indices((64, 64, 64))
    moving = ndimage.map_coordinates(scene, [z + 7 + 7 * np.tanh((x - 42) / 4), y, x])
    inside = lattice((25, 41, 7), 4) + np.array([54, 12, 8])
    model = {"name": "deformable", "reach": reach}
    result = regkit.register(regkit.Volume(scene[:64]), regkit.Volume(moving), model=model)
    error = np.linalg.norm(result.transform(inside) - inside - (0, 0, 14), axis=1).mean()
    assert (error < 0.5, result.ok) == (bool(reach), bool(reach))


def test_a_part_that_slides_beside_one_that_stands_still_is_trusted():
    scene, (y, x) = texture((230, 200)), np.indices((192, 192))
    moving = ndimage.map_coordinates(scene, [y + 6 + 6 * np.tanh((x - 115) / 3), x])
    images = np.random.default_rng(0).normal([scene[:192, :192], moving], scene.std() / 50)
    assert "Two parts" in regkit.register(*images).reason
    result = regkit.register(*images, model="deformable")
    assert result.ok
    np.testing.assert_allclose(result.transform([[50, 90], [160, 90]]), [[50, 90], [160, 102]], atol=0.2)


@pytest.mark.parametrize(("shape", "bend"), [((160, 160), 4), ((56, 56, 56), 1.5)])
def test_a_nearly_symmetric_body_is_not_bent_on_to_its_mirror_image(shape, bend):
    places, random = np.indices(shape, float), np.random.default_rng(0)
    paired, single = (ndimage.gaussian_filter(random.normal(size=shape), 2) for _ in range(2))
    tissue = paired + paired[..., ::-1] + 0.6 * single
    inside = np.linalg.norm(places - (shape[0] - 1) / 2, axis=0) < 0.42 * shape[0]
    body = (4 + tissue / tissue.std()) * inside
    flipped = ndimage.map_coordinates(body, places + bend * np.sin(np.roll(places, 1, 0) * 7 / shape[0]))[
        ..., ::-1
    ]
    images = [regkit.Volume(each) if len(shape) == 3 else each for each in (body, flipped)]
    assert "mirror image" in regkit.register(*images, model="deformable").reason
    allowed = regkit.register(*images, model="deformable", mirror=True)
    assert allowed.ok
    assert np.linalg.det(allowed.transform.planar.matrix) < 0


@pytest.mark.parametrize("turn", [np.rot90, np.fliplr, lambda piece: piece[::-1, ::-1]])
def test_a_piece_that_came_loose_and_turned_counts_as_error(turn):
    scene = texture((192, 192)) - ndimage.gaussian_filter(texture((192, 192)), 3)
    moving, places = scene.copy(), np.indices(scene.shape)
    moving[40:120, 70:150] = turn(scene[40:120, 70:150])
    piece = places[:, 40:120, 70:150]
    truth = np.hypot(*(piece - [turn(each) for each in piece]))
    result = regkit.register(scene, moving, model="deformable")
    assert not result.ok
    assert np.median(result.error_map()[40:120, 70:150] / (truth + 1e-9)) == pytest.approx(1, abs=0.1)


def test_blurred_images_are_not_bent_to_match_their_noise():
    random = np.random.default_rng(1)
    scene, *noises = (ndimage.gaussian_filter(random.normal(size=(192, 192)), s) for s in (4, 2, 2))
    images = (scene / scene.std() + noise / noise.std() / 4 for noise in noises)
    found, points = regkit.register(*images, model="deformable").transform, lattice((192, 192), 30)
    assert np.linalg.norm(found(points) - points, axis=1).mean() < 0.6


def test_a_bend_of_a_noisy_frame_is_not_taken_for_a_scene_behind_a_pattern():
    scene, places = texture((256, 256), 2), np.indices((256, 256), float)
    moving = ndimage.map_coordinates(scene, places + 4 * np.sin(places[::-1] / 35), mode="reflect")
    images = np.random.default_rng(0).normal([scene, moving], 0.4 * scene.std())
    assert "stands still" in regkit.register(*images).reason
    assert regkit.register(*images, model="deformable").ok
