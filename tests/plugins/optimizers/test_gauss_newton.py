import attrs
import pytest

import regkit
from tests.scenes import error, pair, texture


@attrs.frozen
class Watched:
    """Grey values, and a list of the widths that they were asked for at."""

    widths: list = attrs.field(factory=list, eq=False)
    step = 1

    def decompose(self, image, mask):
        self.widths.append(image.shape[1])
        return image[None]


@pytest.mark.parametrize(("clutter", "finest", "within"), [(0, True, 0.02), (2, False, 0.5)])
def test_only_a_worthwhile_match_goes_on_from_half_the_resolution(clutter, finest, within):
    scene, watched = texture((256, 256), sigmas=(2,)), Watched()
    moving, truth = pair(scene + clutter * texture((256, 256), 1, sigmas=(2,)), shift_x=1.3)
    climb = {"name": "gauss-newton", "budget": 10**6, "worthwhile": 0.9, "halved": 64}
    first = regkit.Pipeline("orientation", "mi", "gauss-newton", "translation", resolution=32, overlap=0.9)
    last = regkit.Pipeline(watched, "ncc", climb)
    result = regkit.Cascade([first, last]).register(scene, moving)
    assert (max(watched.widths) > 200) == finest
    assert error(result, truth) < within


def test_halving_needs_a_score_to_go_on_from():
    with pytest.raises(regkit.SpecError, match="'halved' needs 'worthwhile'"):
        regkit.Pipeline("intensity", "ncc", {"name": "gauss-newton", "halved": 64}, "rigid")
