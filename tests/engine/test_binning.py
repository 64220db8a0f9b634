import numpy as np
from numpy.testing import assert_allclose

from regkit import Volume
from regkit.engine import binning
from tests.volumes import MOTION, RIGID, grid, millimetres_off, scan, scans


def test_fine_axes_are_halved_first():
    def factors(shape, spacing):
        return binning.factors_for(Volume(np.broadcast_to(np.uint8(0), shape), spacing=spacing))

    assert factors((256, 256, 256), 1) == (1, 1, 1)
    assert factors((100, 512, 512), (0.7, 0.7, 3)) == (2, 2, 1)
    assert factors((400, 512, 512), (0.8, 0.8, 1)) == (2, 2, 2)


def test_a_block_is_the_mean_of_its_valid_voxels():
    voxels = np.random.default_rng(0).random((5, 9, 12), np.float32)
    voxels[voxels < 0.3] = np.nan
    blocks = np.ma.masked_invalid(voxels[:4, :8].reshape(2, 2, 4, 2, 3, 4))
    means, valid = binning.binned(Volume(voxels), (4, 2, 2))
    assert_allclose(means, blocks.mean(axis=(1, 3, 5)), rtol=1e-5)
    assert (valid == (blocks.count(axis=(1, 3, 5)) >= 8)).all()


def test_a_binned_volume_is_registered_in_its_own_voxels(monkeypatch):
    monkeypatch.setattr(binning, "MOST_VOXELS", 80_000)
    shape = 31, 85, 80
    result = RIGID.register(scans()[0], scan(shape, grid(shape, (1, 1, 2.5), angle_y=9), MOTION))
    assert result.ok
    assert millimetres_off(result.transform) < 0.1


def test_a_scanners_padding_does_not_hold_a_ct_in_place():
    shape, (y, x) = (30, 60, 60), np.ogrid[:60, :60]
    affine, seen = grid(shape, (2, 2, 3)), np.hypot(x - 29.5, y - 29.5) < 29

    def ct(motion):
        body = np.interp(scan(shape, affine, motion).voxels, (520, 580, 1000), (-1000, 0, 200))
        return Volume(np.where(seen, body, -3024).astype(np.int16), affine)

    assert millimetres_off(RIGID.register(ct(None), ct(MOTION)).transform) < 1
