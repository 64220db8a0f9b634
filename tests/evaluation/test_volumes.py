import numpy as np
import pytest

import regkit
from regkit.evaluation import Sample, read_samples
from regkit.geometry.matrices import lattice, translation
from tests.volumes import RIGID, scan, scans, truth

REFERENCE, MOVING = scans()
SMALL = {"angle": (3, 4), "shift": 2}


def test_volumes_that_their_headers_align_are_distorted_and_scored_in_millimetres():
    pair = Sample(REFERENCE, scan(MOVING.frame.shape, MOVING.affine))
    found = regkit.evaluate([REFERENCE, pair], [RIGID], distortion=SMALL, trials=1, within=0.2)
    assert "within 0.2 mm" in found.table()
    assert found.summaries()[0].solved == 2
    for each in found.attempts:
        assert 3 <= np.linalg.norm([each.distortion[f"angle_{axis}"] for axis in "xyz"]) <= 4


def test_landmarks_that_are_a_slice_off_show_as_its_thickness(tmp_path):
    regkit.write_volume(tmp_path / "r.nii", REFERENCE)
    regkit.write_volume(tmp_path / "m.nii", MOVING)
    points = lattice((9, 9, 9), 2) + 12
    rows = np.hstack([points, (regkit.Linear(translation(0, 0, 1)) @ truth())(points)])
    header = "moving_x,moving_y,moving_z,reference_x,reference_y,reference_z"
    np.savetxt(tmp_path / "l.csv", rows, delimiter=",", header=header, comments="")
    (tmp_path / "pairs.csv").write_text("reference,moving,landmarks\nr.nii,m.nii,l.csv\n")
    found = regkit.evaluate(read_samples(tmp_path / "pairs.csv")[0], [RIGID], distortion={}, trials=1)
    assert found.attempts[0].inaccuracy == pytest.approx(3, abs=0.1)


def test_a_microscopes_stack_is_held_to_a_voxel_and_not_to_a_millimetre():
    stack = regkit.Volume(REFERENCE.voxels, spacing=(0.0004, 0.0004, 0.001))
    stuck = regkit.evaluate(
        [stack], [RIGID], distortion={"shift_x": (0.003, 0.003)}, limits={"shift": 0}, trials=1
    )
    assert (stuck.tolerance, stuck.summaries()[0].solved) == (pytest.approx(0.001), 0)


def test_images_and_volumes_are_not_scored_together():
    with pytest.raises(regkit.InputError, match="evaluate them apart"):
        regkit.evaluate([REFERENCE, REFERENCE.voxels[0]])
