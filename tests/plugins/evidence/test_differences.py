import math

import pytest

from regkit.geometry.matrices import translation
from regkit.plugin import Planar
from regkit.plugins.evidence.differences import Differences
from tests.scenes import picture, texture

SCENE = texture((200, 200))


def examined(moving, shift=0.0):
    return Differences().gather(picture(SCENE), picture(moving), Planar(translation(shift, 0))).closer()


@pytest.mark.parametrize("planted", [0.05, 0.2, 0.5])
def test_it_measures_a_planted_error(planted):
    least, most = examined(SCENE, planted).error
    assert 0.8 * planted < least == most < 1.5 * planted


def test_it_has_nothing_to_say_of_unrelated_images():
    found = examined(texture((200, 200), 1))
    assert (found.error, found.objections, found.significance) == ((0, math.inf), (), 0)


def test_it_says_where_the_images_are_unrelated():
    other = SCENE.copy()
    other[:, 100:] = texture((200, 100), 1)
    (objection,) = examined(other).objections
    assert objection.status == "failed"
    assert "unrelated, around (1" in objection.reason


def test_a_part_that_is_blank_in_one_image_is_no_objection():
    veiled = SCENE.copy()
    veiled[:, 100:] = 128 + 0.02 * texture((200, 100), 1)
    assert not examined(veiled).objections
