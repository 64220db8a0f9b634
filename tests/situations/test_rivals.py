"""Another answer fits, or the answer is only nearly right. Each has a twin that must pass."""

import re

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import color, data

import regkit
from regkit.base.wording import speaking
from tests.cameras import SHAPE, noisy, view
from tests.scenes import error, pose, seen, texture

ROWS, COLUMNS = np.indices(SHAPE)


def frames(world, **terms):
    return noisy([seen(world, pose(world.shape, SHAPE, **each), SHAPE) for each in ({}, terms)], 2)


def test_a_long_period_is_ambiguous_unless_something_lies_on_it():
    dies = np.tile(texture((110, 110), sigmas=(1.5, 5)), (5, 5))
    result = regkit.register(*frames(dies, shift_x=75, shift_y=6))
    assert result.status == "ambiguous"
    assert re.search(r"moved by \(.*110", result.reason)
    marked = regkit.register(*frames(dies + 1.5 * texture(dies.shape, 1), shift_x=75, shift_y=6))
    assert marked.ok, marked.reason
    assert error(marked, pose(SHAPE, shift_x=75, shift_y=6)) < 0.1


def blob(values):
    y, x = np.indices(values.shape) - (len(values) - 1) / 2
    return values * ndimage.gaussian_filter(1.0 * (np.hypot(x, y) < 85), 1)


def test_a_fourfold_part_is_ambiguous_unless_the_angle_is_limited():
    both = frames(blob(sum(np.rot90(texture((300, 300), sigmas=(2, 6)), k) for k in range(4))), angle=20)
    assert re.search("turned by (90|180) degrees", regkit.register(*both).reason)
    assert regkit.register(*both, limits={"angle": 30}).ok


def test_a_nearly_symmetric_slice_that_was_flipped_is_named_as_a_mirror_image():
    half = texture((300, 300), 1, (2, 6))
    reference, moving = frames(blob(half + half[:, ::-1] + 0.5 * texture((300, 300), 2, (2, 6))), angle=5)
    assert "fits far better as a mirror image" in regkit.register(reference, moving[:, ::-1]).reason
    assert regkit.register(reference, moving[:, ::-1], mirror=True).ok
    assert regkit.register(reference, moving).ok


def torn(part, x):
    return noisy(
        [view("grass"), np.where(part, view("grass", shift_x=9 + x), view("grass", shift_x=9))], 0.01
    )


@pytest.mark.parametrize("jump", [6, 30])
def test_two_parts_that_move_differently_are_located(jump):
    result = regkit.register(*torn(ROWS > 115, jump), model="rigid")
    assert result.status == "ambiguous"
    found = re.match(
        r"Two parts move differently.* around \(\d+, (\d+)\), lies \((-?\d+), 0\)", result.reason
    )
    assert found, result.reason
    assert int(found[1]) > 115
    assert int(found[2]) == pytest.approx(jump, abs=1.5)


def test_a_small_part_may_move_on_its_own():
    result = regkit.register(*torn(ROWS > 175, 12))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, shift_x=9)) < 0.1


@pytest.mark.parametrize(("shared", "ok"), [(0.4, False), (0.9, True)])
def test_a_page_must_share_more_than_its_letterhead(shared, ok):
    other = np.where(shared * SHAPE[0] > ROWS, view("gravel", shift_x=9), view("gravel", angle=180))
    result = regkit.register(*noisy([view("gravel"), other], 0.01), model="translation")
    assert result.ok == ok, result.reason
    assert ok or "unrelated" in result.reason


def test_other_lines_of_text_are_unrelated_and_not_moved():
    def page(seed):
        ink, letters = np.zeros((384, 384), np.uint8), list("etaoinshrdl  ")
        for y in range(20, 380, 14):
            line = "".join(np.random.default_rng([y, seed * (y > 190)]).choice(letters, 70))
            cv2.putText(ink, line, (16, y), cv2.FONT_HERSHEY_SIMPLEX, 0.35, 255, 1, cv2.LINE_AA)
        return ink

    result = regkit.register(*noisy([page(1), np.roll(page(2), 9, 1)], 3), model="translation")
    assert "detail is unrelated" in result.reason


@pytest.mark.parametrize(
    ("interface", "remedy"),
    [("python", 'model="affine"'), ("command", "--model affine"), ("spec", 'model = "affine"')],
)
def test_a_sheared_pair_under_rigid_is_told_what_to_type(interface, remedy):
    with speaking(interface):
        result = regkit.register(view("astronaut"), view("astronaut", shear_x=0.12), model="rigid")
    assert remedy in result.reason
    assert "limits" not in result.reason


