import numpy as np
import pytest

from regkit.plugin import Planar
from regkit.plugins.evidence.fixed_pattern import FixedPattern
from regkit.plugins.evidence.separation import _without_fringes, separated
from tests.cameras import through, view
from tests.scenes import picture, texture


def at_rest(first, second):
    return FixedPattern().gather(picture(first), picture(second), Planar())


def test_it_offers_the_moving_scene_and_both_frames_without_the_pattern():
    found = at_rest(*through("column gains", view("coins"), view("coins", shift_x=14, shift_y=-9))).closer()
    assert [objection.status for objection in found.objections] == ["ambiguous"]
    assert found.rivals[0]([[128, 96]])[0] == pytest.approx([142, 87], abs=2)
    assert all(each.is_redrawn for each in found.redrawn)
    assert FixedPattern().gather(*found.redrawn, Planar()) is None


def test_frames_that_differ_only_by_noise_pass():
    found = at_rest(*through("hot pixels", view("coins"), view("coins"))).closer()
    assert (found.objections, found.rivals, found.redrawn) == ((), (), None)


def test_frames_of_two_sizes_are_not_from_one_camera():
    assert at_rest(view("coins"), view("coins")[1:]) is None


@pytest.mark.parametrize("camera", ["column gains", "hot pixels", "rings"])
def test_separated_frames_no_longer_match_where_they_lie(camera):
    def likeness(frames):
        return np.corrcoef(*(np.diff(frame).ravel() for frame in frames))[0, 1]

    frames = np.float32(through(camera, view("coins"), view("chelsea")))
    assert likeness(frames) > 0.3
    assert -0.3 < likeness(separated(*frames)) < 0.05


@pytest.mark.parametrize("shape", [(128, 128), (131, 173)])
def test_fringes_are_taken_out_of_frames_of_any_size(shape):
    y, x = np.indices(shape, np.float32)
    wave, scenes = np.sin(0.8 * x + 0.5 * y), [texture(shape, seed) for seed in (1, 2)]
    scenes = [scene / scene.std() for scene in scenes]
    mean, half = (scenes[0] + scenes[1]) / 2, (scenes[0] - scenes[1]) / 2
    clean, kept = _without_fringes(mean + 2 * wave, half)
    assert abs(np.vdot(clean, wave) / np.vdot(wave, wave)) < 0.1
    assert np.corrcoef(kept.ravel(), half.ravel())[0, 1] > 0.99
