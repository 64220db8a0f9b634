import math

import numpy as np
from scipy.spatial.transform import Rotation

from regkit.engine.turns import Turns


def test_tilts_and_spins_come_within_a_step_of_every_rotation():
    step = math.radians(22.5)
    turns = Turns.all_in_space(step)
    tried = (turns.spins.swapaxes(1, 2)[:, None] @ turns.copies).reshape(-1, 9)
    traces = Rotation.random(500, random_state=0).as_matrix().reshape(-1, 9) @ tried.T
    assert np.arccos((traces.max(1) - 1) / 2).max() < step
    assert len(turns.copies) + len(turns.spins) < 100


def test_half_of_a_whole_circle_is_left_to_the_other_image():
    whole, part = (Turns.in_plane(np.radians(np.arange(0, end, 30))) for end in (360, 180))
    assert (len(whole.copies), len(whole.spins), len(part.copies), len(part.spins)) == (6, 2, 6, 1)
