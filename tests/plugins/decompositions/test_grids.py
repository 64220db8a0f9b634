"""What the wavelet and curvelet decompositions promise about their grids."""

import numpy as np
import pytest

from regkit.plugins.decompositions.curvelet import Curvelet
from regkit.plugins.decompositions.dtcwt import Dtcwt
from regkit.plugins.decompositions.dwt import Dwt

pytestmark = pytest.mark.parametrize(
    "decomposition",
    [
        Dtcwt(levels=[1]),
        Dtcwt(),
        Dtcwt(levels=[2, 3]),
        Curvelet(),
        Curvelet(scales=4),
        Curvelet(bands="wedges"),
        Dwt(),
        Dwt(levels=[1, 2]),
        Dwt(wavelet="db4", levels=[2]),
        Dwt(wavelet="bior4.4"),
        Dwt(wavelet="db2", levels=[2], bands="detail"),
    ],
    ids=repr,
)


def decompose(decomposition, image):
    return decomposition.decompose(image, np.ones(image.shape, bool))


def test_samples_lie_at_the_centres_of_their_blocks(decomposition):
    # Dots at every place in a block of 8 average out what subsampling does to any one of them.
    places, energy = np.arange(60, 68), 0
    for row in places:
        for column in places:
            image = np.zeros((128, 128), np.float32)
            image[row, column] = 1
            bands = decompose(decomposition, image)
            energy += bands if getattr(decomposition, "bands", "") == "approximation" else bands**2
    centres = np.arange(128).reshape(-1, decomposition.step).mean(axis=1)
    for band in energy:
        found = [np.average(centres, weights=band.sum(axis=axis)) for axis in (0, 1)]
        np.testing.assert_allclose(found, places.mean(), atol=0.1)


@pytest.mark.parametrize("samples", [(1, 1), (1, 5), (3, 2), (7, 9)])
def test_any_whole_number_of_blocks_will_do(decomposition, samples):
    image = np.random.default_rng(0).random(np.multiply(samples, decomposition.step), np.float32)
    image.flags.writeable = False
    bands = decompose(decomposition, image[:, ::-1])
    assert (bands.shape[1:], bands.dtype) == (samples, np.float32)
    assert np.isfinite(bands).all()


def test_borders_are_not_edges(decomposition):
    bands = decompose(decomposition, np.ones((32, 48), np.float32))
    assert np.ptp(bands, axis=(1, 2)).max() < 1e-4
