import cv2
import numpy as np
import pytest

import regkit
from regkit.geometry.matrices import centre_of, lattice, project, translation
from regkit.geometry.terms import compose
from regkit.synthetic import two_contrast_pair

AT_REST = {"angle": 0, "scale_x": (1, 1), "scale_y": (1, 1), "shear_x": 0, "shift_x": 0, "shift_y": 0}
RANGES = {"angle": 30, "scale": (0.4, 2.5), "shear": 0.8, "shift": 50}

# Sections 4.4 and 4.5 of the thesis, with its values where it gives them.
DISTORTIONS = [
    {"angle": -15},
    {"shift_x": -30},
    {"shift_y": -30},
    {"shear_x": -0.5},
    {"shear_y": -0.5},
    {"scale_x": 2},
    {"scale_y": 0.5},
    {"shift_x": -20, "shift_y": -30},
    {"shift_y": -30, "angle": -10},
    {"shift_x": -30, "shear_x": -0.6},
    {"shift_x": 30, "shift_y": 40, "angle": -10},
]


@pytest.fixture(scope="module")
def pair():
    return two_contrast_pair(192, angle=0, scale=1, shift=(0, 0))


@pytest.mark.parametrize("terms", DISTORTIONS, ids=str)
@pytest.mark.parametrize("preset", ["alam", "alam-thesis"])
def test_each_of_the_thesiss_distortions_is_recovered(pair, terms, preset):
    shape = pair.moving.shape
    centre = translation(*centre_of(shape))
    truth = centre @ compose(**terms) @ np.linalg.inv(centre)
    moving = cv2.warpAffine(pair.moving, truth[:2], shape, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    limits = AT_REST | {name: RANGES[name.partition("_")[0]] for name in terms}
    found = regkit.register(pair.reference, moving, pipeline=preset, limits=limits).transform
    points = lattice(shape, 4)
    assert np.linalg.norm(found(project(np.linalg.inv(truth), points)) - points, axis=1).max() < 1


@pytest.mark.parametrize("limits", [None, {"angle": 20, "shift": 30}], ids=["free", "limited"])
@pytest.mark.parametrize(("size", "angle", "scale"), [(128, 2, 0.85), (128, 10, 1), (256, 5, 1.2)])
def test_a_scale_with_no_limit_is_found_and_does_not_run_away(size, angle, scale, limits):
    pair = two_contrast_pair(size, angle=angle, scale=scale)
    result = regkit.register(pair.reference, pair.moving, pipeline="alam", limits=limits)
    points = lattice(pair.moving.shape, 4)
    assert np.linalg.norm(result.transform(points) - pair.truth(points), axis=1).mean() < 0.5
    assert result.ok
