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

from regkit import Volume, load_transform, read_volume, write_volume
from regkit.files.saved import save_transform
from regkit.geometry.matrices import project
from tests.volumes import MOTION, RIGID, millimetres_off, save_series, scans, truth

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
