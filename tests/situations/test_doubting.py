"""Pairs with no answer, or more than one, for which the only right result says so."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit.geometry.matrices import translation
from tests.scenes import error, pair, photograph, spots, texture


@pytest.mark.parametrize("model", [None, "translation"])
def test_a_bar_leaves_one_direction_free(model):
    reference, moving = np.zeros((2, 160, 160), np.float32)
    reference[80:92], moving[60:72] = 1, 1
    result = regkit.register(reference, moving, model=model)
    assert result.transform([[80, 66]])[0, 1] == pytest.approx(86, abs=0.1)
    assert result.transform.matrix[1, 2] == pytest.approx(20, abs=0.5)
    assert result.status == "ambiguous"
    assert "along x" in result.reason


def test_a_limit_that_fixes_the_free_direction_settles_it():
    reference, moving = np.zeros((2, 160, 160), np.float32)
    reference[80:92], moving[60:72] = 1, 1
    result = regkit.register(reference, moving, model="translation", limits={"shift_x": 0})
    assert "along x" not in result.reason
    assert error(result, translation(0, 20)) < 0.1


def test_a_disc_leaves_the_angle_free():
    result = regkit.register(
        spots((128, 128), [(64, 64)], 12), spots((128, 128), [(58, 66)], 12), model="rigid"
    )
    assert result.status == "ambiguous"


def periodic(x, y):
    rows, columns = np.indices((192, 192))
    return ndimage.gaussian_filter(np.float32(((rows + y) % 24 < 4) | ((columns + x) % 24 < 4)), 0.8)


@pytest.mark.parametrize("model", [None, "translation"])
def test_a_periodic_grid_is_ambiguous(model):
    result = regkit.register(periodic(0, 0), periodic(5, 3), model=model)
    assert result.status == "ambiguous"
    assert result.rivals[0].strength > 0.8


def test_limits_that_leave_one_period_settle_a_grid():
    result = regkit.register(periodic(0, 0), periodic(5, 3), model="translation", limits={"shift": 10})
    assert error(result, translation(5, 3)) < 0.05
    assert result.ok, result.reason


def test_four_equal_markers_are_ambiguous():
    corners = np.array([[40.0, 40], [160, 40], [40, 160], [160, 160]])
    result = regkit.register(spots((200, 200), corners, 5), spots((200, 200), corners + np.array([4, -3]), 5))
    assert result.status == "ambiguous"
    assert sum(rival.strength > 0.9 for rival in result.rivals) >= 2
    assert error(result, translation(-4, 3)) < 0.1  # of equal answers, the nearest to the start


def test_unrelated_textures_fail():
    result = regkit.register(texture((160, 160), 1), texture((160, 160), 2))
    assert (result.status, result.error) == ("failed", np.inf)
    assert result.confidence < 0.5


@pytest.mark.parametrize(
    ("moving", "cause"),
    [
        (np.full((64, 64), 7), "one value"),
        (texture((4, 4)), "too small"),
        (np.full((64, 64), np.nan), "no valid"),
    ],
)
def test_an_image_with_nothing_to_align_is_a_result(moving, cause):
    result = regkit.register(photograph(), moving)
    assert not result.ok
    assert cause in result.reason
    assert np.array_equal(result.transform.matrix, np.eye(3))


def test_a_mirror_image_is_not_trusted_unasked():
    result = regkit.register(photograph(160), np.fliplr(photograph(160)), model="similarity")
    assert not result.ok
    assert "mirror=True" in result.reason


def test_rigid_keeps_the_scale_at_exactly_one():
    moving, truth = pair(photograph(), angle=30, shift_x=5)
    result = regkit.register(photograph(), moving, model="rigid")
    assert np.linalg.det(result.transform.matrix) == pytest.approx(1, abs=1e-12)
    assert error(result, truth) < 0.05


@pytest.mark.parametrize("angle", [11, 40])
def test_a_limit_that_excludes_the_truth_holds_and_is_not_trusted(angle):
    moving, _ = pair(photograph(), angle=angle)
    result = regkit.register(photograph(), moving, model="rigid", limits={"angle": 10})
    assert abs(result.transform.parameters["angle"]) <= 10 + 1e-9
    assert not result.ok
    assert "limit" in result.reason


def test_limits_that_leave_no_overlap_give_a_result():
    result = regkit.register(photograph(96), photograph(96), limits={"shift": (500, 600)})
    assert "overlap" in result.reason
    assert not result.ok


def test_a_limit_that_the_model_cannot_meet_is_refused():
    with pytest.raises(regkit.RegkitError, match=r"limits\.scale"):
        regkit.register(photograph(), photograph(), model="rigid", limits={"scale": (2, 3)})


@pytest.mark.parametrize(
    ("model", "terms", "remedy"),
    [
        ("translation", {"angle": 3}, "rigid"),
        ("rigid", {"scale": 1.06}, "similarity"),
        ("similarity", {"scale_x": 1.1}, "affine"),
        ("affine", {"tilt_x": 9e-4}, "homography"),
    ],
)
def test_a_model_that_is_too_stiff_names_the_one_to_try(model, terms, remedy):
    moving, _ = pair(texture((256, 256)), **terms)
    result = regkit.register(texture((256, 256)), moving, model=model)
    assert not result.ok
    assert f'model="{remedy}"' in result.reason


def test_the_tolerance_can_be_set():
    moving, truth = pair(texture((256, 256)), scale_x=1.02)
    loose, tight = (
        regkit.register(texture((256, 256)), moving, model="similarity", tolerance=t) for t in (None, 0.3)
    )
    assert (loose.ok, tight.ok) == (True, False)
    assert error(loose, truth) < loose.error < 3 * error(loose, truth)


def test_any_pipeline_gets_the_verdict():
    local = regkit.Pipeline("intensity", "ncc", "gauss-newton", "similarity")
    near, far = (local.register(photograph(), pair(photograph(), angle=angle)[0]) for angle in (3, 90))
    assert (near.ok, far.ok) == (True, False)
