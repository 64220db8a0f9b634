"""The papers' parts on volumes of two contrasts."""

import numpy as np
import pytest

import regkit
from regkit.geometry.terms import compose_3d
from regkit.testing.scenes import miss, register, views

SIDE = 56


@pytest.mark.parametrize(
    ("decomposition", "measure", "optimizer"),
    [
        ({"name": "dtcwt", "levels": [1]}, "hidden-state", "annealing"),
        ({"name": "dtcwt", "levels": [1]}, {"name": "hidden-state", "form": "robust"}, "gauss-newton"),
        ("curvelet", "mi", "annealing"),
        ("dwt", "joint-entropy", "gauss-newton"),
    ],
    ids=str,
)
def test_a_rigid_motion_is_found_in_an_inverted_volume(decomposition, measure, optimizer):
    pose = compose_3d(angle_x=3, angle_y=-2, angle_z=2, shift_x=1.5, shift_y=-1, shift_z=1)
    reference, moving, truth = views(pose, SIDE)
    pipeline = regkit.Pipeline(decomposition, measure, optimizer, "rigid", keep=1)
    found = register(pipeline, (reference, np.exp(-moving / 4)), limits={"angle": 5, "shift": 3})
    assert miss(found.transform, truth, SIDE) < 0.5
