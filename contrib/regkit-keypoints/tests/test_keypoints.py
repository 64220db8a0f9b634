import cv2
import numpy as np
import pytest

import regkit
from regkit import testing
from regkit.plugin import compose
from regkit.synthetic import two_contrast_pair

SCENE = two_contrast_pair(400).reference
POINTS = [[40, 40], [160, 40], [40, 160], [160, 160]]


def view(**terms):
    """A 200 px view of the scene, and its true transform."""
    matrix = compose(shift_x=200, shift_y=190, **terms) @ compose(shift_x=-100, shift_y=-100)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(SCENE, matrix, (200, 200), flags=flags), regkit.Planar(matrix)


@testing.parametrize("sift")
def test_conforms(check):
    check()


@pytest.mark.parametrize(
    ("model", "terms", "options"),
    [
        ("rigid", {"angle": 180}, {}),
        ("similarity", {"angle": -70, "scale": 1.3}, {"side": 250}),
        ("affine", {"angle": 30, "shear_x": 0.2}, {}),
        ("similarity", {"angle": 50, "scale_x": -1}, {}),
    ],
)
def test_the_stage_alone_lands_within_half_a_pixel(model, terms, options):
    moving, truth = view(**terms)
    pipeline = regkit.Pipeline("intensity", "ncc", {"name": "sift", **options}, model)
    result = pipeline.register(SCENE, moving, mirror="scale_x" in terms)
    np.testing.assert_allclose(result.transform(POINTS), truth(POINTS), atol=0.5)


def test_the_preset_finds_perspective():
    moving, truth = view(angle=125, scale=1.1, tilt_x=1e-3)
    result = regkit.register(SCENE, moving, pipeline="keypoints")
    assert result.ok
    np.testing.assert_allclose(result.transform(POINTS), truth(POINTS), atol=0.15)


@pytest.mark.parametrize("seed", range(1, 4))
def test_unrelated_images_are_not_trusted(seed):
    assert not regkit.register(SCENE, two_contrast_pair(200, seed=seed).moving, pipeline="keypoints").ok
