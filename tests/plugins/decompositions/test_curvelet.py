import numpy as np
import pytest
from curvelets.numpy import UDCT

from regkit.plugins.decompositions.curvelet import Curvelet


@pytest.mark.parametrize("scales", [2, 3, 4])
@pytest.mark.parametrize(("multiple", "gain"), [(0.5, 1), (1, 1), (1.5, 0.5**0.5), (2, 0), (2.7, 0)])
def test_the_coarsest_band_is_flat_to_its_corner_frequency_and_zero_at_twice_that(scales, multiple, gain):
    curvelet = Curvelet(scales=scales)
    radians = 2 * np.pi * multiple / (3 * 2 ** (scales - 1))
    image = np.tile(np.cos(radians * np.arange(256)), (16, 1)).astype(np.float32)
    centres = np.arange(256).reshape(-1, curvelet.step).mean(axis=1)
    band = curvelet.decompose(image, np.ones(image.shape, bool))[0, 1]
    np.testing.assert_allclose(band[20:-20], gain * np.cos(radians * centres)[20:-20], atol=0.005)


@pytest.mark.parametrize("axis", range(3))
def test_a_volume_is_filtered_alike_along_each_axis(axis):
    image = np.tile(np.random.default_rng(0).random(40, np.float32), (4, 1))
    volume = np.moveaxis(np.tile(image, (6, 1, 1)), 2, axis)
    found = Curvelet().decompose(volume, np.ones(volume.shape, bool))[0]
    expected = Curvelet().decompose(image, np.ones(image.shape, bool))
    np.testing.assert_allclose(np.moveaxis(found, axis, 2), np.tile(expected, (3, 1, 1)), atol=1e-5)


def test_wedges_are_the_packages_taken_at_the_centres_of_blocks():
    def ripples(shift):
        y, x = np.mgrid[:192, :192] + shift - 96
        return np.float32(np.exp(-(x * x + y * y) / 200) * np.cos(x + 0.01 * y * y + 0.4 * y))

    _, wedges, _ = UDCT(shape=(192, 192), num_scales=3).forward(ripples(1.5))
    expected = np.abs([wedge for direction in wedges for wedge in direction])
    found = Curvelet(bands="wedges").decompose(ripples(0), np.ones((192, 192), bool))
    inner = np.s_[:, 10:-10, 10:-10]  # The package wraps round at the borders, and we mirror.
    np.testing.assert_allclose(found[inner] / found.max(), expected[inner] / expected.max(), atol=0.02)


def test_only_the_approximation_can_be_turned():
    assert hasattr(Curvelet(), "turn")
    assert not hasattr(Curvelet(bands="wedges"), "turn")
