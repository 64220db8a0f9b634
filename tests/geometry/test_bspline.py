import itertools

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit.files.saved import save_transform
from regkit.geometry.bspline import BSplineTransform, linear_part
from regkit.geometry.matrices import indices, lattice
from regkit.geometry.spline import ControlGrid, Knots
from regkit.warping import at_resolution, tiles
from tests.bends import MOVING, REFERENCE, bent

FAR = lattice((400, 400), 60) - 150  # most of them lie beyond the control points


def test_the_field_is_scipys_spline_with_its_edge_repeated():
    curved = bent()
    grid = curved.grid
    places = (FAR - (grid.x.first, grid.y.first)) / (grid.x.spacing, grid.y.spacing) + 40
    padded = np.pad(curved.shifts, ((0, 0), (40, 40), (40, 40)), "edge")
    literal = [ndimage.map_coordinates(axis, places.T[::-1], prefilter=False) for axis in padded]
    np.testing.assert_allclose(grid.at(curved.shifts, FAR).T, literal, atol=1e-9)


def test_a_grid_holds_a_cubic_exactly():
    def cubic(points):
        x, y = points.T / 50
        return np.column_stack([x**3 - x * y, y * y * x])

    grid, points = ControlGrid(Knots.over(0, 99, 5), Knots.over(0, 59, 7)), lattice((60, 100), 23)
    np.testing.assert_allclose(grid.at(grid.fit(cubic(grid.nodes)), points), cubic(points), atol=1e-9)


def test_a_bend_that_nearly_folds_maps_there_and_back():
    curved = bent(7.5)
    assert 0 < curved.least_area < 0.25
    np.testing.assert_allclose(curved.inverse(curved(FAR)), FAR, atol=1e-7)
    np.testing.assert_allclose(curved(curved.inverse(FAR)), FAR, atol=1e-7)


@pytest.mark.parametrize("size", [3.0, 12.0])
def test_least_area_is_the_least_determinant(size):
    curved = bent(size)
    back = (curved.planar @ curved.inverse @ regkit.Planar([[0.5, 0, -40], [0, 0.5, -40]])).map_pixels(
        (360, 400)
    )
    least = 4 * np.linalg.det(np.stack(np.gradient(back, axis=(1, 0)), axis=3)).min()
    assert curved.least_area == pytest.approx(least, abs=0.05)


def test_points_that_are_missing_or_none_pass_through():
    assert np.isnan(bent()([[np.nan, 1], [2, 3]])).any(1).tolist() == [True, False]
    assert bent()(np.empty((0, 2))).shape == bent().inverse(np.empty((0, 2))).shape == (0, 2)


@pytest.mark.parametrize("first", [[[2, 0, -5], [0, 0.5, 3]], [[1, 0.2, 0], [0, 1, 0]]])
def test_the_fast_path_over_pixels_is_the_mapping_of_points(first):
    pixels = np.indices((20, 30))[::-1].transpose(1, 2, 0)
    for transform, within in (bent(), 1e-3), (bent().inverse, 1e-9), (bent(seed=1) @ bent().inverse, 1e-9):
        chain = transform @ regkit.Planar(first)
        np.testing.assert_allclose(chain.map_pixels((20, 30)), chain(pixels), atol=within)


@pytest.mark.parametrize(
    ("shape", "spacing"), [((150, 201), 3), ((300, 400), 40), ((5, 61, 70), 2), ((40, 33, 50), 9)]
)
def test_the_solved_way_over_a_large_grid_misses_no_lone_bump(shape, spacing):
    grid = ControlGrid(*(Knots(-spacing, spacing, side // spacing + 4) for side in shape[::-1]))
    shifts = np.random.default_rng(0).uniform(-0.7 * spacing, 0.7 * spacing, grid.shape)
    shifts *= np.random.default_rng(1).random(grid.shape[1:]) < 0.02
    flat = np.eye(len(shape) + 1)
    flat[0, 1:] = 0.1
    curved = BSplineTransform(regkit.Linear(flat), grid, shifts)
    assert curved.least_area < 0.9
    np.testing.assert_allclose(
        curved.map_pixels(shape).reshape(-1, len(shape)), curved(indices(shape)), atol=0.02
    )


def test_it_warps_dots_to_where_it_maps_them_in_any_tiles(monkeypatch):
    curved, dot = bent(), np.array([47.3, 38.6])
    rows, columns = np.indices(MOVING.shape)
    image = np.exp(-((columns - dot[0]) ** 2 + (rows - dot[1]) ** 2) / 4).astype(np.float32)
    whole = regkit.warp(image, curved)
    assert whole.shape == REFERENCE.shape
    np.testing.assert_allclose(ndimage.center_of_mass(whole)[::-1], curved(dot), atol=0.1)
    monkeypatch.setattr(tiles, "POINTS_TILE", 17)
    np.testing.assert_allclose(regkit.warp(image, curved), whole, atol=1e-5)
    labels = np.where(image > 0.2, 2**24 + 1, 7)
    assert set(np.unique(regkit.warp(labels, curved, labels=True))) == {0, 7, 2**24 + 1}


@pytest.mark.parametrize("make", [lambda t: t, lambda t: t.inverse, lambda t: at_resolution(t, 2)])
def test_it_is_saved_and_loaded(tmp_path, make):
    transform = make(bent())
    save_transform(tmp_path / "t.json", transform)
    loaded = regkit.load_transform(tmp_path / "t.json")
    assert (loaded.reference, loaded.moving) == (transform.reference, transform.moving)
    np.testing.assert_allclose(loaded(FAR), transform(FAR), atol=1e-8)


@pytest.mark.parametrize(("old", "new"), [('"count": 9', '"count": 10'), ('"spacing": ', '"spacing": -')])
def test_a_damaged_file_is_refused(tmp_path, old, new):
    save_transform(path := tmp_path / "t.json", bent())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(regkit.InputError, match=r"t\.json.*(shape|distance)"):
        regkit.load_transform(path)


def test_it_has_a_planar_part_but_no_matrix():
    curved = bent()
    with pytest.raises(regkit.InputError, match="curved"):
        _ = curved.matrix
    flat = BSplineTransform(regkit.Planar([[1, 0.1, 3], [0, 2, 4]]), curved.grid, 0 * curved.shifts)
    for transform in flat, flat @ regkit.Planar():
        np.testing.assert_allclose(linear_part(transform, MOVING.shape), flat.planar.matrix, atol=1e-9)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_volume_s_bend_maps_any_upright_grid_as_it_maps_points(order):
    grid = ControlGrid(Knots(0, 4, 5), Knots(-2, 3, 6), Knots(1, 5, 4))
    flat = regkit.Linear(np.eye(4) + np.triu(np.full((4, 4), 0.1), 1))
    curved = BSplineTransform(flat, grid, np.random.default_rng(0).normal(0, 0.5, grid.shape))
    back = curved.inverse @ regkit.Linear(np.diag([2, -1.5, 3, 1])[:, [*order, 3]] + np.eye(4, k=3))
    np.testing.assert_allclose(back.map_pixels((4, 5, 6)).reshape(-1, 3), back(indices((4, 5, 6))), atol=1e-9)
