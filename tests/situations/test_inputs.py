"""Pixel types, missing data and masks change nothing that they should not."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import regkit
from regkit.geometry.matrices import translation
from tests.scenes import error, pair, photograph, texture

REFERENCE = np.round(photograph(192) * 200 / 255)
MOVING, TRUTH = pair(photograph() * 200 / 255, (192, 192), angle=14, scale=0.95, shift_x=5)
MOVING, TRUTH = np.round(MOVING.clip(0, 200)), translation(-32, -32) @ TRUTH


@pytest.fixture(scope="module")
def plain():
    return regkit.register(REFERENCE, MOVING).transform.matrix


def with_hot_pixel(image):
    image = np.uint16(image)
    image[50, 60] = 65535
    return image


def read_only(image):
    image = np.repeat(image, 2, axis=1)[:, ::2]
    image.flags.writeable = False
    return image


FORMS = {
    "uint8": np.uint8,
    "uint16": lambda image: np.uint16(image * 300),
    "int16": lambda image: np.int16(image * 100 - 10_000),
    "int64": lambda image: np.int64(image) + 10**12,
    "float16": np.float16,
    "big-endian": lambda image: image.astype(">f4"),
    "rgb": lambda image: np.dstack([np.uint8(image)] * 3),
    "rgba": lambda image: np.dstack([np.uint8(image)] * 3 + [np.full(image.shape, 255, np.uint8)]),
    "tiny": lambda image: image * np.float32(1e-12),
    "vast": lambda image: image * np.float32(1e20),
    "fortran": np.asfortranarray,
    "strided": read_only,
    "hot": with_hot_pixel,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_pixel_type_gives_the_same_transform(form, plain):
    moving = FORMS[form](MOVING)
    before = moving.copy()
    assert error(regkit.register(REFERENCE, moving), plain) < (0.005 if form == "hot" else 1e-3)
    assert np.array_equal(moving, before)


def test_binary_images():
    result = regkit.register(REFERENCE > 90, MOVING > 90)
    assert result.ok
    assert error(result, TRUTH) < 0.2


@pytest.mark.parametrize(("value", "share"), [(np.nan, 0), (np.inf, 0), (np.nan, 0.3)])
def test_scattered_missing_values_are_masked(value, share):
    moving = MOVING.copy()
    moving[np.random.default_rng(0).random(moving.shape) < share] = moving[90, 90] = value
    result = regkit.register(REFERENCE, moving)
    assert result.ok, result.reason
    assert error(result, TRUTH) < 0.1


def test_both_images_may_be_half_missing():
    scene, random = texture((600, 600)), np.random.default_rng(0)
    moving, truth = pair(scene, angle=14)
    result = regkit.register(
        *(np.where(random.random(scene.shape) < 0.5, np.nan, i) for i in (scene, moving))
    )
    assert result.ok, result.reason
    assert error(result, truth) < 0.05


@pytest.mark.parametrize("value", [np.nan, 0, 255, 128, -9999, -3.4e38])
def test_the_edge_of_padding_is_not_a_feature(value):
    faint = 100 + texture((140, 140)) / 20
    reference, moving = (
        np.pad(c, 40, constant_values=value) for c in (faint[:128, :128], faint[5:133, 9:137])
    )
    result = regkit.register(reference, moving)
    assert result.ok, result.reason
    assert error(result, translation(9, 5)) < 0.05


@pytest.mark.parametrize("on", [True, 1, 255])
def test_pixels_under_a_mask_cannot_change_the_result(on):
    mask = np.full(MOVING.shape, on)
    mask[60:120] = 0
    results = []
    for hidden in (REFERENCE, 1e6 * texture(MOVING.shape)):
        results.append(regkit.register(REFERENCE, np.where(mask, MOVING, hidden), moving_mask=mask))
    assert np.abs(results[0].transform.matrix - results[1].transform.matrix).max() < 1e-6
    assert error(results[0], TRUTH) < 0.05


@pytest.mark.parametrize("shape", ["discs", "ring"])
def test_small_masks_are_judged_against_their_own_area(shape):
    scene = texture((300, 300), sigmas=(1, 3))
    rows, columns = np.indices((200, 200))

    def mask(x):
        radius = np.hypot(columns - x, rows - 100)
        return radius < 20 if shape == "discs" else (radius > 44) & (radius < 50)

    shift = 70 if shape == "discs" else 12
    reference, moving = scene[:200, :200], scene[:200, shift : shift + 200]
    result = regkit.register(reference, moving, reference_mask=mask(130), moving_mask=mask(130 - shift))
    assert result.ok, result.reason
    assert np.abs(result.transform([[130 - shift, 100]]) - [130, 100]).max() < 0.1


def test_the_answer_is_the_same_in_fresh_processes_on_any_number_of_threads(tmp_path):
    reference = texture((520, 520))
    np.save(tmp_path / "a.npy", reference)
    np.save(tmp_path / "b.npy", pair(reference, angle=33, scale=1.2, shear_x=0.05)[0])
    script = "import regkit; print(regkit.register('a.npy', 'b.npy').transform.matrix.tolist())"
    matrices = []
    for threads in ("1", "4"):
        names = ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
        environment = os.environ | dict.fromkeys(names, threads)
        matrices.append(
            json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))
        )
    here = regkit.register(tmp_path / "a.npy", tmp_path / "b.npy")
    assert max(error(here, np.array(matrix)) for matrix in matrices) < 1e-6


def test_a_prepared_reference_gives_the_same_answer_whatever_it_met_before(plain):
    prepared = regkit.load_pipeline("auto").prepare(REFERENCE)
    prepared.register(np.rot90(MOVING)[10:150, 20:170])
    assert np.array_equal(prepared.register(MOVING).transform.matrix, plain)
