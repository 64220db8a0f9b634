"""Displacement fields, out to ITK and back in."""

import numpy as np
import pytest
import SimpleITK as sitk

import regkit
from regkit import exports
from regkit.files.tfm import to_physical
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import lattice, project
from regkit.geometry.spline import ControlGrid, Knots
from tests import bends, volumes


def bent_volumes():
    flat = volumes.truth()
    grid = ControlGrid(*(Knots.over(-0.5, side - 0.5, 4) for side in flat.reference.shape[::-1]))
    shifts = np.random.default_rng(0).normal(0, 1.5, grid.shape)
    return BSplineTransform(flat, grid, shifts, reference=flat.reference, moving=flat.moving)


def inner_points(frame):
    return lattice(tuple(side - 6 for side in frame.shape), 7) + 2.7


def by_itk(field, transform, points):
    """Where ITK takes points of the reference, in the moving image's pixels."""
    places = [field.TransformPoint(point) for point in project(to_physical(transform.reference), points)]
    return project(np.linalg.inv(to_physical(transform.moving)), np.array(places))


@pytest.mark.parametrize("name", ["f.mha", "f.nii.gz", "f.nrrd"])
@pytest.mark.parametrize("make", [bends.bent, bent_volumes])
def test_itk_and_regkit_read_the_same_field(make, name, tmp_path):
    transform, path = make(), tmp_path / name
    exports.write_field(path, transform)
    points = inner_points(transform.reference)
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    np.testing.assert_allclose(by_itk(field, transform, points), transform.inverse(points), atol=0.02)
    back = regkit.load_transform(path, reference=transform.reference, moving=transform.moving)
    np.testing.assert_allclose(back.inverse(points), transform.inverse(points), atol=0.005)
    np.testing.assert_allclose(back(transform.inverse(points)), points, atol=0.01)


def test_a_field_of_itk_s_own_may_lie_on_another_grid(tmp_path):
    flat = volumes.truth()
    spline = sitk.BSplineTransformInitializer(volumes.in_itk(volumes.scans()[0]), [2, 2, 2])
    spline.SetParameters(np.random.default_rng(0).normal(0, 3, spline.GetNumberOfParameters()))
    image = sitk.TransformToDisplacementField(
        spline, sitk.sitkVectorFloat64, (70, 70, 70), volumes.CENTRE - 69, (2, 2, 2), np.eye(3).ravel()
    )
    sitk.WriteImage(image, tmp_path / "warp.nii.gz")
    found = regkit.load_transform(tmp_path / "warp.nii.gz", reference=flat.reference, moving=flat.moving)
    points = lattice((10, 20, 20), 4) + 9
    np.testing.assert_allclose(found.inverse(points), by_itk(spline, flat, points), atol=0.01)


def test_what_is_no_field_is_refused(tmp_path):
    transform = bent_volumes()
    frames = {"reference": transform.reference, "moving": transform.moving}
    sitk.WriteImage(volumes.in_itk(volumes.scans()[0]), tmp_path / "scan.mha")
    exports.write_field(tmp_path / "flat.mha", bends.bent())
    exports.write_field(tmp_path / "f.mha", transform)
    (tmp_path / "cut.mha").write_bytes((tmp_path / "f.mha").read_bytes()[:5000])
    for name, given, words in [
        ("scan.mha", frames, "is an image"),
        ("flat.mha", frames, "between images"),
        ("cut.mha", frames, "truncated"),
        ("f.mha", {}, "both images' frames"),
    ]:
        with pytest.raises(regkit.InputError, match=words):
            regkit.load_transform(tmp_path / name, **given)


def test_the_jacobian_determinant_is_itk_s():
    transform = bends.bent()
    field = sitk.GetImageFromArray(exports.to_field(transform)["field"], isVector=True)
    theirs = sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field))
    ours = exports.jacobian_determinant(transform).pixels
    np.testing.assert_allclose(ours[1:-1, 1:-1], theirs[1:-1, 1:-1], atol=1e-4)


def test_the_jacobian_determinant_is_physical_on_any_grids():
    reference, moving = (scan.frame for scan in volumes.scans())
    halved = regkit.Linear.from_world(np.diag([0.5, 1, 1, 1]), reference=reference, moving=moving)
    volume = exports.jacobian_determinant(halved)
    assert volume.frame == reference
    np.testing.assert_allclose(volume.voxels, 2, atol=1e-5)
