import numpy as np

import regkit
from regkit import testing
from regkit.synthetic import two_contrast_pair


@testing.parametrize("edge-strength", "charbonnier", "hill-climb", "zoom")
def test_conforms(check):
    check()


def test_the_preset_finds_a_zoom():
    reference = two_contrast_pair(192).reference
    truth = regkit.Planar([[1.05, 0, -1], [0, 1.05, -8]])
    moving = regkit.warp(reference, truth.inverse)
    result = regkit.register(reference, moving, pipeline="focus-stack")
    corners = [[0, 0], [191, 191]]
    assert result.model == "zoom"
    np.testing.assert_allclose(result.transform(corners), truth(corners), atol=0.3)
