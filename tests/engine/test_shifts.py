import numpy as np

import regkit
from regkit.engine.shifts import ShiftSearch
from regkit.geometry.matrices import rotation, translation
from regkit.plugin import Orientation
from regkit.plugins.measures.ncc import Ncc
from tests.scenes import error, picture, texture

STRIP = texture((40, 1500))


def test_two_strips_are_spared_the_turns_at_which_they_only_cross():
    search = ShiftSearch(picture(STRIP), picture(STRIP), Orientation(), Ncc(), 32, 0.3, None)
    turns = np.array([rotation(np.radians(angle))[:2, :2] for angle in (0, 3, 45, 90, 177)])
    assert search._crossing([np.eye(3)], turns).tolist() == [False, False, True, True, False]


def test_a_strip_that_is_upside_down_is_still_found():
    result = regkit.register(STRIP, STRIP[::-1, ::-1], model="rigid")
    assert result.ok, result.reason
    assert error(result, translation(1499, 39) @ rotation(np.pi)) < 0.05
