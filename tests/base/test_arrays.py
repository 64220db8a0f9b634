import numpy as np
import pytest

from regkit.base.arrays import quantile


@pytest.mark.parametrize("shape", [(1,), (2,), (101,), (3, 50)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float32])
def test_quantiles_are_numpys(shape, dtype):
    values, shares = np.random.default_rng(0).integers(0, 256, shape).astype(dtype), (0, 0.1, 0.99, 1)
    assert quantile(values) == pytest.approx(np.median(1.0 * values, axis=-1))
    assert quantile(values, shares) == pytest.approx(np.quantile(1.0 * values, shares, axis=-1).T)


def test_a_wide_gap_does_not_overflow():
    assert quantile(np.array([-100, 100], np.int8)) == 0
