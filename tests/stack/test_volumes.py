import csv
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from scipy import ndimage

import regkit
from regkit.geometry.matrices import translation
from regkit.geometry.terms import compose_3d
from regkit.geometry.transform import linear
from regkit.images.volume import spaced
from regkit.stack import apply_table
from regkit.stack.displacement import framewise_displacement
from regkit.stack.plot import drift_chart
from tests import volumes

SHAPE, TO_RAS = (18, 32, 30), np.diag([-1, -1, 1, 1])
AFFINE = volumes.grid(SHAPE, (-3, 3, 4), angle_x=12)
MOTIONS = [
    {},
    {"shift_z": 2.0},
    {"shift_z": 2.0, "angle_x": 1.5},
    {"shift_x": -1.0, "shift_y": 3.0, "angle_z": -2.0},
]
SIX = [f"{kind}_{axis}" for kind in ("shift", "angle") for axis in "xyz"]
DRIFT = np.array([(0, 0, 0), (1, 0, 1), (2, -1, 2), (3, -1, 3)])  # x, y and z, in whole voxels


@pytest.fixture(scope="module")
def run():
    """Four volumes of a head that moves by `MOTIONS`, about their centre."""
    about = translation(*volumes.CENTRE)
    return [volumes.scan(SHAPE, AFFINE, about @ compose_3d(**m) @ np.linalg.inv(about)) for m in MOTIONS]


@pytest.fixture(scope="module")
def drifting():
    """(T, Z, Y, X): a specimen that drifts by `DRIFT`."""
    world = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(26, 50, 50)), 1.5)
    world = np.rint(20_000 + 2000 * world / world.std()).astype(np.uint16)
    return np.array([world[2 + z : 20 + z, 4 + y : 40 + y, 4 + x : 44 + x] for x, y, z in DRIFT])


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def save_nifti(name, run, *, slope=None):
    voxels = np.array([volume.voxels for volume in run]).T
    file = nibabel.Nifti1Image(np.rint(voxels / (slope or 1)).astype(np.int16), TO_RAS @ AFFINE)
    file.header.set_zooms((3, 3, 4, 2.5))
    file.header.set_xyzt_units("mm", "sec")
    file.header.set_dim_info(slice=2)
    file.header.set_slope_inter(slope or 1, 0)
    file.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"rest"))
    file.to_filename(name)


def test_the_table_of_a_run_has_six_parameters_and_the_framewise_displacement(run):
    save_nifti("run.nii", run)
    results = regkit.register_stack("run.nii")
    results.write_table("run.csv")
    assert results.ok
    assert results[1].unit == "mm"
    for row, motion in zip(rows_of("run.csv"), MOTIONS, strict=True):
        assert [float(row[name]) for name in SIX] == pytest.approx([motion.get(n, 0) for n in SIX], abs=0.12)
    arc = 50 * np.pi / 180
    due = [0, 2, 1.5 * arc, 1 + 3 + 2 + (1.5 + 2) * arc]
    assert [float(row["framewise_displacement"]) for row in rows_of("run.csv")] == pytest.approx(due, abs=0.3)
    labels = [axes.get_ylabel() for axes in results.figure().axes]
    assert {"shift (mm)", "framewise\ndisplacement (mm)"} <= {*labels}


@pytest.mark.parametrize(("voxel", "radius"), [(0.002, 0.1), (2.0, 50.0)])
def test_a_turn_counts_at_the_edge_of_a_volume_that_could_hold_no_head(voxel, radius):
    grid = spaced((20, 50, 100), (voxel,) * 3)
    about = translation(49.5, 24.5, 9.5)
    turns = (about @ compose_3d(angle_z=angle) @ np.linalg.inv(about) for angle in (0, 2))
    moves = framewise_displacement([linear(turn, reference=grid, moving=grid) for turn in turns])
    assert moves == pytest.approx([0, radius * np.radians(2)])


@pytest.mark.parametrize(("name", "slope"), [("run.nii", None), ("run.nii.gz", 0.25)])
def test_a_run_is_written_with_its_header(run, name, slope):
    save_nifti(name, run, slope=slope)
    regkit.register_stack(name).write(name, f"out-{name}")
    before, after = nibabel.load(name), nibabel.load(f"out-{name}")
    np.testing.assert_equal(dict(after.header), dict(before.header))
    assert (after.dataobj.slope, after.header.extensions[0].get_content()) == (slope or 1, b"rest")
    assert np.array_equal(after.dataobj[..., 0], before.dataobj[..., 0])
    changes = [file.get_fdata()[3:-3, 3:-3, 3:-3].std(3).mean() for file in (before, after)]
    assert changes[1] < 0.2 * changes[0]


