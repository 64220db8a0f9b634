import pickle

import numpy as np
import pytest

import regkit
from regkit import InputError, Volume
from regkit.files.initial import as_initial
from regkit.files.rasters import as_raster
from regkit.files.start import start_from
from regkit.geometry.matrices import centre_of, translation
from tests.volumes import MOTION, RIGID, millimetres_off, scans, truth

CUBE = np.zeros((4, 5, 6))


def test_spacing_is_along_x_y_z():
    volume = Volume(CUBE, spacing=(0.5, 0.8, 3))
    assert volume.affine.tolist() == np.diag([0.5, 0.8, 3, 1]).tolist()
    assert pickle.loads(pickle.dumps(volume)).spacing == (0.5, 0.8, 3)


def test_what_is_masked_or_not_finite_is_not_valid():
    voxels, mask = np.ma.MaskedArray(np.ones((4, 5, 6, 2))), np.ones((4, 5, 6))
    voxels[0, 0, 0, 1], voxels[1, 0, 0, 0], mask[2, 0, 0] = np.nan, np.ma.masked, 0
    assert np.argwhere(~Volume(voxels, mask=mask).mask).tolist() == [[0, 0, 0], [1, 0, 0], [2, 0, 0]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"voxels": CUBE[0]}, "indexed"),
        ({"affine": np.eye(3)}, "4x4"),
        ({"affine": np.diag([1, 1, 0, 1])}, "one plane"),
        ({"affine": np.diag([1, np.nan, 1, 1])}, "finite"),
        ({"spacing": (1, 1)}, "three sizes"),
        ({"spacing": (1, -1, 1)}, "above 0"),
        ({"spacing": 1, "affine": np.eye(4)}, "not both"),
        ({"mask": CUBE[1:]}, "its shape"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Volume(**{"voxels": CUBE} | options)


@pytest.mark.parametrize(("shape", "ndim"), [((4, 40, 40), 2), ((40, 40, 4), 2), ((17, 40, 40), 3)])
def test_a_bare_array_is_told_by_its_shape(shape, ndim):
    assert as_raster(np.zeros(shape)).frame.ndim == ndim


@pytest.mark.parametrize("shape", [(5, 40, 40), (40, 40, 16), (40, 9, 40)])
def test_a_thin_slab_is_refused_with_both_remedies(shape):
    with pytest.raises(InputError, match=r"channel_axis.*regkit\.Volume"):
        regkit.register(np.zeros(shape), np.zeros(shape))


def test_an_image_and_a_volume_are_no_pair():
    with pytest.raises(InputError, match="reference is a volume, but moving is one image"):
        regkit.register(scans()[0], np.eye(40))


def test_oblique_scans_are_registered_in_millimetres(tmp_path):
    result = RIGID.register(*scans(), moving_mask=np.ones(scans()[1].frame.shape))
    assert millimetres_off(result.transform) < 0.3
    found = result.transform.parameters
    wanted = {"angle_x": 3, "angle_y": -2, "angle_z": 4, "shift_x": 2, "shift_y": -3, "shift_z": 1.5}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=0.2)
    result.save(tmp_path / "t.json")
    np.testing.assert_allclose(regkit.load_transform(tmp_path / "t.json").world, result.transform.world)


def test_the_headers_give_the_start_unless_they_are_far_apart():
    reference, moving = scans()
    np.testing.assert_allclose(start_from(reference.frame, moving.frame).world, np.eye(4), atol=1e-9)
    far = Volume(moving.voxels, translation(0, 0, 900) @ moving.affine).frame
    start = start_from(reference.frame, far)
    np.testing.assert_allclose(start(centre_of(far.shape)), centre_of(reference.frame.shape))
    np.testing.assert_allclose(start.world[:3, :3], np.eye(3), atol=1e-9)


def test_three_landmarks_fix_a_rigid_start_between_oblong_voxels():
    frames = {"reference": scans()[0].frame, "moving": scans()[1].frame}
    points = np.array([[3.0, 4, 5], [30, 6, 8], [12, 30, 22]])
    for initial in {"moving": points, "reference": truth()(points)}, truth().matrix:
        np.testing.assert_allclose(as_initial(initial, **frames).world, MOTION, atol=1e-9)
    with pytest.raises(InputError, match="volumes need a 4x4"):
        as_initial(np.eye(3), **frames)
