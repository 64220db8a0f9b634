import numpy as np
import pytest
from scipy import ndimage

from regkit.engine.objective import axis_pairs
from regkit.engine.regression import CellRegression


def views(shape, shift):
    """A texture, and the same with another gain and offset, fetched from `shift` (x first) further along."""
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2.5, mode="wrap")
    moved = np.fft.ifftn(ndimage.fourier_shift(np.fft.fftn(scene), -np.array(shift[::-1]))).real
    return np.float32(scene[None] / scene.std()), np.float32(3 + 2 * moved[None] / scene.std())


@pytest.mark.parametrize(("shape", "shift"), [((70, 90), (0.3, -0.2)), ((26, 30, 34), (0.3, -0.2, 0.1))])
def test_one_step_undoes_a_small_shift(shape, shift):
    (reference, moving), mask = views(shape, shift), np.zeros(shape, bool)
    mask[(slice(1, -1),) * len(shape)] = True
    sums = CellRegression(reference, mask, 12)(moving, mask).fields.sum(tuple(range(-len(shape), 0)))
    curvature = np.zeros((len(shape),) * 2)
    for value, (a, b) in zip(sums, axis_pairs(len(shape)), strict=False):
        curvature[a, b] = curvature[b, a] = value
    assert np.linalg.solve(curvature, sums[-len(shape) :]) == pytest.approx(-np.array(shift), abs=0.025)


def test_a_mask_that_cuts_cells_gives_each_its_own_correlation():
    reference, moving = views((40, 50), (1.5, 0))
    mask = np.random.default_rng(1).random((40, 50)) < 0.7
    fit = CellRegression(reference, np.ones_like(mask), 10, floor=0)(moving, mask)
    cells = [np.s_[y : y + 10, x : x + 10] for y in range(0, 40, 10) for x in range(0, 50, 10)]
    assert fit.counts.tolist() == [mask[cell].sum() for cell in cells]
    literal = [
        np.corrcoef(reference[0][cell][mask[cell]], moving[0][cell][mask[cell]])[0, 1] for cell in cells
    ]
    assert fit.seen == pytest.approx(literal, abs=0.01)
    assert fit.matrix @ (14.5, 24.5, 1) == pytest.approx([1, 2, 1])
