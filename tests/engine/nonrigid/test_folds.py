import numpy as np
import pytest

from regkit.engine.nonrigid.folds import corner_areas, unfolded
from regkit.geometry.spline import ControlGrid, Knots


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_corner_s_area_is_the_determinant(ndim):
    matrix = np.random.default_rng(0).normal(0, 0.2, (ndim, ndim))
    shifts = np.tensordot(matrix, np.indices((5,) * ndim)[::-1], 1).astype(np.float32)
    assert corner_areas(shifts)[(2,) * ndim] == pytest.approx(np.linalg.det(matrix + np.eye(ndim)), abs=1e-5)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_tangle_is_opened_and_the_rest_is_left(ndim, seed):
    grid = ControlGrid(*[Knots(0, 1, 24)] * ndim)
    shifts = np.random.default_rng(seed).normal(0, 0.05, grid.shape).astype(np.float32)
    shifts[:, *[slice(6)] * ndim] *= 40
    opened = unfolded(shifts)
    assert grid.areas(shifts).min() < 0 < grid.areas(opened).min()
    np.testing.assert_array_equal(opened[..., 18:], shifts[..., 18:])


def test_a_mirror_image_is_given_up():
    shifts = np.float32([-3 * np.indices((200, 200))[1], np.zeros((200, 200))])
    assert corner_areas(unfolded(shifts)).min() > 0
