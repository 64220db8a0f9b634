"""DICOM series as scanners and archives leave them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, uid

from regkit import InputError, RegkitWarning, Volume, read_image, read_volume
from regkit.files.rasters import as_raster
from regkit.files.tfm import to_physical
from tests.volumes import grid, itk_affine, save_series

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")
VOXELS = np.random.default_rng(0).integers(0, 3000, (12, 20, 22)).astype(np.int16)
OBLIQUE = grid(VOXELS.shape, (0.8, 0.7, 3), angle_x=20, angle_y=-35, angle_z=15)
VOLUME = Volume(VOXELS, OBLIQUE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is(volume, voxels=VOXELS, affine=OBLIQUE):
    assert_allclose(volume.voxels, voxels, rtol=1e-6)
    assert_allclose(volume.affine, affine, atol=1e-4)


def test_slices_are_sorted_by_position_among_other_files():
    files = save_series("ct", VOLUME)
    shutil.copy(files[3], "ct/a copy")
    for name in "notes.txt", "._0.dcm":
        Path("ct", name).write_bytes(b"not a slice")
    assert_is(as_raster("ct"))
    assert read_volume("ct").voxels.dtype == np.int16
    assert_array_equal(read_image("ct", page=3).pixels, VOXELS[3])


def test_each_slice_has_its_own_rescale():
    save_series("pet", VOLUME, lambda z: {"RescaleSlope": 1 + z / 4, "RescaleIntercept": -z})
    z = np.arange(12)[:, None, None]
    assert_is(read_volume("pet"), VOXELS * (1 + z / 4) - z)


def test_a_tilted_gantry_shears_the_grid_and_itk_is_known_to_ignore_that():
    tilted = OBLIQUE.copy()
    tilted[:, 2] += 1.2 * tilted[:, 1]
    save_series("ct", Volume(VOXELS, tilted))
    assert_is(volume := read_volume("ct"), affine=tilted)
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("ct"))
    assert_allclose(to_physical(volume.frame), itk_affine(theirs), atol=1e-4)


def test_missing_slices_keep_their_place_and_are_masked():
    files = save_series("ct", VOLUME)
    for z in 4, 5, 9:
        files[z].unlink()
    with pytest.warns(RegkitWarning, match="3 of its 12 slices are missing"):
        volume = read_volume("ct")
    there = volume.mask.all(axis=(1, 2))
    assert np.flatnonzero(~there).tolist() == [4, 5, 9]
    assert_array_equal(volume.voxels[there], VOXELS[there])
    assert_allclose(volume.affine, OBLIQUE, atol=1e-4)


def test_uneven_slices_are_interpolated():
    heights = np.array([0, 1, 2, 3, 4.6, 6.2, 7.8, 9.4, 11])
    ramp = np.broadcast_to((100 * heights).round().astype(np.int16)[:, None, None], (9, 20, 22))
    places = [(OBLIQUE @ (0, 0, height, 1))[:3].round(6).tolist() for height in heights]
    save_series("ct", Volume(ramp, OBLIQUE), lambda z: {"ImagePositionPatient": places[z]})
    with pytest.warns(RegkitWarning, match="from 3 to 4.8 mm apart"):
        volume = read_volume("ct")
    assert_array_equal(volume.voxels[:, 0, 0], 100 * np.arange(12))
    assert_allclose(volume.affine, OBLIQUE, atol=1e-4)


def test_two_series_are_named_and_one_can_be_chosen():
    save_series("study", VOLUME, lambda _: {"SeriesDescription": "T1"})
    save_series("study", Volume(VOXELS // 2, OBLIQUE), lambda _: {"SeriesDescription": "T2"}, number=7)
    with pytest.raises(InputError, match=r"2 series.*study#[17].*T2, 12 slices"):
        read_volume("study")
    assert_is(read_volume("study#7"), VOXELS // 2)
    assert_is(as_raster("study#t1"))
    with pytest.raises(InputError, match="none of its series are called '3'"):
        read_volume("study#3")


@pytest.mark.parametrize("number", [1, 2], ids=["in the series", "in its own"])
def test_a_localizer_is_left_out(number):
    save_series("ct", VOLUME)
    save_series("scout", Volume(VOXELS[:1], grid((1, 20, 22), (1, 1, 1), angle_x=90)), number=number)
    shutil.move(next(Path("scout").iterdir()), "ct/scout.dcm")
    with pytest.warns(RegkitWarning, match="left out"):
        assert_is(read_volume("ct"))


def test_echoes_are_channels_and_must_be_whole():
    for echo in 2, 1:
        save_series(f"{echo}", Volume(VOXELS // echo, OBLIQUE), lambda _, echo=echo: {"EchoNumbers": echo})
    moved = [file.rename(Path("1", f"second {file.name}")) for file in sorted(Path("2").iterdir())]
    assert_is(read_volume("1"), np.stack([VOXELS, VOXELS // 2], axis=3))
    moved[0].unlink()
    with pytest.raises(InputError, match="some of its positions have 2 slices and others 1"):
        read_volume("1")


def item(**attributes):
    data = Dataset()
    data.update(attributes)
    return [data]


def many_frames(pixels, **attributes):
    (data,) = item(**attributes)
    data.set_pixel_data(pixels, "MONOCHROME2", 16)
    data.save_as("a.dcm", enforce_file_format=True)


ORIENTATION = (OBLIQUE[:3, :2] / (0.8, 0.7)).T.ravel().round(8).tolist()


def test_an_enhanced_file_is_sorted_and_rescaled_frame_by_frame():
    order = np.random.default_rng(0).permutation(12).tolist()
    frames = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=(OBLIQUE @ (0, 0, z, 1))[:3].round(6).tolist()),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-z),
        )[0]
        for z in order
    ]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=ORIENTATION),
        PixelMeasuresSequence=item(PixelSpacing=[0.7, 0.8]),
    )
    groups = {"SharedFunctionalGroupsSequence": shared, "PerFrameFunctionalGroupsSequence": frames}
    many_frames(VOXELS[order], SOPClassUID=uid.EnhancedCTImageStorage, **groups)
    assert_is(volume := as_raster("a.dcm"), VOXELS - np.arange(12)[:, None, None])
    assert volume.quantity.background == -1000


def test_a_dose_is_in_gray_on_its_own_grid():
    place = {"ImagePositionPatient": OBLIQUE[:3, 3].round(6).tolist(), "ImageOrientationPatient": ORIENTATION}
    dose = {
        "GridFrameOffsetVector": list(range(0, 36, 3)),
        "DoseGridScaling": 0.02,
        "PixelSpacing": [0.7, 0.8],
    }
    many_frames(VOXELS, SOPClassUID=uid.RTDoseStorage, **place, **dose)
    assert_is(read_volume("a.dcm"), VOXELS * 0.02)


def test_a_cine_is_no_volume():
    many_frames(VOXELS, SOPClassUID=uid.UltrasoundMultiFrameImageStorage)
    with pytest.raises(InputError, match="12 frames, not one image"):
        as_raster("a.dcm")


def test_a_damaged_slice_is_named_and_so_is_a_deeper_folder():
    files = save_series("disc/study/ct", VOLUME)
    with pytest.raises(InputError, match=r"such as disc.study.ct"):
        read_volume("disc")
    files[5].write_bytes(files[5].read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{files[5].name}.*truncated"):
        read_volume("disc/study/ct")
