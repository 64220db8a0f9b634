"""Every command takes volumes as it takes images."""

import csv
import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose

from regkit import InputError, Volume, load_transform, read_volume, write_volume
from regkit.files.atomic import check_outputs
from regkit.files.saved import save_transform
from regkit.geometry.matrices import project
from tests.volumes import MOTION, RIGID, in_itk, millimetres_off, save_series, scans, truth

REFERENCE, MOVING = scans()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_volume("r.nii", REFERENCE)
    write_volume("m.nrrd", MOVING)
    save_series("scans/ct", MOVING)
    save_transform("T.json", truth())
    Path("rigid.toml").write_text(RIGID.to_toml())
    return tmp_path


def assert_aligned(path):
    aligned = read_volume(path)
    assert_allclose(aligned.affine, REFERENCE.affine, atol=1e-4)
    there = aligned.voxels > 0
    assert there.mean() > 0.5
    assert abs(aligned.voxels - REFERENCE.voxels)[there].mean() < 0.1 * REFERENCE.voxels.std()


@pytest.mark.parametrize("moving", ["m.nrrd", "scans/ct"])
def test_register(folder, command, moving):
    line = f"register r.nii {moving} --pipeline rigid.toml -o out.nii.gz --transform t.json --valid v.nrrd"
    status, said, _ = command(line)
    assert (status, "mm, LPS" in said) == (0, True)
    assert_aligned("out.nii.gz")
    assert ((read_volume("v.nrrd").voxels > 0) == (read_volume("out.nii.gz").voxels > 0)).all()
    assert millimetres_off(load_transform("t.json")) < 0.3
    assert_allclose(json.loads(Path("t.json").read_text())["record"]["world"], load_transform("t.json").world)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("register r.nii m.nrrd -o out.png", "no volume in this format"),
        ("register r.nii m.nrrd --moving-page 3", "reference is a volume, but moving is one image"),
        ("register r.nii scans/ct -o scans/ct/1-0.dcm --overwrite", "input"),
        ("register r.nii scans", "holds no DICOM images"),
        ("apply T.json m.nrrd -o out.nii --page 2", "--page does not apply to a volume"),
        ("apply T.json m.nrrd -o out.nii --scale 2", "takes no scale"),
        ("register r.nii m.nrrd --page 9 --limits shift_z=3", "an image has no z"),
        ("register r.nii m.nrrd --model radial", "'radial' takes images only"),
        ("export T.json --to gdal", "between volumes cannot be exported"),
        ("export T.json --to ants", "affine.mat"),
    ],
)
def test_a_mistake_is_named(refused, line, cause):
    assert cause in refused(line)


def test_apply_there_and_back(folder, command):
    assert command("apply T.json scans/ct -o out.mha")[0] == 0
    assert_aligned("out.mha")
    labels = np.uint8(REFERENCE.voxels > 550) * 41
    write_volume("labels.nii", Volume(labels, REFERENCE.affine))
    assert command("apply T.json labels.nii --inverse --labels -o back.nii")[0] == 0
    back = read_volume("back.nii")
    assert set(np.unique(back.voxels)) == {0, 41}
    assert (MOVING.voxels[back.voxels > 0] > 550).mean() > 0.9
    assert nibabel.load("back.nii").get_data_dtype() == np.uint8


def test_apply_to_points(folder, command):
    Path("p.csv").write_text("name,x,y,depth\ntip,1,2,3\n")
    signs = np.array([-1, -1, 1])
    wanted = {"pixels": truth()([1, 2, 3]), "ras": signs * project(MOTION, signs * [1, 2, 3])}
    for name, point in wanted.items():
        assert command(f"apply T.json p.csv -o {name}.csv --z-column depth --coordinates {name}")[0] == 0
        assert_allclose(np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3)), point)


def test_export_and_start_again(folder, command):
    assert (
        command("export T.json --to ants -o ants.mat")[0]
        == command("export T.json --to fsl -o f.mat")[0]
        == 0
    )
    assert_allclose(sitk.ReadTransform("ants.mat").TransformPoint(MOTION[:3, 3]), 0, atol=1e-9)
    line = "register r.nii m.nrrd --pipeline rigid.toml --initial f.mat#fsl --transform t.json"
    assert command(line)[0] == 0
    assert millimetres_off(load_transform("t.json")) < 0.3


