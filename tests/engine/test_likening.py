"""Pairs in which one image shows what the other cannot: PET against MR, and far-apart exposures."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit.engine.likening import MatchedBlur, MatchedTones, edge_width
from regkit.geometry.frame import Frame, PixelSize
from regkit.plugins.evidence.detail import Detail
from regkit.plugins.evidence.edges import Edges
from tests.scenes import error, pair, photograph, picture, texture


def head(seed):
    """A slice of MR, with a dark skull and a bright scalp, and a tracer's uptake in its brain alone."""
    y, x = np.indices((256, 256)) - 127.5
    radius = np.hypot(x / 0.8, y) + 0.03 * (texture((256, 256), seed + 1, sigmas=(16,)) - 128)
    folds = texture((256, 256), seed, sigmas=(3, 5))
    folds = 25 * (folds - folds.mean()) / folds.std()
    brain, grey = radius < 88, (folds > 8) | (radius > 80)
    sulci, scalp = folds > 35, (radius > 96) & (radius < 103)
    mr = brain * ~sulci * (150 - 40 * grey) + 230 * scalp
    mr = ndimage.gaussian_filter(np.float32(mr), 0.6) + np.random.default_rng(seed).normal(0, 4, mr.shape)
    return np.abs(mr), ndimage.gaussian_filter(np.float32(brain * ~sulci * (60 + 140 * grey)), 3)


def exposures():
    """One frame is black but for the sky, and in the other all but the shadows is burnt out."""
    light = 2 ** (photograph() / 20)
    dark, bright = light / light.max(), light / np.percentile(light, 35)
    return [np.round(255 * np.minimum(frame, 1)) for frame in (dark, bright)]


def sized(pixels, millimetres):
    return regkit.Image.of(pixels, Frame(pixels.shape, pixel_size=PixelSize(millimetres, millimetres)))


@pytest.mark.parametrize(("seed", "angle", "scale"), [(0, 130, 1.2), (2, -50, 0.9)])
def test_the_default_lays_a_pet_brain_in_the_skull_and_trusts_it(seed, angle, scale):
    mr, pet = head(seed)
    moving, truth = pair(pet, angle=angle, scale=scale, shift_x=9)
    result = regkit.register(mr, moving, tolerance=4)
    assert result.ok
    assert error(result, truth) < 3


def test_another_heads_pet_is_not_trusted():
    assert not regkit.register(head(0)[0], head(5)[1], model="similarity").ok


def test_stated_pixel_sizes_fix_the_scale_of_a_smooth_image_with_a_wide_field():
    mr, pet = head(0)
    moving, truth = pair(pet, (200, 200), angle=70, scale=3, shift_y=12)
    result = regkit.register(sized(mr, 1), sized(moving, 3), tolerance=4)
    assert result.transform.parameters["scale_x"] == pytest.approx(3, abs=0.005)
    assert error(result, truth) < 2


def test_pixel_sizes_that_are_wrong_do_not_hold_a_sharp_pair():
    moving, truth = pair(reference := photograph(), angle=20, scale=1.3)
    result = regkit.register(sized(reference, 1), sized(moving, 1))
    assert result.ok
    assert error(result, truth) < 0.1


def test_only_the_sharper_image_is_redrawn_whichever_it_is():
    mr, pet = map(picture, head(0))
    assert edge_width(pet) > 1.5 * edge_width(mr)
    softened, same = MatchedBlur().prepare(mr, pet)
    assert same is pet
    assert edge_width(softened) > 1.3 * edge_width(mr)
    assert MatchedBlur().prepare(pet, mr) == (pet, softened)


def test_a_small_sharp_crop_is_not_taken_for_a_smooth_image():
    scene = texture((400, 400))
    crop = scene[200:264, 100:164] + np.random.default_rng(0).normal(0, 8, (64, 64))
    result = regkit.register(scene, crop, model="translation")
    assert result.ok
    assert result.error < 1
    assert result.transform([0, 0]) == pytest.approx([100, 200], abs=0.3)


def test_exposures_become_alike_once_both_are_cut_to_the_tones_that_they_share():
    dark, bright = map(picture, exposures())
    first, second = MatchedTones().prepare(dark, bright)
    assert np.corrcoef(dark.pixels.ravel(), bright.pixels.ravel())[0, 1] < 0.6
    assert np.corrcoef(first.pixels.ravel(), second.pixels.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("decomposition", [MatchedBlur(), MatchedTones()])
def test_a_stage_that_does_not_suit_the_images_is_passed_over_unless_it_always_runs(decomposition):
    parts = decomposition, "ncc", "gauss-newton", "translation"
    stages = regkit.Pipeline(*parts, name="first"), regkit.Pipeline(*parts, name="further", when="doubt")
    result = regkit.Cascade(stages).register(texture((96, 96), 1), texture((96, 96), 2))
    assert not result.ok
    assert [stage.name for stage in result.stages] == ["first"]


def test_a_wide_black_margin_does_not_hide_that_an_image_is_smooth():
    mr, pet = head(0)
    assert MatchedBlur().prepare(picture(mr[20:-20, 40:-40]), picture(np.pad(pet, 50))) is not None


def test_a_smooth_images_error_allows_for_its_blur_and_its_grey_values_have_no_say():
    mr, pet = map(picture, head(0))
    found = Edges().gather(mr, pet, regkit.Planar())
    assert 0.39 <= found.error[0] / (256 * edge_width(pet)) <= 0.81
    assert Detail().gather(mr, pet, regkit.Planar()) is None
