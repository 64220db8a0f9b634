import cv2
import numpy as np
import pytest
from skimage import data

import regkit
from regkit.geometry.matrices import lattice
from regkit.synthetic import two_contrast_pair


def test_two_contrasts_are_aligned_with_no_start():
    pair = two_contrast_pair(192, angle=-70, scale=1.2)
    found = regkit.register(pair.reference, pair.moving, pipeline="calnegru").transform
    points = lattice(pair.moving.shape, 4)
    assert np.linalg.norm(found(points) - pair.truth(points), axis=1).mean() < 1


@pytest.mark.parametrize("seed", range(3))
def test_noise_that_drowns_level_one_costs_little(seed):
    pair, random = two_contrast_pair(192, angle=6, scale=1, seed=seed), np.random.default_rng(seed)
    images = (random.normal(image, 0.15 * np.ptp(image)) for image in (pair.reference, pair.moving))
    found = regkit.register(*images, pipeline="calnegru").transform
    points = lattice(pair.moving.shape, 4)
    assert np.linalg.norm(found(points) - pair.truth(points), axis=1).mean() < 1.5


def test_half_an_overlap_is_aligned_as_well_as_a_whole_one():
    scene = data.camera()
    found = regkit.register(scene[:256, :256], scene[120:376, :256], pipeline="calnegru").transform
    points = lattice((130, 256), 4)
    assert np.linalg.norm(found(points) - points - (0, 120), axis=1).mean() < 0.4


@pytest.mark.parametrize(
    ("factor", "seen"), [(1 / 8, np.s_[:, :]), (3, np.s_[:170, 150:320])], ids=["0.125", "3"]
)
def test_the_far_ends_of_the_papers_scales_are_reached(factor, seen):
    reference = data.camera()
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    moving = cv2.resize(reference[seen], None, fx=factor, fy=factor, interpolation=method)
    found = regkit.register(reference, moving, pipeline="calnegru").transform
    points = lattice(moving.shape, 4)
    truth = (points + 0.5) / factor - 0.5 + (seen[1].start or 0, 0)
    assert np.linalg.norm(found.inverse(truth) - points, axis=1).mean() < 1
