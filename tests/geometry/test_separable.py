import numpy as np
import pytest

from regkit.geometry.separable import Band, separably
from regkit.geometry.spline import Knots


@pytest.mark.parametrize("grows", [True, False])
def test_bands_act_as_their_matrices_do(grows):
    matrices = [Knots(-2, 2, count).basis(np.arange(2.0 * count - 6)) for count in (40, 27, 6)]
    bands = [Band(matrix) if grows else Band(matrix).transposed for matrix in matrices]
    x, y, z = matrices if grows else (matrix.T for matrix in matrices)
    values = np.random.default_rng(0).normal(size=(2, z.shape[1], y.shape[1], x.shape[1]))
    assert len(bands[0].blocks) > 1
    literal = np.einsum("nkji,xi,yj,zk->nzyx", values, x, y, z, optimize=True)
    np.testing.assert_allclose(separably(values, bands), literal, atol=1e-12)
