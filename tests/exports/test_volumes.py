"""On oblique headers of either hand, the real tools make of each export what `warp` does, and back."""

from pathlib import Path

import nibabel
import nitransforms.linear
import numpy as np
import pytest
import SimpleITK as sitk
from nitransforms.resampling import apply
from numpy.testing import assert_allclose
from scipy import ndimage

import regkit
from regkit import InputError, Linear, Volume, exports, load_transform, read_volume, warp, write_volume
from regkit.files.tfm import to_physical
from regkit.geometry.matrices import lattice, project, scaling, translation
from regkit.geometry.terms import compose_3d
from tests.volumes import MOTION, RIGID, millimetres_off, scans

WORLD = MOTION @ compose_3d(scale_x=1.05, shear_yz=0.04)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(suffix=".nii", swapped=False, headers="alike"):
    """The transform between the files r and m."""
    for name, volume in zip("mr" if swapped else "rm", scans(), strict=True):
        write_volume(
            name + suffix, Volume(volume.voxels, spacing=volume.spacing) if headers == "bare" else volume
        )
        if headers == "two spaces":
            file = nibabel.load(name + suffix, mmap=False)
            file.set_sform(translation(3, 4, -5) @ compose_3d(angle_z=6) @ file.affine, 4)
            nibabel.save(file, name + suffix)
    frames = {role: read_volume(role[0] + suffix).frame for role in ("reference", "moving")}
    return Linear.from_world(WORLD if headers != "bare" else compose_3d(angle_x=5, shift_y=3), **frames)


def assert_same_volume(theirs, transform, suffix=".nii"):
    ours = warp(read_volume("m" + suffix), transform, antialias=False)
    inner = ndimage.binary_erosion(ours.mask, iterations=2)
    assert inner.sum() > 10_000
    assert abs(theirs - ours.voxels)[inner].mean() < 0.01 * ours.voxels[inner].std()


@pytest.mark.parametrize(
    "case",
    [
        (".nii",),
        (".nii", True),
        (".nii", False, "two spaces"),
        (".nii", False, "bare"),
        (".nrrd",),
        (".mha",),
    ],
    ids=str,
)
def test_itk_ants_and_elastix(case):
    transform, suffix = saved(*case), case[0]
    fixed, moving = (sitk.ReadImage(name + suffix) for name in "rm")
    Path("t.tfm").write_text(exports.to_itk(transform))
    Path("t.mat").write_bytes(exports.to_ants(transform))
    exports.write_field("field.mha", transform)
    field = sitk.DisplacementFieldTransform(sitk.ReadImage("field.mha"))
    for theirs in sitk.ReadTransform("t.tfm"), sitk.ReadTransform("t.mat"), field:
        assert_same_volume(sitk.GetArrayFromImage(sitk.Resample(moving, fixed, theirs)), transform, suffix)

    Path("t.txt").write_text(exports.to_elastix(transform))
    transformix = sitk.TransformixImageFilter()
    transformix.SetTransformParameterMap(sitk.ReadParameterFile("t.txt"))
    transformix.SetMovingImage(moving)
    transformix.LogToConsoleOff()
    assert_same_volume(sitk.GetArrayFromImage(transformix.Execute()), transform, suffix)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("headers", ["alike", "two spaces"])
def test_fsl_and_ras_by_nitransforms(swapped, headers):
    transform = saved(".nii", swapped, headers)
    fixed, moving = (nibabel.load(f"{name}.nii") for name in "rm")
    Path("t.mat").write_text(exports.to_fsl(transform))
    ras = nitransforms.linear.Affine(np.loadtxt(exports.to_ras(transform).splitlines()), reference=fixed)
    for theirs in nitransforms.linear.load("t.mat", "fsl", reference=fixed, moving=moving), ras:
        assert_same_volume(apply(theirs, moving, order=1).get_fdata().T, transform)


