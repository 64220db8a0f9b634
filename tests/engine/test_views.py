import attrs
import numpy as np
import pytest

from regkit.engine.views import whole_view
from tests.scenes import picture, texture


@attrs.frozen
class Gain:
    gain: object = attrs.field(repr=False, eq=False)
    step = 1

    def decompose(self, image, mask):
        return np.float32(image[None] * self.gain)


@pytest.mark.parametrize("kind", [float, np.array])
def test_plugins_share_bands_only_if_all_their_fields_are_equal(kind):
    image = picture(texture((40, 40)))
    first, second, again = (whole_view(image, Gain(kind(gain)), np.eye(3)) for gain in (1, 2, 1))
    assert second.bands == pytest.approx(2 * first.bands)
    assert again is first