def test_tolerance_is_a_gate():
    scene = view("gravel")
    shaken = ndimage.map_coordinates(scene, [ROWS, COLUMNS + 1.2 * np.sin(ROWS / 9)], mode="mirror")
    loose, tight = (regkit.register(scene, shaken, model="rigid", tolerance=t) for t in (None, 0.25))
    assert (loose.ok, tight.ok) == (True, False)
    assert "past the tolerance of 0.2" in tight.reason


def test_on_a_clean_pair_the_error_is_fine_enough_to_gate_on():
    terms = {"angle": 4, "shift_x": 6.3}
    result = regkit.register(*noisy([view("camera"), view("camera", **terms)], 0.005), tolerance=0.1)
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, **terms)) < result.error < 0.06


def test_tracks_that_were_etched_too_wide_are_centred_on_their_artwork():
    world, terms = texture((300, 340), sigmas=(4,)), {"angle": 2, "shift_x": 5.4}
    first, second = (
        abs(frame - 128) for frame in (seen(world, pose(world.shape, SHAPE, **t), SHAPE) for t in ({}, terms))
    )
    artwork, board = np.tanh((10 - first) / 3), 0.6 * ndimage.gaussian_filter(np.tanh((13 - second) / 3), 0.7)
    result = regkit.register(*noisy([artwork, board], 0.03))
    assert result.ok, result.reason
    assert error(result, pose(SHAPE, **terms)) < 0.06


@pytest.mark.parametrize("still", [70, 110])
def test_a_solid_part_that_stands_still_is_no_pattern(still):
    scene = texture((200, 160), sigmas=[1.5])
    result = regkit.register(scene[20:180], np.hstack([scene[20:180, :still], scene[34:194, still:]]))
    assert result.status == "ambiguous"
    assert "Two parts move differently" in result.reason


@pytest.mark.parametrize(("angle", "scale"), [(30, 0.85), (-100, 0.8), (160, 0.77)])
def test_a_wall_in_perspective_is_not_laid_a_course_higher(angle, scale):
    wall = cv2.resize(np.float32(data.brick()), SHAPE, interpolation=cv2.INTER_AREA)
    truth = pose(SHAPE, angle=angle, scale=scale)
    result = regkit.register(*noisy([wall, seen(wall, truth, fill=100)], 8))
    assert result.status in ("aligned", "ambiguous"), result.reason
    assert error(result, truth) < 1


def halves(side, shift, jump):
    """A photograph, and a shifted view of it whose right half has moved down as well."""
    scene = cv2.resize(
        np.float32(255 * color.rgb2gray(data.astronaut())), (side, side), interpolation=cv2.INTER_AREA
    )
    left, right = (ndimage.shift(scene, np.add(shift, (down, 0)), mode="reflect") for down in (0, jump))
    return scene, np.hstack([left[:, : side // 2], right[:, side // 2 :]])


@pytest.mark.parametrize("case", [(160, (0, 0), 5), (256, (0, 0), 14), (256, (3.3, -6.1), 14)])
def test_two_halves_are_told_apart_though_their_detail_is_uneven(case):
    assert "Two parts move differently" in regkit.register(*halves(*case)).reason


@pytest.mark.parametrize(
    ("pattern", "period", "turn", "noise", "seed"),
    [
        ("squares", 20, (15, 1.2), 8, 0),
        ("squares", 20, (0, 1), 8, 0),
        ("squares", 16, (86.12737, 1), 25, 203),
        ("squares", 27, (0, 0.794842), 60, 154),
        ("dots", 41, (177.74773, 1), 60, 29),
    ],
)
def test_a_regular_pattern_is_ambiguous_at_any_pose(pattern, period, turn, noise, seed):
    (row, column), within = np.divmod(np.indices((600, 600)), period)
    bright = (row + column) % 2 if pattern == "squares" else np.hypot(*within - period / 2) < period / 4
    world = ndimage.gaussian_filter(np.float32(60 + 130 * bright), 0.8)
    turned = cv2.warpAffine(world, cv2.getRotationMatrix2D((300, 300), *turn), world.shape)
    views = np.random.default_rng(seed).normal(np.array([world, turned])[:, 200:400, 200:400], noise)
    assert regkit.register(*views).status == "ambiguous"
