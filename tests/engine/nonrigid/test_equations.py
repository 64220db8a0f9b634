import numpy as np
import pytest

from regkit.engine.nonrigid.equations import Equations
from regkit.engine.objective import ScoreDerivatives
from regkit.geometry.matrices import resizing
from regkit.geometry.spline import ControlGrid, Knots

GRIDS = [ControlGrid(Knots.over(0, 60, x), Knots.over(0, 40, y)) for x, y in ((5, 7), (8, 5))]


@pytest.mark.parametrize("grid", GRIDS)
def test_the_banded_equations_are_the_dense_ones(grid):
    equations, fields = Equations(grid), np.random.default_rng(0).random((5, 20, 30), np.float32)
    fields[[0, 2]] += 1
    places = np.indices((20, 30))[::-1].reshape(2, -1).T * 2 + 0.5
    units = np.eye(np.prod(grid.shape)).reshape(-1, *grid.shape)
    order = equations.vector(np.arange(len(units)).reshape(grid.shape))
    moves = np.array([grid.at(unit, places) / 2 for unit in units[order]])
    curvature = fields[[0, 1, 1, 2]].reshape(2, 2, -1)
    dense = np.einsum("ani,ijn,bnj->ab", moves, curvature, moves, optimize=True)
    gradient, hessian = equations.of([ScoreDerivatives(fields, resizing(0.5))])
    np.testing.assert_allclose(gradient, np.einsum("ani,in->a", moves, fields[3:].reshape(2, -1)), atol=1e-5)
    np.testing.assert_allclose(hessian.toarray(), dense, atol=1e-5)


@pytest.mark.parametrize("grid", GRIDS)
def test_the_energies_are_the_integrals(grid):
    equations, (x, y) = Equations(grid), grid.nodes.T
    curve = equations.vector(grid.fit(np.column_stack([x * x + 5 * y, 3 * x * y])))
    slope = equations.vector(grid.fit(np.column_stack([x, 0 * y])))
    assert curve @ (equations.bending @ curve) == pytest.approx((2**2 + 2 * 3**2) * 60 * 40)
    assert slope @ (equations.mass @ slope) == pytest.approx(60**3 / 3 * 40)
