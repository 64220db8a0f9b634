import attrs
import pytest

import regkit
from tests.scenes import error, pair, pose, texture


@attrs.frozen
class Stay:
    def optimize(self, problem, starts):
        return [problem.candidate(problem.initial)]


@pytest.mark.parametrize("about", [0, 2])
def test_a_lattice_about_a_candidate_reaches_past_the_nearest_peak(about):
    moving, truth = pair(reference := texture((128, 128), sigmas=(1,)), angle=40, scale=1.04)
    start = pose((128, 128), angle=37, shift_x=9)
    stay = regkit.Pipeline("intensity", "ncc", Stay(), "similarity")
    grid = {"name": "grid", "about": about}
    cascade = regkit.Cascade([stay, regkit.Pipeline("intensity", "ncc", grid, resolution=96)])
    assert (error(cascade.register(reference, moving, initial=start), truth) < 0.3) == bool(about)
