import pytest

import regkit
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
