import numpy as np
import pytest
from scipy import ndimage

from regkit.engine.peaks import correlated, likeliest, remoteness


@pytest.mark.parametrize("shift", [(7.3, -4.6), (-3.4, 2.2, 1.5)])
def test_a_peak_is_placed_between_samples(shift):
    shape = (60, 64) if len(shift) == 2 else (24, 30, 32)
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=np.add(shape, 20)), 1.2)
    window = (None, *[slice(10, -10)] * len(shape))
    first, second = (np.float32(each[window]) for each in (ndimage.shift(scene, shift[::-1]), scene))
    (found,), _, (clearness,) = likeliest(correlated(first, second)[None], 0)
    assert found == pytest.approx(shift, abs=0.12)
    assert clearness > 8


@pytest.mark.parametrize(("far", "due"), [(6.5, (1, 2)), (12, (-24, 30))])
def test_a_far_peak_must_be_clearly_higher_than_a_near_one(far, due):
    surface = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    surface[2, 1], surface[30, -24] = 6, far
    assert likeliest(surface[None], remoteness((64, 64)))[0][0] == pytest.approx(due, abs=0.3)
