"""What is fixed to the camera is not the scene, and a scene that stands still is no pattern."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from tests.cameras import CAMERAS, SHAPE, noisy, through, view
from tests.scenes import error, pose, spots, texture

DRIFT = {"shift_x": 13.4, "shift_y": -8.7, "angle": 1.5}


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_scene_is_aligned_and_not_the_pattern(camera):
    result = regkit.register(*through(camera, view("astronaut"), view("astronaut", **DRIFT)))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, **DRIFT)) < 1


@pytest.mark.parametrize("camera", ["column gains", "hot pixels", "caption"])
def test_a_drift_of_a_few_pixels_is_not_held_back_by_the_pattern(camera):
    result = regkit.register(*through(camera, view("coins"), view("coins", shift_x=2.9, shift_y=2.3)))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, shift_x=2.9, shift_y=2.3)) < 0.7


@pytest.mark.parametrize("camera", CAMERAS)
def test_frames_that_share_only_the_pattern_are_not_trusted(camera):
    result = regkit.register(*through(camera, view("coins"), view("chelsea")), model="translation")
    assert not result.ok
    assert "fixed to the camera" in result.reason


def test_a_symmetry_of_the_field_stop_is_no_answer():
    assert not regkit.register(*through("field stop", view("coffee"), view("chelsea")), model="rigid").ok


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_scene_that_stands_still_behind_the_pattern_is_trusted(camera):
    result = regkit.register(*through(camera, view("coffee"), 1.1 * view("coffee")))
    assert result.ok, result.reason
    assert error(result, np.eye(3)) < 0.1


def test_the_lamps_shading_on_empty_tiles_is_not_a_match():
    lamp = 1 + spots(SHAPE, [(100, 110)], 90)
    first, second = (
        lamp - 0.5 * spots(SHAPE, at, 2) for at in ([(40, 50), (200, 90)], [(120, 150), (70, 30)])
    )
    assert not regkit.register(*noisy([first, second], 0.03), model="translation").ok


@pytest.mark.parametrize("camera", ["hot pixels", "column gains"])
def test_a_few_stars_drift_behind_a_sensors_pattern(camera):
    places = np.random.default_rng(0).uniform(0, 1, (14, 2)) * SHAPE[::-1]
    result = regkit.register(*through(camera, *(3 * spots(SHAPE, places - [x, 0], 1.5) for x in (0, 12))))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, shift_x=12)) < 0.5


def with_things(scene, corners, shape):
    scene, fur = scene.copy(), view("gravel")
    for index, (x, y) in enumerate(corners):
        scene[y : y + shape[0], x : x + shape[1]] = fur[: shape[0], 30 * index : 30 * index + shape[1]]
    return scene


@pytest.mark.parametrize(
    ("before", "after", "shape"),
    [
        (
            [(20, 30), (90, 120), (170, 40), (210, 140)],
            [(28, 22), (79, 126), (175, 52), (200, 131)],
            (32, 20),
        ),
        (
            [(20, 20), (150, 70), (60, 140), (190, 160)],
            [(34, 20), (164, 70), (74, 140), (204, 160)],
            (16, 28),
        ),
        ([(50, 50)], [(66, 54)], (64, 52)),
    ],
    ids=["walkers", "traffic", "one large thing"],
)
def test_things_that_move_through_a_still_scene_leave_it_still(before, after, shape):
    result = regkit.register(*noisy([with_things(view("coffee"), at, shape) for at in (before, after)], 0.01))
    assert result.ok, result.reason
    assert error(result, np.eye(3)) < 0.1


CHANGES = {
    "focus": lambda scene: ndimage.gaussian_filter(scene, 3),
    "light": lambda scene: scene * np.linspace(0.2, 1.4, SHAPE[1]),
    "contrast": lambda scene: abs(scene - 0.45),
    "cloud": lambda scene: (
        scene + (1 - scene) * ndimage.gaussian_filter(1.0 * (texture(SHAPE, 4, (12,)) > 150), 5)
    ),
}


@pytest.mark.parametrize("shift", [0, 1.3])
@pytest.mark.parametrize("change", CHANGES)
def test_a_still_or_nearly_still_scene_may_change(change, shift):
    result = regkit.register(*noisy([view("coffee"), CHANGES[change](view("coffee", shift_x=shift))], 0.01))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, shift_x=shift)) < min(result.error, 0.7)


def test_cells_that_flash_in_a_still_field_are_one_scene():
    random = np.random.default_rng(0)
    places = random.uniform(0, 1, (90, 2)) * SHAPE[::-1]
    result = regkit.register(
        *noisy([spots(SHAPE, places, 3, random.uniform(0.1, 1, 90)) for _ in "ab"], 0.03)
    )
    assert result.ok, result.reason
    assert error(result, np.eye(3)) < 0.3
