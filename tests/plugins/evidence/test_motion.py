import cv2
import numpy as np
import pytest

import regkit

SIDE = 160


def scene(seed=0):
    values = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(SIDE, SIDE)), (0, 0), 2)
    return values / values.std()


def judged(reference, moving, **options):
    return regkit.register(reference, moving, pipeline="motion", initial=regkit.Planar(), **options)


@pytest.mark.parametrize("noise", [0.1, 1, 4])
def test_the_error_errs_high_and_noise_is_no_misfit(noise):
    result = judged(scene(), np.random.default_rng(1).normal(scene(), noise), model="translation")
    assert result.ok
    assert np.linalg.norm(result.transform.matrix[:2, 2]) < result.error < 0.1 + 0.15 * noise


@pytest.mark.parametrize("noise", [0.1, 2])
@pytest.mark.parametrize("degrees", [0.7, 3])
def test_a_turn_that_the_model_lacks_shows_in_the_error(degrees, noise):
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    turned = cv2.warpAffine(scene(), turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    result = judged(scene(), np.random.default_rng(1).normal(turned, noise), model="translation")
    misfit = 0.38 * SIDE * np.radians(degrees)  # a square's mean radius
    assert result.error > 0.7 * misfit
    assert result.ok == (misfit < 0.01 * SIDE)


def test_another_scene_is_not_trusted():
    assert not any(judged(scene(), scene(seed)) for seed in range(1, 9))


@pytest.mark.parametrize("kind", ["stripes", "lattice"])
def test_a_scene_that_fits_elsewhere_too_is_ambiguous(kind):
    y, x = np.indices((SIDE, SIDE))
    pattern = np.broadcast_to(scene()[:1], x.shape) if kind == "stripes" else scene()[y % 20, x % 20]
    first, second = np.random.default_rng(1).normal(pattern, 0.05, (2, SIDE, SIDE))
    assert judged(first, second).status == "ambiguous"
