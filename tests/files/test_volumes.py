"""Volumes' files, held to what SimpleITK and nibabel make of them."""

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import regkit
from regkit import InputError, RegkitWarning, Volume, read_image, read_volume, write_volume
from regkit.files.rasters import as_raster
from regkit.geometry.matrices import scaling
from tests.volumes import grid, in_itk, itk_affine

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")
VOXELS = np.random.default_rng(0).integers(-500, 3000, (18, 20, 22)).astype(np.int16)
OBLIQUE = grid(VOXELS.shape, (-0.8, 0.7, 3), angle_x=20, angle_y=-35, angle_z=15)
VOLUME = Volume(VOXELS, OBLIQUE)
TO_RAS = scaling(-1, -1, 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_what_itk_wrote_is_read(name):
    sitk.WriteImage(in_itk(VOLUME), name)
    volume = read_volume(name)
    assert_array_equal(volume.voxels, VOXELS, strict=True)
    assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    assert_array_equal(read_image(name, page=3).pixels, VOXELS[3])


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32", "float64"])
def test_itk_reads_what_is_written(name, dtype):
    write_volume(name, Volume(voxels := abs(VOXELS).astype(dtype), OBLIQUE))
    theirs = sitk.ReadImage(name)
    assert_array_equal(sitk.GetArrayFromImage(theirs), voxels, strict=True)
    assert_allclose(itk_affine(theirs), OBLIQUE, atol=1e-4)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha", "a.ome.tif", "a.ome.zarr"])
@pytest.mark.parametrize("channels", [(), (2,), (3,)])
def test_channels_and_voxel_sizes_come_back(name, channels):
    voxels = np.random.default_rng(1).random((5, 20, 22, *channels), np.float32)
    write_volume(name, Volume(voxels, spacing=(0.002, 0.003, 0.01)))
    volume = as_raster(name)
    assert_array_equal(volume.voxels, voxels, strict=True)
    assert_allclose(volume.spacing, (0.002, 0.003, 0.01), rtol=1e-6)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_a_slice_and_a_plain_image_are_written_where_they_lie(name):
    write_volume(name, VOLUME)
    regkit.write_image(f"slice.{name}", read_image(name, page=3))
    theirs = sitk.ReadImage(f"slice.{name}")
    assert_array_equal(sitk.GetArrayFromImage(theirs), VOXELS[3:4])
    assert_allclose(itk_affine(theirs)[:, 3], OBLIQUE @ (0, 0, 3, 1), atol=1e-6)
    regkit.write_image(f"plain.{name}", VOXELS[0])
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(f"plain.{name}")), VOXELS[0])
    assert_array_equal(as_raster(f"plain.{name}").pixels, VOXELS[0])


