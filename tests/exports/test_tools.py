"""Each export, applied by the tool that it is for, gives the picture that `warp` does."""

import attrs
import cv2
import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import rasterio.warp
import SimpleITK
import skimage.transform
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from regkit import exports
from regkit.base.errors import InputError
from regkit.files.read import read_image
from regkit.files.start import reproject, start_from
from regkit.files.write import write_image
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame, Georeference
from regkit.geometry.matrices import lattice, project
from regkit.geometry.terms import compose
from regkit.geometry.transform import Planar
from regkit.images.image import Image
from regkit.kernels.plane import GRAIN
from regkit.metrics import shared_points
from regkit.warping import warp

MOVING = np.random.default_rng(0).integers(0, 256, (60, 70)).astype(np.float32)
MATRIX = compose(angle=20, scale=0.83, shear_x=0.1, shift_x=17, shift_y=-3)
AFFINE = Planar(MATRIX, reference=Frame((55, 80)), moving=Frame(MOVING.shape))
HOMOGRAPHY = AFFINE @ Planar(compose(tilt_x=1e-3), moving=AFFINE.moving)


def assert_same_picture(theirs, transform=AFFINE, moving=MOVING):
    ours = warp(moving, transform, masked=True)
    inner = ndimage.binary_erosion(~ours.mask, iterations=2)
    assert inner.sum() > 1000
    assert_allclose(theirs[inner], ours.data[inner], atol=0.02 + GRAIN * np.ptp(moving))


def test_opencv():
    assert_same_picture(cv2.warpAffine(MOVING, **exports.to_opencv(AFFINE)))
    assert_same_picture(cv2.warpPerspective(MOVING, **exports.to_opencv(HOMOGRAPHY)), HOMOGRAPHY)


@pytest.mark.parametrize("transform", [AFFINE, HOMOGRAPHY])
def test_skimage(transform):
    assert_same_picture(skimage.transform.warp(MOVING, **exports.to_skimage(transform)), transform)


def test_scipy():
    assert_same_picture(ndimage.affine_transform(MOVING, order=1, **exports.to_scipy(AFFINE)))


def test_napari_maps_row_and_column_to_the_world():
    x, y = AFFINE([30, 7])
    assert_allclose(exports.to_napari(AFFINE)["affine"] @ [7, 30, 1], [y, x, 1])


def save(path, pixels, k):
    """Save with a physical geometry that depends on `k`."""
    pixels, cos, sin = pixels.astype(np.uint8), np.cos(k / 5), np.sin(k / 5)
    if path.suffix == ".nii":
        affine = [[cos * k, -sin * 0.7, 0, 5 * k], [sin * k, cos * 0.7, 0, -9], [0, 0, 1, 0], [0, 0, 0, 1]]
        nibabel.Nifti1Image(pixels.T, np.array(affine)).to_filename(path)
    elif path.suffix == ".dcm":
        data = pydicom.Dataset()
        data.SOPClassUID, data.PixelSpacing = pydicom.uid.CTImageStorage, [0.5, k]
        data.ImagePositionPatient = [k, -7, 3]
        data.ImageOrientationPatient = [round(value, 10) for value in (cos, sin, 0, -sin, cos, 0)]
        data.set_pixel_data(pixels, "MONOCHROME2", 8)
        data.save_as(path, enforce_file_format=True)
    else:
        PIL.Image.fromarray(pixels).save(path, dpi=(100 * k, 300))
    theirs = SimpleITK.ReadImage(path, SimpleITK.sitkFloat32)
    return read_image(path).frame, theirs[:, :, 0] if theirs.GetDimension() == 3 else theirs


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".nii", ".dcm"])
def test_itk_and_elastix_on_the_files_as_they_read_them(tmp_path, suffix):
    reference, fixed = save(tmp_path / f"r{suffix}", np.zeros((55, 80)), 2)
    frame, moving = save(tmp_path / f"m{suffix}", MOVING, 3)
    transform, pixels = AFFINE.between(reference=reference, moving=frame), SimpleITK.GetArrayFromImage(moving)
    (tmp_path / "t.tfm").write_text(exports.to_itk(transform))
    resampled = SimpleITK.Resample(moving, fixed, SimpleITK.ReadTransform(tmp_path / "t.tfm"))
    assert_same_picture(SimpleITK.GetArrayFromImage(resampled), moving=pixels)

    (tmp_path / "t.txt").write_text(exports.to_elastix(transform))
    transformix = SimpleITK.TransformixImageFilter()
    transformix.SetTransformParameterMap(SimpleITK.ReadParameterFile(str(tmp_path / "t.txt")))
    transformix.SetMovingImage(moving)
    transformix.SetOutputDirectory(str(tmp_path))
    transformix.LogToConsoleOff()
    assert_same_picture(SimpleITK.GetArrayFromImage(transformix.Execute()), moving=pixels)