def test_run(folder, command):
    table = '[run]\nreference = "r.nii"\nmoving = ["scans/*/", "m.nrrd"]\noutput = "out"\nvalid = "valid"\n'
    Path("job.toml").write_text(f"{RIGID.to_toml()}\n{table}")
    assert command("run job.toml")[0] == 0
    for name in "scans/ct.nii.gz", "m.nrrd":
        assert_aligned(f"out/{name}")
    assert read_volume("valid/m.nrrd.valid.nrrd").frame.shape == REFERENCE.frame.shape


def test_batch_notices_another_series_of_the_same_folder(folder, command):
    save_series("scans/ct", REFERENCE, number=2)
    for series, shift in (2, 0), (1, 4):
        Path("pairs.csv").write_text(f"reference,moving\nscans/ct#{series},m.nrrd\n")
        assert command("batch pairs.csv -o out --pipeline rigid.toml --jobs 1")[0] == 0
        (row,) = csv.DictReader(Path("out/summary.csv").read_text().splitlines())
        assert (row["unit"], row["m33"]) == ("mm", "1.0")
        assert float(row["angle_z"]) == pytest.approx(4 - shift, abs=0.2)
    assert re.search("error [0-9.]+ [m\N{MICRO SIGN}]m<", Path("out/index.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("header", "output"), [("m.mhd", "m.mhd.mha"), ("m.nhdr", "m.nhdr.nrrd")])
def test_batch_notices_new_voxels_behind_a_header(folder, command, header, output):
    sitk.WriteImage(in_itk(MOVING), header)
    line = f"batch r.nii {header} -o out --pipeline rigid.toml --jobs 1"
    assert command(line)[0] == 0
    assert_aligned(f"out/aligned/{output}")
    assert "done earlier" in command(line)[1]
    Path("m.raw").write_bytes(bytes(Path("m.raw").stat().st_size))
    assert "1 failed" in command(line)[1]


@pytest.mark.parametrize("entry", ["m 1.raw", "LIST 2D\nm 1.raw\n", "m %d.raw 1 1 1"])
def test_the_voxels_behind_a_header_are_an_input(folder, entry):
    Path("m.mhd").write_text(f"NDims = 3\r\nElementDataFile = {entry}\r\n")
    Path("m 1.raw").touch()
    with pytest.raises(InputError, match="is an input"):
        check_outputs(["m 1.raw"], inputs=["m.mhd"], overwrite=True)


def test_elastix_is_told_to_pad_ct_with_air(folder, command):
    write_volume(
        "ct.nii", Volume(np.where(MOVING.voxels < 450, -1000, MOVING.voxels).astype(np.int16), MOVING.affine)
    )
    command("register r.nii ct.nii --pipeline rigid.toml --transform t.json")
    assert "(DefaultPixelValue -1000)" in command("export t.json --to elastix --force")[1]
    assert "(DefaultPixelValue 0)" in command("export t.json --to elastix --force --inverse")[1]


def test_a_turn_is_limited_about_each_axis_apart(folder, command):
    command("register r.nii m.nrrd --model rigid --limits angle_x=0,angle_y=0 --transform t.json")
    terms = load_transform("t.json").parameters
    assert_allclose([terms["angle_x"], terms["angle_y"]], 0, atol=1e-6)
    assert terms["angle_z"] == pytest.approx(4, abs=1)


def test_z_stacks_are_told_in_micrometres_and_a_binned_copy_moves_alike(folder, command):
    voxels, size = REFERENCE.voxels, np.array([0.0004, 0.0004, 0.001])
    write_volume("a.ome.tif", Volume(voxels[:, :36, :40], spacing=size))
    write_volume("b.ome.tif", Volume(voxels[:, :36, 4:], spacing=size))
    binned = voxels[:, :36, 4:].reshape(-1, 18, 2, 20, 2).mean(axis=(2, 4))
    write_volume("binned.ome.tif", Volume(binned, spacing=size * (2, 2, 1)))
    write_volume("cropped.ome.tif", Volume(voxels[:, :18, :20], spacing=size))
    said = command("register a.ome.tif b.ome.tif --pipeline rigid.toml --transform t.json")[1]
    assert "shift (1.60, 0.00, 0.00) \N{MICRO SIGN}m\n" in said
    assert command("apply t.json binned.ome.tif -o out.ome.tif")[0] == 0
    left = RIGID.register("a.ome.tif", "out.ome.tif", moving_mask="out.ome.tif").transform
    assert millimetres_off(left, np.eye(4)) < 0.2 * size[0]
    assert "same extent" in command("apply t.json cropped.ome.tif -o no.ome.tif")[2]