def test_a_nifti_keeps_its_scaling_its_spaces_and_its_times():
    stored = np.stack([VOXELS.T, VOXELS.T // 2], axis=3)
    file = nibabel.Nifti1Image(stored, None)
    file.set_qform(qform := TO_RAS @ grid(VOXELS.shape, (0.8, 0.7, 3)), 1)
    file.set_sform(TO_RAS @ OBLIQUE, 4)
    file.header.set_slope_inter(0.25, -3)
    file.header["pixdim"][4], file.header["descrip"] = 2.5, "run 1"
    file.to_filename("a.nii")
    volume = read_volume("a.nii")
    assert_array_equal(volume.voxels[..., 0], VOXELS * np.float32(0.25) - 3, strict=True)
    assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    write_volume("b.nii", volume)
    copy = nibabel.load("b.nii")
    assert_array_equal(copy.dataobj.get_unscaled(), stored, strict=True)
    assert (copy.dataobj.slope, copy.header["pixdim"][4], copy.header["descrip"]) == (0.25, 2.5, b"run 1")
    assert (copy.header["sform_code"], copy.header["qform_code"]) == (4, 1)
    assert_allclose(copy.get_qform(), qform, atol=1e-4)


def test_a_header_that_is_not_quite_orthonormal_is_taken_as_it_is():
    affine = OBLIQUE + np.diag([0.002, 0, 0.004, 0])
    nibabel.Nifti1Image(VOXELS.T, TO_RAS @ affine).to_filename("a.nii")
    write_volume("b.nii", read_volume("a.nii"))
    assert_allclose(read_volume("b.nii").affine, affine, atol=1e-5)


def test_a_nrrd_in_ras_keeps_its_segments():
    ras = TO_RAS @ OBLIQUE
    header = {
        "space": "right-anterior-superior",
        "space directions": ras[:3, :3].T,
        "space origin": ras[:3, 3],
    }
    nrrd.write("a.seg.nrrd", VOXELS.T, {**header, "Segment0_LabelValue": "1", "Segment0_Name": "liver"})
    volume = read_volume("a.seg.nrrd")
    assert_allclose(volume.affine, OBLIQUE)
    assert volume.quantity.kind == "labels"
    write_volume("b.seg.nrrd", volume)
    assert nrrd.read_header("b.seg.nrrd")["Segment0_Name"] == "liver"


def test_an_ome_z_stack_keeps_its_channels():
    planes = np.stack([VOXELS, -VOXELS])
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 1.5}
    tifffile.imwrite(
        "a.ome.tif", planes, metadata={"axes": "CZYX", **sizes, "Channel": {"Name": ["DAPI", "GFP"]}}
    )
    write_volume("b.ome.tif", read_volume("a.ome.tif"))
    volume = read_volume("b.ome.tif", channel="GFP")
    assert_array_equal(volume.voxels, -VOXELS)
    assert_allclose(volume.spacing, (2e-4, 2e-4, 1.5e-3))


def test_what_a_format_cannot_hold_is_said():
    with pytest.warns(RegkitWarning, match="the place in the patient"):
        write_volume("a.ome.tif", VOLUME)
    with pytest.raises(InputError, match="writes no volume in this format"):
        write_volume("a.png", VOLUME)
    with pytest.raises(InputError, match="cannot hold float16"):
        write_volume("a.nrrd", Volume(VOXELS.astype(np.float16)))


def test_pages_are_a_volume_if_they_are_called_z_or_are_many_and_have_no_name():
    tifffile.imwrite("z.tif", VOXELS[:5], imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite("bare.tif", VOXELS)
    np.save("bare.npy", VOXELS)
    with h5py.File("bare.h5", "w") as file:
        file["raw"] = VOXELS
    for name in "z.tif", "bare.tif", "bare.npy", "bare.h5":
        assert_array_equal(as_raster(name).voxels[:5], VOXELS[:5])
    tifffile.imwrite("t.tif", VOXELS, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite("few.tif", VOXELS[:6], photometric="minisblack")
    for name in "t.tif", "few.tif":
        with pytest.raises(InputError, match="not one image; choose one"):
            as_raster(name)
        assert_array_equal(read_volume(name).voxels[:5], VOXELS[:5])


def test_what_is_not_one_volume_is_refused():
    tifffile.imwrite("c.ome.tif", VOXELS[:2], metadata={"axes": "CYX"})
    regkit.write_image("a.png", VOXELS[0].astype(np.uint8))
    for name in "c.ome.tif", "a.png":
        with pytest.raises(InputError, match="holds no volume"):
            read_volume(name)
    tifffile.imwrite("tz.tif", VOXELS.reshape(3, 6, 20, 22), imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="a series of volumes"):
        read_volume("tz.tif")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_or_oversized_file_is_refused(name, tmp_path):
    write_volume(name, VOLUME)
    with pytest.raises(InputError, match="claims 22 x 20 x 18 voxels"):
        read_volume(name, max_pixels=1000)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:3000])
    with pytest.raises(InputError, match=f"{name}.*truncated"):
        read_volume(name)


def test_a_mask_is_placed_by_its_header():
    chosen = VOXELS > 1000
    flipped = OBLIQUE @ [[-1, 0, 0, 21], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    write_volume("mask.nii", Volume(chosen[..., ::-1], flipped))
    assert_array_equal(as_raster(VOLUME, mask="mask.nii").mask, chosen)


@pytest.mark.parametrize(
    ("shape", "ndim"),
    [
        ((40, 40, 4), 2),
        ((4, 40, 40), 2),
        ((17, 17, 17), 3),
        ((40, 40, 5), None),
        ((16, 40, 40), None),
        ((40, 9, 40), None),
    ],
)
def test_a_bare_array_is_an_image_a_volume_or_in_doubt(shape, ndim):
    array = np.zeros(shape)
    if ndim:
        assert as_raster(array).frame.ndim == ndim
    else:
        with pytest.raises(InputError, match=r"channel_axis.*regkit\.Volume"):
            as_raster(array)
    assert as_raster(array, channel_axis=0).frame.ndim == 2


@pytest.mark.parametrize("dialect", ["ome", "imagej"])
def test_a_warped_z_stack_takes_the_references_slice_spacing(dialect):
    ome = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 900, "PhysicalSizeZUnit": "nm"}
    stated = {"axes": "ZYX", **(ome if dialect == "ome" else {"spacing": 0.9, "unit": "um"})}
    tifffile.imwrite("a.tif", VOXELS, resolution=(5, 5), metadata=stated, **{dialect: True})
    moving, reference = read_volume("a.tif"), Volume(VOXELS[:9], spacing=(3e-4, 3e-4, 2e-3))
    transform = regkit.Linear.from_world(np.eye(4), reference=reference.frame, moving=moving.frame)
    write_volume("b.tif", regkit.warp(moving, transform))
    assert_allclose(read_volume("b.tif").spacing, reference.spacing)
