import numpy as np
import pytest

import regkit
from regkit.engine.nonrigid.prior import Prior
from tests import bends


def bent(case, decomposition, measure="ncc", optimizer="gauss-newton"):
    flat = regkit.Pipeline("intensity", "ncc", "gauss-newton", "affine")
    free = regkit.Pipeline(decomposition, measure, optimizer, "bspline")
    return regkit.Cascade([flat, free]).register(case.reference, case.moving)


@pytest.mark.parametrize(
    ("decomposition", "bend", "side", "most"),
    [
        ("dtcwt", bends.waves, 128, 0.3),
        ("dtcwt", bends.bow, 96, 0.5),
        ("dwt", bends.bow, 96, 0.2),
        ("curvelet", bends.barrel, 200, 0.1),
    ],
)
def test_a_bend_is_found_though_coarse_trials_miss_it(decomposition, bend, side, most):
    case = bends.pair(bend, shape=(side, side))
    result = bent(case, decomposition)
    assert result.ok
    assert case.error(result.transform) < most


def test_the_slight_misfit_of_a_bend_is_no_second_layer():
    assert bent(bends.pair(bends.bow, shape=(64, 64), seed=7), "dwt").ok


def test_an_unbent_pair_on_few_samples_stays_unbent():
    case = bends.pair(bends.flat, shape=(96, 96), seed=4)
    result = bent(case, "dtcwt", "hidden-state", "annealing")
    assert result.ok
    assert case.error(result.transform) < 0.05


@pytest.mark.parametrize("seed", [0, 2])
def test_a_stiff_fits_misfit_does_not_keep_a_tiny_image_stiff(seed):
    case = bends.pair(bends.barrel, shape=(35, 35), seed=seed)
    result = regkit.register(case.reference, case.moving, model="bspline")
    assert result.ok
    assert case.error(result.transform) < 0.2


def test_the_answers_own_misfit_is_no_layer_between_frames_that_are_the_same():
    assert bent(bends.pair(bends.flat, shape=(96, 96)), "dtcwt").ok


def test_a_stiffnesss_likelihood_is_the_gaussian_integral_over_all_bends():
    random, shape, noise = np.random.default_rng(0), (2, 5, 6), 0.3
    shifts, slopes = random.normal(size=(2, *shape))
    roots = random.normal(size=(2, *shape))
    firmness = np.einsum("ik...,jk...->ij...", roots, roots)
    prior, factors = Prior(shape, 4, 20, 1, 1, None), np.array([0.01, 1, 30])
    units = np.eye(shifts.size, dtype=np.float32).reshape(-1, *shape)
    costs = -np.array([prior.added(unit, np.zeros(shape), firmness)[0] for unit in units])
    held = np.einsum("ij...,nj...->ni...", firmness, units).reshape(costs.shape)
    pull = slopes.ravel() + held @ shifts.ravel()
    expected = [
        pull @ np.linalg.solve(held + cost, pull) / noise
        - np.linalg.slogdet(np.linalg.solve(cost, held + cost))[1]
        for cost in np.multiply.outer(factors, costs)
    ]
    assert 2 * prior.likelihoods(shifts, slopes, firmness, noise, factors) == pytest.approx(
        expected, rel=1e-3
    )
