"""Pairs that are dim, sparse or barely overlap, and yet plain to a person. Unrelated ones must not pass."""

import cv2
import numpy as np
import pytest

import regkit
from regkit.geometry.matrices import project, translation
from tests.cameras import SHAPE, noisy, view
from tests.scenes import error, pose, spots, texture

TERMS = {"shift_x": 11, "shift_y": -7, "angle": 6}
TRUTH = pose(SHAPE, **TERMS)
ROWS, COLUMNS = np.indices(SHAPE)


def counted(*scenes, dose):
    random = np.random.default_rng(0)
    return [np.uint8(random.poisson(dose * scene**2 / np.mean(scene**2))) for scene in scenes]


def test_a_fifth_of_a_photon_a_pixel():
    result = regkit.register(*counted(view("camera"), view("camera", **TERMS), dose=0.2), model="rigid")
    assert result.ok, result.reason
    assert error(result, TRUTH) < 1.5


def test_unrelated_scenes_in_few_photons_fail():
    assert not regkit.register(*counted(view("camera"), view("coins"), dose=0.2), model="translation").ok


def field(places, sigma, peak):
    return noisy(
        [peak * spots(SHAPE, at, sigma) for at in (places, project(np.linalg.inv(TRUTH), places))], 1
    )


@pytest.mark.parametrize(("sigma", "peak"), [(1.3, 25), (3, 50)])
def test_four_beads(sigma, peak):
    result = regkit.register(*field(np.array([[60.0, 50], [85, 62], [200, 70], [170, 150]]), sigma, peak))
    assert result.ok, result.reason
    assert error(result, TRUTH) < 0.5


def test_other_beads_fail():
    places = np.random.default_rng(0).uniform(30, 160, (2, 5, 2))
    assert not regkit.register(*noisy([40 * spots(SHAPE, at, 2) for at in places], 1), model="rigid").ok


def test_faint_stars():
    result = regkit.register(*field(np.random.default_rng(0).uniform(0, 256, (70, 2)), 1.3, 4), model="rigid")
    assert result.ok, result.reason
    assert error(result, TRUTH) < 0.5


def test_two_segmentations_of_the_same_cells():
    first, second = field(np.random.default_rng(1).uniform(20, 200, (16, 2)), 5, 100)
    result = regkit.register(*(f > 25 + texture(SHAPE, i, (3,)) / 5 for i, f in enumerate([first, second])))
    assert result.ok, result.reason
    assert error(result, TRUTH) < 1


@pytest.mark.parametrize("across", [30, 76])
def test_a_small_planet_in_a_noisy_sky(across):
    def planet(x, y):
        height = np.sqrt((1 - ((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / (across / 2) ** 2).clip(0))
        storms = np.roll(texture(SHAPE, sigmas=(1.5,)), (y, x), (0, 1)) / 300
        return (0.6 + 0.2 * np.sin((ROWS - y) * 14 / across) + storms) * height**0.5

    result = regkit.register(*noisy([planet(128, 96), planet(97, 113)], 0.015), model="translation")
    assert result.ok, result.reason
    assert error(result, translation(31, -17)) < 0.2


def bar(x, y, length):
    return np.exp(-((ROWS - y) ** 2) / 2) * (1 + np.tanh(length / 2 - abs(COLUMNS - x))) / 2


def test_a_thin_bar_is_placed_by_its_ends():
    result = regkit.register(*noisy([bar(128, 96, 90), bar(119, 102.6, 90)], 0.03), model="translation")
    assert result.ok, result.reason
    assert error(result, translation(9, -6.6)) < 0.4


def test_a_thin_bar_without_ends_leaves_one_direction_free():
    result = regkit.register(*noisy([bar(128, 96, 900), bar(128, 102.6, 900)], 0.03), model="translation")
    assert result.transform.matrix[1, 2] == pytest.approx(-6.6, abs=0.1)
    assert result.status == "ambiguous"
    assert "along x" in result.reason


@pytest.mark.parametrize("start", [False, True])
def test_a_thin_ring_mask_on_a_large_image(start):
    world = cv2.resize(
        texture((520, 520), sigmas=(0.8, 3, 9)), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC
    )
    y, x = np.ogrid[:1500, :1500]
    own, other = (abs(np.hypot(x - u, y - v) - 450) < 4 for u, v in ((750, 750), (761, 743)))
    known = {"initial": translation(-9, 6)} if start else {"moving_mask": other}
    result = regkit.register(world[20:1520, 20:1520], world[27:1527, 9:1509], reference_mask=own, **known)
    assert result.ok, result.reason
    assert error(result, translation(-11, 7)) < 0.1


def test_scan_gaps_that_no_file_declares():
    both = noisy([0.5 + 0.3 * view("gravel", **terms) for terms in ({}, TERMS)], 0.01)
    gapped = [
        f * ((ROWS - 0.2 * COLUMNS + at) % 32 > 4 + COLUMNS / 32) for f, at in zip(both, (0, 9), strict=True)
    ]
    result = regkit.register(*gapped)
    assert result.ok, result.reason
    assert error(result, TRUTH) < 0.2


@pytest.mark.parametrize(
    "known", [{"model": "translation"}, {"initial": translation(288, 1)}], ids=["shift", "start"]
)
def test_tiles_that_share_a_twentieth(known):
    world = texture((260, 600), sigmas=(1, 3, 8))
    left, right = noisy([world[:256, :300], world[3:259, 285:585]], 2)
    result = regkit.register(left, right, **known)
    assert result.ok, result.reason
    assert error(result, translation(285, 3)) < 0.1
    assert not regkit.register(left, right[::-1], **known).ok


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [2, 4])
def test_a_mask_of_thin_lines_gets_a_verdict(width):
    scene, radii = texture((420, 420)), np.hypot(*(np.indices((400, 400)) - 200))
    result = regkit.register(
        scene[:400, :400], scene[1:401, :400], reference_mask=abs(radii - 150) < width / 2
    )
    assert not result.ok or result.transform([200, 200]) == pytest.approx([200, 201], abs=1)
