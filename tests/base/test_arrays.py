import numpy as np
import pytest

from regkit.base.arrays import quantile


@pytest.mark.parametrize("shape", [(1,), (2,), (101,), (3, 50)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_quantiles_are_numpys(shape, dtype):
    values, shares = (255 * np.random.default_rng(0).random(shape)).astype(dtype), (0, 0.1, 0.99, 1)
    assert quantile(values) == pytest.approx(np.median(values, axis=-1))
    assert quantile(values, shares) == pytest.approx(np.quantile(values, shares, axis=-1).T)
