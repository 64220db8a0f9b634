"""Large pictures, with the threshold lowered so that 640 px is reduced eight times."""

import cv2
import numpy as np
import pytest

import regkit
from regkit.engine import reduced
from regkit.engine.picture import Picture
from regkit.files.read import as_image
from regkit.geometry.matrices import lattice, project, rotation, scaling, translation
from regkit.kernels.plane import GRAIN, interpolate

SHAPE = 645, 701
TRUTH = translation(31.4, -42.7) @ rotation(0.12) @ scaling(1.03)


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return sum(cv2.GaussianBlur(noise, None, sigma) * sigma for sigma in (1.5, 4, 12)) * 4000 + 30000


SCENE = texture(SHAPE)
MOVING = cv2.warpAffine(SCENE, TRUTH[:2], SHAPE[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    monkeypatch.setattr(reduced, "LEAST_SIDE", 80)


def error(result, truth=TRUTH):
    points = lattice(result.moving.frame.shape, 5)
    return np.linalg.norm(result.transform(points) - project(truth, points), axis=1).max()


@pytest.mark.parametrize("stride", [1, 1.7, 3, 6, 14, 25])
@pytest.mark.parametrize("by_points", [False, True])
def test_every_stride_samples_the_right_place(stride, by_points):
    rows, columns = np.indices(SHAPE)
    picture = Picture(as_image((columns + 2 * rows).astype(np.uint16)))
    matrix = translation(251.3, 190.6) @ rotation(0.4) @ scaling(stride)
    points = project(matrix, np.dstack([columns, rows])[:8, :9])
    values, valid = picture.sample(points if by_points else matrix, (8, 9), stride, exact=stride < 2)
    origin, unit = picture.pixels[200, 200], (picture.pixels[200, 400] - picture.pixels[200, 200]) / 200
    np.testing.assert_allclose(
        (values - origin) / unit + 600, points @ [1, 2], atol=0.02 + 3 * GRAIN * stride
    )
    assert valid.min() == 255


def test_samples_beyond_the_image_are_not_valid():
    picture = Picture(as_image(SCENE))
    assert not picture.sample(translation(5000, -900), (20, 20), 1)[1].any()
    valid = picture.sample(translation(691, 100), (20, 20), 1)[1]
    assert valid[:, :10].all()
    assert not valid[:, 10:].any()


def test_its_geometry_is_that_of_the_full_size(monkeypatch):
    mask = cv2.circle(np.zeros(SHAPE, np.uint8), (400, 250), 180, 1, -1)
    large = Picture(as_image(SCENE, mask=mask))
    monkeypatch.setattr(reduced, "LEAST_SIDE", 1000)
    small = Picture(as_image(SCENE, mask=mask))
    assert large.area == pytest.approx(small.area, rel=0.02)
    np.testing.assert_allclose(large.bounds(TRUTH), small.bounds(TRUTH), atol=8)
    np.testing.assert_allclose(large.centre, (400, 250), atol=8)
    assert small.covers(large.probes).mean() > 0.98
    assert large.covers(np.array([[400, 80], [400, 60], [-3, 0]])).tolist() == [True, False, False]
    np.testing.assert_array_equal(large.mask, small.mask)


@pytest.mark.parametrize("dtype", ["uint16", "float32", "float64"])
def test_a_padded_pair_is_aligned(dtype):
    result = regkit.register(SCENE.astype(dtype), MOVING.astype(dtype))
    assert result.ok
    assert error(result) < 0.05


@pytest.mark.parametrize("width", [12, 90])
def test_padding_is_not_sampled_however_narrow(width):
    pixels = SCENE.copy()
    pixels[:, :width] = 0
    valid = Picture(as_image(pixels)).sample(translation(0, 200), (100, 160), 1)[1]
    assert not valid[:, :width].any()
    assert valid[:, width + 20 :].all()


def test_pixels_under_a_mask_change_nothing():
    mask = np.ones(SHAPE, bool)
    mask[203:333, 101:555] = mask[::37, ::5] = False
    first, second = (
        regkit.register(SCENE, np.where(mask, MOVING, junk), moving_mask=mask)
        for junk in (np.float32(-3e38), texture(SHAPE, 1) * 9)
    )
    np.testing.assert_array_equal(first.transform.matrix, second.transform.matrix)
    assert error(first) < 0.05


def test_earlier_samples_do_not_change_later_ones():
    used, fresh = Picture(as_image(MOVING)), Picture(as_image(MOVING))
    used.sample(np.eye(3), (500, 500), 1, exact=True)
    first, second = (p.sample(translation(40.3, 9.1), (50, 50), 1, exact=True) for p in (used, fresh))
    np.testing.assert_array_equal(first, second)


def test_the_empty_sky_between_stars_is_not_padding(monkeypatch):
    monkeypatch.setattr(reduced, "LEAST_SIDE", 160)
    random, sky = np.random.default_rng(0), np.zeros(SHAPE, np.float32)
    sky[tuple(random.integers(0, 640, (2, 80)))] = random.uniform(1e3, 2e4, 80)
    assert Picture(as_image(cv2.GaussianBlur(sky, None, 1.5))).mask.all()


def test_one_star_is_not_blank():
    pixels = np.zeros(SHAPE, np.uint8)
    assert Picture(as_image(pixels)).blank
    pixels[97, 201] = 9
    assert not Picture(as_image(pixels)).blank


def test_a_strip_longer_than_32767_px_is_aligned_and_warped(monkeypatch):
    monkeypatch.setattr(reduced, "LEAST_SIDE", 700)
    scene = texture((80, 33100))
    reference, moving = scene[:72, :33000], scene[5:77, 31:33031]
    result = regkit.register(reference, moving, model="translation")
    assert result.ok
    assert error(result, translation(31, 5)) < 0.05
    np.testing.assert_allclose(result.warp(moving)[6:, 32:], reference[6:, 32:], atol=50)


@pytest.mark.parametrize("replicate", [False, True])
def test_points_are_sampled_past_32767_px(replicate):
    source = np.random.default_rng(0).random((6, 70000), np.float32)
    matrix, shape = translation(-20.25, 1.5), (7, 70050)
    points = project(matrix, np.dstack(np.indices(shape)[::-1]))
    found, expected = (
        interpolate(source, mapping, shape, zeros=not replicate) for mapping in (points, matrix)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