def test_gdal_warps_a_corrected_copy_into_place(tmp_path):
    geo = Georeference((5e5, 30, 0, 4e6, 0, -30), "EPSG:32618")
    wrong = Frame(MOVING.shape, geo=Georeference((1e5, 10, 0, 3e6, 0, -10), "EPSG:32617"))
    write_image(tmp_path / "m.tif", Image.of(MOVING, wrong))
    transform = AFFINE.between(reference=attrs.evolve(AFFINE.reference, geo=geo), moving=wrong)
    exports.correct_georeferencing(tmp_path / "m.tif", tmp_path / "out.tif", transform)
    assert_array_equal(tifffile.imread(tmp_path / "out.tif"), MOVING)
    theirs = np.zeros((55, 80), np.float32)
    with rasterio.open(tmp_path / "out.tif") as raster:
        assert raster.transform.to_gdal() == pytest.approx(exports.to_gdal(transform)["geotransform"])
        grid = {"dst_transform": rasterio.Affine.from_gdal(*geo.geotransform), "dst_crs": geo.crs}
        linear = {"resampling": rasterio.enums.Resampling.bilinear, "XSCALE": 1, "YSCALE": 1}
        rasterio.warp.reproject(rasterio.band(raster, 1), theirs, **grid, **linear)
    assert_same_picture(theirs)


@pytest.mark.parametrize("export", [exports.to_scipy, exports.to_napari, exports.to_itk, exports.to_elastix])
def test_perspective_is_never_dropped(export):
    with pytest.raises(InputError, match="a homography cannot be exported"):
        export(HOMOGRAPHY)


@pytest.mark.parametrize("error", [{}, {"shift_x": 3, "shift_y": -2}, {"shift_x": 3, "angle": 1}])
@pytest.mark.parametrize("west", [465_000, 560_000], ids=["inside", "across the edge"])
def test_a_scene_in_another_system_is_corrected_in_its_own(error, west):
    true = Frame((384, 384), geo=Georeference((13, 0.01, 0, 61, 0, -0.005), "EPSG:4326"))
    chip = Frame((128, 128), geo=Georeference((west, 550, 0, 6_690_000, 0, -550), "EPSG:32633"))
    stated = attrs.evolve(true, geo=true.geo.with_matrix(true.geo.matrix @ compose(**error)))
    points = shared_points(start_from(chip, true))
    ground = reproject(project(true.geo.matrix, points), true.geo.crs, chip.geo.crs)
    found = fit_landmarks(points, project(np.linalg.inv(chip.geo.matrix), ground))
    exported = exports.to_gdal(Planar(found, reference=chip, moving=stated))
    assert exported["crs"] == true.geo.crs
    corners, miss = lattice(true.shape, 2), np.linalg.inv(true.geo.matrix) @ Georeference(**exported).matrix
    assert_allclose(project(miss, corners), corners, atol=0.1)
    assert (exported["geotransform"][2] != 0) == ("angle" in error)
