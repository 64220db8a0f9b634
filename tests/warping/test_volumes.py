import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from regkit import InputError, Linear, Planar, RegkitWarning, Volume, warp
from regkit.geometry.matrices import indices, scaling, translation
from regkit.geometry.transform import Chain
from regkit.warping import blocks
from tests.volumes import MOTION, grid, scan, scans, truth

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")
REFERENCE, MOVING = scans()
PLACES = truth().inverse(indices(REFERENCE.frame.shape)).T[::-1].reshape(3, *REFERENCE.frame.shape)
ENDS = np.reshape(MOVING.frame.shape, (3, 1, 1, 1))
INSIDE = ((PLACES >= -0.5) & (PLACES + 0.5 < ENDS)).all(axis=0)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 20)


@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint16"])
@pytest.mark.parametrize("as_matrix", [True, False])
def test_it_is_what_scipy_gives_on_the_whole(interpolation, order, dtype, as_matrix):
    voxels, transform = MOVING.voxels.astype(dtype), truth()
    if not as_matrix:
        transform = Chain((transform,), reference=REFERENCE.frame, moving=MOVING.frame)
    found = warp(Volume(voxels, MOVING.affine), transform, interpolation=interpolation, fill=7)
    wanted = ndimage.map_coordinates(voxels.astype(float), PLACES, order=order, mode="nearest")
    assert (found.frame, found.voxels.dtype) == (REFERENCE.frame, dtype)
    assert_array_equal(found.mask, INSIDE)
    # Before version 5, OpenCV rounds positions to 1/32 of a voxel.
    assert_allclose(found.voxels, np.where(INSIDE, wanted, 7), atol=1e-4 if dtype == "float64" else 4)


def test_ct_is_padded_with_air_and_other_signed_values_are_not():
    ct = np.where(MOVING.voxels < 450, -1000, MOVING.voxels).astype(np.int16)
    assert set(warp(ct, truth())[~INSIDE]) == {-1000}
    phase = np.random.default_rng(0).integers(-4096, 4096, ct.shape, dtype=np.int16)
    assert set(warp(phase, truth())[~INSIDE]) == {0}


def test_labels_stay_labels_unasked():
    labels = np.array([0, 17, 53, 2**40 + 1])[
        np.digitize(ndimage.gaussian_filter(MOVING.voxels, 2), (500, 560, 620))
    ]
    with pytest.warns(RegkitWarning, match="looks like a mask or labels"):
        assert set(np.unique(warp(labels, truth()))) == {0, 17, 53, 2**40 + 1}


def test_a_gap_does_not_bleed():
    voxels = np.full(MOVING.frame.shape, 5, np.float32)
    voxels[10:15, 10:20, 10:20] = np.nan
    found = warp(Volume(voxels, MOVING.affine), truth())
    assert 300 < np.count_nonzero(INSIDE & ~found.mask) < 700
    assert_allclose(found.voxels[found.mask], 5, rtol=1e-6)
    assert np.isnan(found.voxels[~found.mask]).all()


def test_another_grid_in_the_moving_space_is_placed_by_its_header():
    other = scan((50, 50, 50), grid((50, 50, 50), (1.5, 1.5, 1.5), angle_x=-40), MOTION)
    found = warp(other, truth())
    assert found.mask.mean() > 0.5
    assert abs(found.voxels - REFERENCE.voxels)[found.mask].mean() < 0.1 * REFERENCE.voxels.std()
    with pytest.raises(InputError, match="lies clear of"):
        warp(Volume(other.voxels, translation(900, 0, 0) @ other.affine), truth())


def test_channels_move_alike_and_keep_their_axis():
    found = warp(np.stack([MOVING.voxels, 2 * MOVING.voxels]), truth(), channel_axis=0)
    assert_array_equal(found, [warp(MOVING.voxels, truth()), 2 * found[0]])


def test_shrinking_does_not_alias():
    stripes = np.broadcast_to(np.float32(np.arange(60) % 2), (20, 20, 60))
    assert_allclose(warp(stripes, Linear(scaling(1 / 3, 1, 1)))[:, :, 2:18], 0.5, atol=0.02)


def test_the_union_holds_all_of_it_where_it_belongs():
    shift = Linear(translation(-3, 2, -4), reference=MOVING.frame, moving=MOVING.frame)
    found = warp(MOVING, shift, canvas="union")
    assert_allclose(found.voxels[:-4, 2:, :-3], MOVING.voxels, rtol=1e-6)
    assert_allclose(found.affine, MOVING.affine @ translation(-3, 0, -4))


def test_dimensions_are_not_mixed():
    with pytest.raises(InputError, match="cannot move a volume"):
        warp(MOVING, Planar())
    with pytest.raises(InputError, match="needs a volume"):
        warp(MOVING.voxels[0], truth())


def test_a_few_small_labels_in_a_large_volume_are_seen():
    labels = np.zeros((120, 130, 20), np.uint8)
    labels[51:54, 61:64, 3:8], labels[51:54, 61:64, 8:14] = 10, 200
    with pytest.warns(RegkitWarning, match="looks like a mask or labels"):
        assert set(np.unique(warp(labels, Linear(translation(0.4, 0.4, 0.4))))) == {0, 10, 200}