def test_scipy_and_napari():
    transform = saved()
    theirs = ndimage.affine_transform(scans()[1].voxels, order=1, **exports.to_scipy(transform))
    assert_same_volume(theirs, transform)
    assert_allclose(exports.to_napari(transform)["affine"][:3] @ [3, 2, 1, 1], transform([1, 2, 3])[::-1])


def test_a_tool_of_the_other_dimension_is_refused():
    transform = saved()
    for export in exports.to_opencv, exports.to_skimage:
        with pytest.raises(InputError, match="between volumes cannot be exported"):
            export(transform)
    with pytest.raises(InputError, match="between images cannot be exported to FSL"):
        exports.to_fsl(regkit.Planar())


def grids():
    return {"reference": read_volume("r.nii").frame, "moving": read_volume("m.nii").frame}


@pytest.mark.parametrize("tool", ["itk", "ants", "elastix", "fsl", "ras"])
def test_each_export_is_a_start(tool):
    transform = saved()
    exported = getattr(exports, f"to_{tool}")(transform)
    Path("start").write_bytes(exported if tool == "ants" else exported.encode())
    name = f"start#{tool}" if tool in ("fsl", "ras") else "start"
    assert_allclose(load_transform(name, **grids()).matrix, transform.matrix, atol=1e-9)
    assert millimetres_off(RIGID.register("r.nii", "m.nii", initial=name).transform) < 0.3


def test_a_bare_matrix_must_say_whose_it_is():
    Path("t.mat").write_text(exports.to_fsl(saved()))
    with pytest.raises(InputError, match=r"'t\.mat#fsl' or 't\.mat#ras'"):
        load_transform("t.mat", **grids())


def euler(zyx):
    transform = sitk.Euler3DTransform((5, -9, 40), 0.3, -0.2, 0.5, (1, 2, 3))
    transform.SetComputeZYX(zyx)
    return transform


@pytest.mark.parametrize(
    ("theirs", "name"),
    [
        (euler(False), "t.tfm"),
        (euler(True), "t.tfm"),
        (euler(False), "t.mat"),
        (sitk.VersorRigid3DTransform((0.6, 0, 0.8), 2.5, (1, 2, 3), (5, -9, 40)), "t.tfm"),
        (sitk.Similarity3DTransform(1.2, (0, 0.6, 0.8), 0.4, (1, 2, 3), (5, -9, 40)), "t.txt"),
        (sitk.CompositeTransform([euler(False), sitk.ScaleTransform(3, (1, 1.1, 0.9))]), "t.tfm"),
    ],
)
def test_itks_own_transforms_are_read(theirs, name):
    saved()
    sitk.WriteTransform(theirs, name)
    ours, points = load_transform(name, **grids()), lattice((9, 9, 9), 2)
    wanted = [theirs.TransformPoint(point) for point in project(to_physical(ours.reference), points)]
    assert_allclose(project(to_physical(ours.moving), ours.inverse(points)), wanted, atol=1e-8)


def test_a_chain_that_elastix_wrote_is_read_from_where_it_was_moved():
    saved()
    elastix, maps = sitk.ElastixImageFilter(), []
    for kind in "translation", "rigid", "affine":
        maps.append(settings := sitk.GetDefaultParameterMap(kind, 1))
        settings["MaximumNumberOfIterations"], settings["FinalBSplineInterpolationOrder"] = ["3"], ["1"]
    elastix.SetParameterMap(maps)
    elastix.SetFixedImage(sitk.ReadImage("r.nii"))
    elastix.SetMovingImage(sitk.ReadImage("m.nii"))
    Path("run").mkdir()
    elastix.SetOutputDirectory("run")
    elastix.LogToConsoleOff()
    theirs = sitk.GetArrayFromImage(elastix.Execute())
    Path("run").rename("kept")
    ours = load_transform("kept/TransformParameters.2.txt", **grids())
    assert millimetres_off(ours, scaling(1, 1, 1)) > 1
    assert_same_volume(theirs, ours)
