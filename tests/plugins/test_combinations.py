"""Plugins never meet, so any decomposition, measure, optimizer and model work together."""

import cv2
import numpy as np
import pytest
from skimage import data

import regkit

SIDE = 192
LIMITS = {"angle": 8, "scale": (0.95, 1.05), "shift": 10}


@pytest.fixture(scope="module")
def pair():
    """A photograph, a view of it turned 4 degrees and shifted 5 px, and the matrix from that view to it."""
    scene = cv2.resize(data.camera(), (256, 256), interpolation=cv2.INTER_AREA)
    truth = cv2.getRotationMatrix2D(((SIDE - 1) / 2,) * 2, 4, 1) + np.array([[0, 0, 4], [0, 0, -3]])
    to_scene = truth + np.array([[0, 0, 32], [0, 0, 32]])
    moving = cv2.warpAffine(scene, to_scene, (SIDE, SIDE), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    return scene[32:-32, 32:-32], moving, truth


@pytest.mark.parametrize("model", ["similarity", "affine"])
@pytest.mark.parametrize("optimizer", ["annealing", "grid"])
@pytest.mark.parametrize("measure", ["hidden-state", "conditional-entropy", "mi", "ncc"])
@pytest.mark.parametrize("decomposition", ["dtcwt", "curvelet", "dwt"])
def test_default_options_land_within_two_pixels(pair, decomposition, measure, optimizer, model):
    reference, moving, truth = pair
    pipeline = regkit.Pipeline(decomposition=decomposition, measure=measure, optimizer=optimizer, model=model)
    found = pipeline.register(reference, moving, limits=LIMITS).transform
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (SIDE - 1.0)
    assert np.linalg.norm(found(corners) - (corners @ truth[:, :2].T + truth[:, 2]), axis=1).max() < 2
