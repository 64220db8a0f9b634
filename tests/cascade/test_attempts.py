"""Which further attempts are made, and when they stop."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from tests.scenes import error, pair, photograph, texture

NEAR = "intensity", "ncc", "gauss-newton"


def names(result):
    return [stage.name for stage in result.stages]


def attempted(*stages, **options):
    """The stages that run on unrelated images."""
    cascade = regkit.Cascade([regkit.Pipeline(*NEAR, ["similarity", "affine"]), *stages])
    return names(cascade.register(texture((64, 64)), texture((64, 64), 1), **options))


@pytest.mark.parametrize(("model", "runs"), [("similarity", False), ("affine", True), (None, True)])
def test_a_stage_is_left_out_if_the_model_is_stiffer_than_it_needs(model, runs):
    stage = regkit.Pipeline(*NEAR, "affine", when="doubt", needs="affine", name="slant")
    assert ("slant" in attempted(stage, model=model)) == runs


@pytest.mark.parametrize(("earlier", "runs"), [("intensity", False), ("matched-tones", True)])
def test_a_stage_gives_way_only_to_one_that_suits_the_images(earlier, runs):
    first = regkit.Pipeline(earlier, *NEAR[1:], "similarity", when="doubt", name="first")
    second = regkit.Pipeline(*NEAR, "similarity", when="doubt", unless="first", name="second")
    assert ("second" in attempted(first, second)) == runs


def test_a_faint_match_that_stands_alone_is_reworked_and_not_searched_for_again():
    scene = texture((256, 256), sigmas=(3, 8))
    noises = [0.95 * texture((256, 256), seed, sigmas=(1,)) for seed in (1, 2)]
    moving, truth = pair(scene + noises[0], angle=30, shift_x=8)
    result = regkit.register(noises[1] - scene, moving, model="similarity")
    assert result.ok
    assert error(result, truth) < 2
    assert "tiles" in names(result)
    assert "thorough" not in names(result)


def test_a_strong_match_that_misses_a_tight_tolerance_is_not_searched_for_again():
    reference, places = photograph(), np.indices((256, 256), float)
    moving = ndimage.map_coordinates(reference, places + 1.2 * np.sin(places[::-1] / 30), mode="nearest")
    result = regkit.register(reference, moving, model="similarity", tolerance=0.3)
    assert not result.ok
    assert "tolerance" in result.reason
    assert "thorough" not in names(result)


@pytest.mark.parametrize("seed", range(3))
def test_a_guess_that_nothing_supports_stays_near_the_callers_start(seed):
    images = (texture((128, 128), 2 * seed + which, sigmas=(1,)) for which in range(2))
    result = regkit.register(*images, model="similarity", initial=np.eye(3))
    assert not result.ok
    assert error(result, np.eye(3)) < 16


def grain(seed, sigma, shape=(256, 256)):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return values / values.std()


@pytest.mark.parametrize("side", [90, 120])
def test_a_thing_that_stands_twice_does_not_end_the_search_for_a_slanted_scene(side):
    scene = grain(0, 2.5) + grain(1, 6) / 2
    moving, truth = pair(scene, fill=np.nan, angle=25, shear_x=0.4)
    scene[10 : 10 + side, 10 : 10 + side] = moving[60 : 60 + side, 110 : 110 + side] = grain(
        2, 2.5, (side, side)
    )
    result = regkit.register(scene + grain(3, 1.5) / 2, grain(4, 1.5) / 2 - moving)
    assert error(result, truth) < 1