def test_a_cropped_run_stays_in_its_place(run):
    save_nifti("run.nii", run)
    regkit.register_stack("run.nii").write("run.nii", "out.nii", crop=True)
    before, after = nibabel.load("run.nii"), nibabel.load("out.nii")
    corner = (np.linalg.inv(before.affine) @ after.affine)[:3, 3]
    window = tuple(slice(round(at), round(at) + side) for at, side in zip(corner, after.shape, strict=False))
    assert after.shape[2] < SHAPE[0]
    assert np.array_equal(after.dataobj[..., 0], before.get_fdata()[*window, 0])
    assert after.get_fdata().min() >= before.get_fdata().min()


def test_a_z_stack_is_steadied_along_z_in_all_its_channels(drifting):
    both = np.stack([drifting, drifting // 2], axis=2)
    labels = [f"{t}-{z}-{c}" for t, z, c in np.ndindex(both.shape[:3])]
    stated = {"axes": "TZCYX", "spacing": 2, "unit": "um", "Labels": labels}
    tifffile.imwrite("in.tif", both, imagej=True, resolution=(1, 1), metadata=stated)
    results = regkit.register_stack("in.tif", model="translation", channel=0)
    assert_allclose([result.transform.matrix[:3, 3] for result in results], DRIFT, atol=0.03)
    assert results[3].transform.parameters["shift_z"] == pytest.approx(0.006, rel=0.02)
    results.write("in.tif", "out.tif", crop=True)
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("TZCYX", 2)
        assert file.imagej_metadata["Labels"][:3] == ["0-3-0", "0-3-1", "0-4-0"]
        assert_allclose(file.asarray(), [both[0, 3:, :, :-1, 3:]] * 4, atol=60)


@pytest.mark.parametrize("given", [np.asarray, list, iter, lambda frames: list(map(regkit.Volume, frames))])
@pytest.mark.parametrize("reference", ["auto", "template", "previous"])
def test_volumes_may_come_as_arrays_and_take_any_reference(drifting, given, reference):
    results = regkit.register_stack(given(drifting[:3]), model="translation", reference=reference)
    assert results.ok
    assert_allclose([result.transform.matrix[:3, 3] for result in results], DRIFT[:3], atol=0.05)


def test_a_table_moves_another_stack_of_volumes(drifting):
    regkit.register_stack(drifting, model="translation").write_table("moves.csv")
    labels = (drifting > 20_000).astype(np.uint8)
    assert apply_table("moves.csv", labels, "labels.npy", labels=True, crop=True) == []
    assert np.array_equal(np.load("labels.npy"), [labels[0, 3:, :-1, 3:]] * 4)
    with pytest.raises(regkit.InputError, match="frames of 40 x 36 x 18, not 40 x 36 x 1"):
        apply_table("moves.csv", labels[:, 0], "flat.npy")


def test_a_blank_volume_is_flagged(drifting):
    frames = drifting.copy()
    frames[2] = 0
    assert regkit.register_stack(frames).flagged == [2]


@pytest.mark.parametrize("shape", [(36, 40), (18, 36, 40)])
def test_a_mask_may_be_an_image_or_a_volume(drifting, shape):
    frames, mask = drifting[:3].copy(), np.ones(shape, bool)
    frames[..., :22], mask[..., :22] = frames[0, ..., :22], False
    results = regkit.register_stack(frames, mask=mask, model="translation")
    assert_allclose([result.transform.matrix[:3, 3] for result in results], DRIFT[:3], atol=0.1)


def test_flattened_or_thin_frames_move_in_their_plane(drifting):
    tifffile.imwrite("thin.tif", drifting[:, :5], imagej=True, metadata={"axes": "TZYX"})
    assert regkit.register_stack("thin.tif", fallback=None)[1].transform.ndim == 2
    assert regkit.register_stack(drifting, flatten=True, fallback=None)[1].transform.ndim == 2


def test_a_microscopes_drift_is_plotted_in_micrometres(drifting):
    frames = [regkit.Volume(frame, spacing=(0.002,) * 3) for frame in drifting]
    panels = drift_chart(regkit.register_stack(frames, model="translation"), None).panels
    assert_allclose([*panels["shift (\N{MICRO SIGN}m)"].curves.values()], 2 * DRIFT.T, atol=0.06)
    assert_allclose(panels["framewise displacement (\N{MICRO SIGN}m)"].curves[""], [0, 4, 6, 4], atol=0.2)
