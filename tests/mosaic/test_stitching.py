"""Finding where the tiles lie, and saying which were really placed."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np
import pytest

import regkit
from regkit import RegkitWarning, register_mosaic
from regkit.base.progress import listening
from regkit.mosaic.matching import Trial
from tests.scenes import spots, texture
from tests.tiles import SIDE, blank, errors, recorded, slide


@pytest.mark.parametrize("overlap", [0.12, 0.3, 0.6])
def test_shaded_tiles_are_placed_to_a_fraction_of_a_pixel(overlap):
    made = slide(overlap=overlap, shading=1)
    mosaic = register_mosaic(made.tiles, made.positions)
    assert mosaic.ok
    assert mosaic.model == "translation"
    assert mosaic.islands == [list(range(9))]
    assert errors(mosaic, made.truth).max() < 0.08
    assert max(tile.error for tile in mosaic) < 0.2
    assert np.min([tile.position for tile in mosaic], axis=0) == pytest.approx(0, abs=0.5)


def test_a_blank_tile_is_placed_by_a_fit_of_the_stage_and_not_trusted():
    made = slide(jitter=0.2)
    made.tiles[5] = blank()
    mosaic = register_mosaic(made.tiles, made.positions @ [[1.04, 0.02], [-0.02, 1.04]] + 5000)
    assert mosaic.flagged == [5]
    assert (mosaic[5].status, mosaic[5].island, mosaic[5].error) == ("failed", None, np.inf)
    assert "only noise" in mosaic[5].reason
    assert errors(mosaic, made.truth)[5] < 0.6
    assert {seam.tiles for seam in mosaic.seams if seam.status == "failed"} == {(2, 5), (4, 5), (5, 8)}


def test_a_tile_of_something_else_is_not_trusted():
    made = slide()
    made.tiles[4] = slide(seed=7).tiles[4]
    mosaic = register_mosaic(made.tiles, made.positions)
    assert mosaic.flagged == [4]
    assert np.delete(errors(mosaic, made.truth), 4).max() < 0.1


def test_islands_are_reported_and_each_is_right_in_itself():
    made = slide(2, 6)
    made.tiles[2], made.tiles[8] = blank(1), blank(2)
    mosaic = register_mosaic(made.tiles, made.positions)
    assert mosaic.islands == [[3, 4, 5, 9, 10, 11], [0, 1, 6, 7]]
    assert {mosaic[at].status for at in (0, 1, 6, 7)} == {"island"}
    assert errors(mosaic, made.truth, [0, 1, 6, 7])[[0, 1, 6, 7]].max() < 0.1
    assert errors(mosaic, made.truth).max() < 10


def test_a_loop_exposes_a_seam_that_matches_well_in_the_wrong_place():
    made = slide(jitter=1)
    made.tiles[4][24:-24, :18] = made.tiles[4][31:-17, :18].copy()  # as if the specimen had moved there
    mosaic = register_mosaic(made.tiles, made.positions)
    assert [seam.tiles for seam in mosaic.seams if seam.status != "aligned"] == [(3, 4)]
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.1


def test_a_repeating_pattern_is_not_trusted():
    def grating(shape):
        y, x = np.indices(shape)
        return np.float32(120 + 50 * np.sin(x * 0.7) + 50 * np.sin(y * 0.7))

    made = slide(scene=grating, overlap=0.25)
    assert not any(register_mosaic(made.tiles, made.positions))


def test_nor_is_a_fine_pattern_on_large_tiles():
    y, x = np.indices((600, 1150))
    scene, random = 120 + 50 * np.sin(x * 1.1) + 50 * np.sin(y * 1.1), np.random.default_rng(0)
    tiles = [recorded(scene[:-9, :600], random), recorded(scene[9:, 450:1050], random)]
    assert not any(register_mosaic(tiles, [(0, 0), (455, 0)]))


def wells(shape):
    y, x = np.indices(shape) % 24 - 12
    return np.float32(20 + 150 * np.exp(-(x * x + y * y) / 12))


@pytest.mark.parametrize("max_shift", [None, 30])
def test_nor_is_a_sparse_lattice_though_every_loop_closes_a_period_off(max_shift):
    made = slide(2, 2, scene=wells, overlap=0.35, jitter=1)
    thinner = regkit.TileGrid(2, 2, 0.35 - 24 / SIDE)
    assert {tile.status for tile in register_mosaic(made.tiles, thinner, max_shift=max_shift)} == {
        "ambiguous"
    }


def test_a_lattice_is_placed_only_with_a_bound_under_half_its_period():
    made = slide(2, 2, scene=wells, overlap=0.3, jitter=3)
    assert not any(register_mosaic(made.tiles))
    mosaic = register_mosaic(made.tiles, made.positions, max_shift=8)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_parallel_fibres_do_not_hold_a_tile_along_them(seed):
    def fibres(shape):
        y, x = np.indices(shape)
        profile = cv2.GaussianBlur(np.random.default_rng(seed).normal(120, 100, (1, 600)), (0, 0), 2)[0]
        return np.float32(np.interp(0.8 * x + 0.6 * y, np.arange(600), profile))

    made = slide(2, 2, scene=fibres, overlap=0.33, seed=seed)
    assert not any(register_mosaic(made.tiles, regkit.TileGrid(2, 2, 0.15)))


def test_what_is_fixed_to_the_camera_is_not_taken_for_the_scene():
    random = np.random.default_rng(0)
    pattern = (
        100 + random.normal(0, 4, SIDE) + random.normal(0, 4, (SIDE, 1)) - 3 * (texture((SIDE,) * 2) > 150)
    )
    empty = [recorded(pattern, random) for _ in range(9)]
    assert not any(register_mosaic(empty, slide().positions))
    assert not any(register_mosaic(empty))
    made = slide(4, 4, scene=lambda shape: texture(shape) / 3, overlap=0.2)
    mosaic = register_mosaic([tile + recorded(pattern, random, 0) for tile in made.tiles], made.positions)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.5


def test_a_scene_that_looks_like_noise_is_still_matched():
    made = slide(2, 2, scene=lambda shape: np.float32(np.random.default_rng(0).normal(120, 20, shape)))
    mosaic = register_mosaic(made.tiles, made.positions)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.1


@pytest.mark.parametrize("scale", [(0.65, 0.65), (1, -1), (-1, -1), (1.2, 1.2)])
def test_positions_in_microns_or_backwards_are_fitted_and_said_to_be(scale):
    made = slide(overlap=0.2)
    with pytest.warns(RegkitWarning, match="check their unit"):
        mosaic = register_mosaic(made.tiles, made.positions * scale)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.1


def test_the_search_widens_for_a_tile_that_is_far_off_unless_it_is_bounded():
    made = slide(overlap=0.3, jitter=1)
    made.positions[4] += 8, 27
    mosaic = register_mosaic(made.tiles, made.positions)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.1
    assert register_mosaic(made.tiles, made.positions, max_shift=10).flagged == [4]


@pytest.mark.parametrize("angle", [0.5, 1.5, 4])
def test_turned_tiles_need_a_rigid_model_and_never_mislead_without_it(angle):
    made = slide(overlap=0.3, angle=angle)
    rigid = register_mosaic(made.tiles, made.positions, model="rigid")
    assert rigid.ok
    assert errors(rigid, made.truth).max() < 0.15
    stiff = register_mosaic(made.tiles, made.positions)
    assert not any(stiff) or errors(stiff, made.truth)[[tile.ok for tile in stiff]].max() < 4


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("translation", {}),
        ("rigid", {"angle": 180}),
        ("similarity", {"angle": 5, "scale": 0.04}),
        ("affine", {"shear_x": 0.04, "scale_x": 0.03}),
    ],
)
def test_with_no_positions_neighbours_are_found_and_the_model_is_chosen(model, terms):
    made, order = slide(overlap=0.42, **terms), np.random.default_rng(1).permutation(9)
    mosaic = register_mosaic([made.tiles[at] for at in order])
    assert (mosaic.model, mosaic.ok) == (model, True)
    assert errors(mosaic, made.truth[order]).max() < 0.3


def test_with_no_positions_strangers_are_set_aside_clear_of_the_rest():
    made = slide(2, 2, overlap=0.4)
    mosaic = register_mosaic([blank(), *made.tiles, slide(seed=5).tiles[0]])
    assert mosaic.flagged == [0, 5]
    places = np.array([tile.position for tile in mosaic])
    for at in 0, 5:
        assert (np.abs(np.delete(places, at, 0) - places[at]).max(1) > SIDE).all()


@pytest.mark.parametrize("placed", [True, False])
def test_the_pairs_that_are_tried_grow_with_the_tiles(placed, monkeypatch):
    tried, register = [], Trial.__call__
    monkeypatch.setattr(Trial, "__call__", lambda self, *tiles: tried.append(1) or register(self, *tiles))
    made = slide(6, 6, overlap=0.35)
    assert register_mosaic(made.tiles, made.positions if placed else None).ok
    assert 60 <= len(tried) <= 85


def test_sparse_spots_are_placed_or_flagged():
    def beads(shape):
        centres = np.random.default_rng(3).uniform(0, shape[0], (300, 2))
        return np.float32(10 + 100 * spots(shape, centres, 2))

    made = slide(4, 4, scene=beads)
    mosaic = register_mosaic(made.tiles, made.positions)
    trusted = [tile.ok for tile in mosaic]
    assert sum(trusted) >= 10
    assert errors(mosaic, made.truth)[trusted].max() < 0.5


def test_tiles_may_differ_in_size_and_have_gaps():
    made = slide(overlap=0.25)
    tiles = [np.float32(tile[:, :90] if at % 3 == 2 else tile) for at, tile in enumerate(made.tiles)]
    tiles[4][:50, :20] = np.nan
    mosaic = register_mosaic(tiles, made.positions)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.1


def test_the_answer_is_the_same_on_any_workers_and_progress_is_told():
    made, told, threads = slide(overlap=0.4), set(), cv2.getNumThreads()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for positions in made.positions, None:
            with listening(lambda label, done, total: told.add(label)):
                own = register_mosaic(made.tiles, positions)
            other = register_mosaic(made.tiles, positions, executor=pool)
            assert np.allclose([tile.position for tile in own], [tile.position for tile in other], atol=1e-4)
    assert cv2.getNumThreads() == threads
    assert told == {"tiles", "pairs", "keypoints"}


def test_another_pipeline_can_register_the_pairs():
    made = slide(2, 2, overlap=0.4)
    tiles = [6000 - tile if at in (1, 2) else tile for at, tile in enumerate(made.tiles)]
    assert not register_mosaic(tiles, made.positions)
    edges = regkit.Pipeline("orientation", "ncc", "overlap-search", "translation", evidence=["edges"])
    mosaic = register_mosaic(tiles, made.positions, pipeline=edges)
    assert mosaic.ok
    assert errors(mosaic, made.truth).max() < 0.3
