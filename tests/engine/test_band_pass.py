import numpy as np
import pytest

from regkit.plugin import BandPass
from tests.cameras import noisy
from tests.scenes import spots, texture

ALL = np.ones((128, 128), bool)


def band(image, **options):
    return BandPass(**options).decompose(np.float32(image), ALL)[0]


def test_shading_is_left_out():
    assert np.abs(band(np.indices(ALL.shape)[1])[16:-16, 16:-16]).max() < 1e-3


def test_evening_out_lets_a_faint_half_count():
    image = (texture(ALL.shape, sigmas=(1.5,)) - 128) * np.repeat([1, 0.3], 64)
    plain, even = (b[:, 72:].std() / b[:, :56].std() for b in (band(image), band(image, even=True)))
    assert plain == pytest.approx(0.3, abs=0.07)
    assert even > 1.5 * plain


def test_a_floor_takes_out_the_noise_and_keeps_a_bead():
    cored = band(noisy([30 * spots(ALL.shape, [(40, 70)], 1.5)], 1)[0], floor=3)
    assert np.mean(cored != 0) < 0.03
    assert np.unravel_index(cored.argmax(), ALL.shape) == (70, 40)
