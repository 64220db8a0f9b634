"""Each of the core's fast paths, held to the general one."""

import attrs
import pytest

import regkit
from regkit.engine.orientation import Orientation
from regkit.geometry.terms import compose
from regkit.plugins.measures.ncc import Ncc
from tests.scenes import error, pair, photograph

REFERENCE = photograph(160)


@attrs.frozen
class PlainNcc:
    def score(self, reference, moving, mask):
        return Ncc().score(reference, moving, mask)


@attrs.frozen
class PlainOrientation:
    step = 2
    margin = 0

    def decompose(self, image, mask):
        return Orientation().decompose(image, mask)


@attrs.frozen
class PlainSimilarity:
    parameters = ("angle", "scale", "shift_x", "shift_y")

    def matrix(self, values):
        return compose(**values)


def paths(result):
    return {path for stage in result.stages for path in stage.paths}


def test_all_shifts_find_what_the_lattice_finds():
    moving, truth = pair(REFERENCE, angle=8, shift_x=12, shift_y=-7)
    fast, slow = (
        regkit.Pipeline("intensity", measure, "grid", "rigid", keep=1).register(
            REFERENCE, moving, limits={"angle": 10, "shift": 16}
        )
        for measure in (Ncc(), PlainNcc())
    )
    assert paths(fast) - paths(slow) == {"all-shifts"}
    assert max(error(fast, truth), error(slow, truth)) < 0.15


@pytest.mark.parametrize("terms", [{"angle": 140, "scale": 1.3}, {"angle": -20, "scale": 0.7}])
def test_turned_bands_find_what_the_warped_image_finds(terms):
    moving, truth = pair(REFERENCE, **terms)
    fast, slow = (
        regkit.Pipeline(decomposition, "ncc", "grid", "similarity", resolution=48, keep=1).register(
            REFERENCE, moving
        )
        for decomposition in (Orientation(), PlainOrientation())
    )
    assert paths(fast) - paths(slow) == {"turned-bands"}
    assert max(error(fast, truth), error(slow, truth)) < 0.5
    assert fast.score == pytest.approx(slow.score, abs=0.12)


def test_terms_climb_to_where_finite_differences_do():
    moving, truth = pair(REFERENCE, angle=3, scale=1.02, shift_x=3)
    fast, slow = (
        regkit.Pipeline("intensity", measure, "gauss-newton", "similarity").register(REFERENCE, moving)
        for measure in (Ncc(), PlainNcc())
    )
    assert paths(fast) - paths(slow) == {"terms"}
    assert max(error(fast, truth), error(slow, truth)) < 0.05


def test_a_model_that_cannot_read_a_matrix_is_fitted_to_it():
    moving, truth = pair(REFERENCE, angle=150, scale=1.4)
    assert error(regkit.register(REFERENCE, moving, model=PlainSimilarity()), truth) < 0.05


def test_peaks_keep_to_the_limits():
    moving, _ = pair(REFERENCE, shift_x=3)
    peaks = regkit.Pipeline(
        "intensity", "ncc", {"name": "grid", "precision": 2}, "translation", resolution=32
    )
    assert peaks.register(REFERENCE, moving, limits={"shift": 1}).transform.parameters["shift_x"] <= 1 + 1e-9


def test_a_search_that_cannot_finish_is_refused():
    wide = {"angle": 180, "scale": (0.2, 5), "shear_x": 1, "shift": 80}
    with pytest.raises(regkit.RegkitError, match=r"budget.*limits"):
        regkit.Pipeline("intensity", "mi", "grid", "affine").register(REFERENCE, REFERENCE, limits=wide)


def test_a_plugin_that_raises_is_named():
    @attrs.frozen
    class Faulty:
        def score(self, reference, moving, mask):
            raise KeyError("lost")

    with pytest.raises(regkit.RegkitError, match="measure Faulty raised KeyError"):
        regkit.Pipeline("intensity", Faulty(), "gauss-newton", "rigid").register(REFERENCE, REFERENCE)


def test_tiles_reach_several_samples():
    moving, truth = pair(photograph(), scale_x=1.1, shear_x=0.05, shift_x=14)
    tiles = regkit.Pipeline("orientation", "ncc", "tiles", "affine", resolution=64)
    assert error(tiles.register(photograph(), moving), truth) < 0.8
