"""Ordinary pairs that other tools get wrong, and that the default must solve."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import regkit
from regkit.geometry.matrices import project, translation
from tests.scenes import error, pair, photograph, pose, seen, spots, texture


def solved(reference, moving, truth, within=0.1, **options):
    result = regkit.register(reference, moving, **options)
    assert error(result, truth) < within
    assert result.ok, result.reason
    return result


def test_points_land_on_the_dots_of_the_warped_image():
    dots = np.array([[60.0, 50], [190, 70], [120, 115], [200, 160], [75, 175]])
    truth = pose((221, 257), angle=20, scale=0.83, shift_x=7, shift_y=-3)
    moving_dots = project(np.linalg.inv(truth), dots)
    reference, moving = spots((221, 257), dots, 3), spots((221, 257), moving_dots, 3 / 0.83)
    result = regkit.register(reference, moving)
    warped = result.warp(moving)
    labels, count = ndimage.label(warped > 0.05)
    centres = np.array(ndimage.center_of_mass(warped, labels, range(1, count + 1)))[:, ::-1]
    assert np.abs(result.transform(moving_dots) - centres).max() < 0.1
    assert np.abs(result.transform(moving_dots) - dots).max() < 0.1
    assert np.abs(result.transform.inverse(result.transform(moving_dots)) - moving_dots).max() < 1e-9
    assert result.ok, result.reason


def test_the_edges_of_two_crops_do_not_win():
    scene = texture((220, 220), sigmas=[3])
    solved(scene[:200, :200], scene[3:203, 5:205], translation(5, 3), 0.02)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("thing", ["blob", "square"])
def test_one_thing_on_an_empty_frame(thing, dtype):
    def frame(x, y):
        if thing == "blob":
            return (250 * spots((200, 200), [(x, y)], 6)).astype(dtype)
        return np.pad(np.full((12, 12), 250, dtype), [(y, 188 - y), (x, 188 - x)])

    solved(frame(120, 100), frame(60, 100), translation(60, 0), model="translation")


@pytest.mark.parametrize("angle", [90, 135, 180])
def test_a_nearly_symmetric_ellipse_at_any_angle(angle):
    rows, columns = np.indices((200, 200)) - 99.5
    inside = ndimage.gaussian_filter(np.float32((columns / 80) ** 2 + (rows / 60) ** 2 < 1), 0.7)
    reference = inside * (150 + 0.25 * texture((200, 200)))
    solved(reference, *pair(reference, angle=angle, shift_x=4))


@pytest.mark.parametrize(
    "terms",
    [
        {"scale": 0.15, "angle": 30},
        {"scale": 9.0, "angle": -100},
        {"shear_x": 0.6, "angle": 150},
        {"scale_x": 0.5},
        {"scale_y": 2.0, "angle": -70},
        {"tilt_x": 6e-4, "tilt_y": -4e-4, "angle": 40},
    ],
    ids=str,
)
def test_reach(terms):
    reference = data.camera()
    solved(reference, *pair(reference, **terms), within=0.2 * max(terms.get("scale", 1), 1))


@pytest.mark.parametrize("swap", [False, True])
def test_a_crop_near_the_corner_of_a_large_image(swap):
    scene = texture((1024, 1024))
    crop, truth = scene[870:998, 30:158], translation(30, 870)
    solved(*((crop, scene, np.linalg.inv(truth)) if swap else (scene, crop, truth)))


@pytest.mark.parametrize(("x", "y"), [(128, 128), (192, 0)])
def test_a_quarter_overlap(x, y):
    scene = texture((448, 448), seed=1)
    result = solved(scene[:256, :256], scene[y : y + 256, x : x + 256], translation(x, y))
    assert result.overlap == pytest.approx(0.25, abs=0.03)


def test_limits_far_from_the_centres_do_not_swell_the_search():
    scene = texture((160, 700))
    solved(scene, scene[10:150, 540:690], translation(540, 10), limits={"shift_x": (200, 300)})


def test_an_exact_shift_of_a_large_smooth_image_stays_a_similarity():
    rows, columns = np.indices((1030, 1030)) - 515
    scene = np.round(texture((1030, 1030), sigmas=(5, 14)) * 8 * (np.hypot(rows, columns) < 380))
    assert solved(scene[:-3, :-5], scene[3:, 5:], translation(5, 3), within=0.03).model == "similarity"


def test_a_thin_strip():
    scene = texture((60, 2200))
    solved(scene[:40, :2000], scene[4:44, 150:2150], translation(150, 4))


def test_images_of_32_pixels():
    scene = texture((40, 40), sigmas=[1, 2])
    solved(scene[:32, :32], scene[2:34, 3:35], translation(3, 2))


def test_inverted_contrast():
    moving, truth = pair(photograph(), angle=25, scale=1.1)
    solved(255 - photograph(), moving, truth)


def test_a_patchwork_with_its_brightness_reshuffled():
    random = np.random.default_rng(0)
    seeds = np.ones((256, 256), bool)
    seeds[*random.integers(0, 256, (2, 60))] = False
    nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
    first, second = (
        ndimage.gaussian_filter(random.uniform(20, 235, (256, 256))[*nearest], 0.7) for _ in "ab"
    )
    solved(first, *pair(second, angle=-50, shift_x=9))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_sparse_star_field(noise):
    random = np.random.default_rng(2)
    stars, heights = random.uniform(0, 400, (40, 2)), random.uniform(0.2, 1, 40)
    truth = pose((400, 400), angle=33, shift_x=20, shift_y=-12)
    places = stars, project(np.linalg.inv(truth), stars)
    reference, moving = (
        spots((400, 400), p, 1.3, heights) + random.normal(0, noise, (400, 400)) for p in places
    )
    solved(reference, moving, truth, within=0.02 + 15 * noise)


@pytest.mark.parametrize("shift", [(3, 2), (17, -11)])
def test_a_caption_burnt_into_both_images_is_not_what_is_aligned(shift):
    def captioned(image):
        image = np.uint8(image.clip(0, 255))
        cv2.putText(image, "2027-01-02 12:00", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
        image[235:241, 170:245] = 255
        return image

    scene = texture((300, 300), seed=4)
    x, y = shift
    reference, moving = scene[20:276, 20:276], scene[20 + y : 276 + y, 20 + x : 276 + x]
    solved(captioned(reference), captioned(moving), translation(x, y))


@pytest.mark.parametrize("flip", [np.fliplr, np.flipud])
def test_a_mirror_image_is_found_on_request(flip):
    moving, truth = pair(photograph(), angle=5, shift_x=6)
    flipped = np.array(
        [[-1, 0, 255], [0, 1, 0], [0, 0, 1.0]]
        if flip is np.fliplr
        else [[1, 0, 0], [0, -1, 255], [0, 0, 1.0]]
    )
    solved(photograph(), flip(moving), truth @ flipped, mirror=True)
    solved(photograph(), flip(moving), truth @ flipped, mirror=True, limits={"angle": 10})


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("similarity", {"angle": 12, "scale": 1.1}),
        ("affine", {"angle": 12, "scale_x": 1.02}),
        ("affine", {"shear_x": 0.2}),
        ("homography", {"tilt_x": 2e-4, "angle": 5}),
    ],
)
def test_the_simplest_model_that_fits_is_taken(model, terms):
    assert solved(photograph(), *pair(photograph(), **terms)).model == model


def test_a_start_is_refined_with_no_search():
    moving, truth = pair(photograph(), angle=70, scale_x=1.3, shear_x=0.2)
    result = solved(photograph(), moving, truth, initial=translation(3, -2) @ truth)
    assert result.model == "affine"
    assert all("all-shifts" not in stage.paths for stage in result.stages)


@pytest.mark.parametrize(
    "limits", [{"shift": 20}, {"angle": (-200, 200)}, {"angle": (170, 200)}, {"scale": (0.9, 1.3)}]
)
def test_what_is_not_limited_stays_free(limits):
    solved(photograph(), *pair(photograph(), angle=-170, scale=1.2, shift_x=9), limits=limits)


def test_a_wrong_start_is_searched_past():
    moving, truth = pair(photograph(), angle=120)
    solved(photograph(), moving, truth, initial=np.eye(3))


def test_an_easy_pair_runs_no_doubt_stage():
    result = regkit.register(photograph(), seen(photograph(), pose((256, 256), angle=40)), model="similarity")
    assert [stage.name for stage in result.stages] == ["search", "sieve", "fit", "refine", "polish"]


def test_a_neighbouring_tile_that_is_out_of_focus():
    sky = cv2.resize(np.float32(data.hubble_deep_field()).mean(2), (256, 256), interpolation=cv2.INTER_AREA)
    solved(sky[:, :138], ndimage.gaussian_filter(sky, 1.5)[:, 118:], translation(118, 0), 0.5)
