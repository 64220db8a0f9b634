import attrs
import numpy as np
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


def searched(reference, moving, **options):
    grid = {"name": "grid", "precision": 2, **options}
    return regkit.Pipeline("orientation", "ncc", grid, "similarity", resolution=32).register(
        reference, moving
    )


def test_a_peak_that_stands_out_spares_the_other_scales():
    moving, truth = pair(reference := texture((128, 128)), angle=70)
    whole, brief = searched(reference, moving), searched(reference, moving, standout=1.4)
    assert error(brief, truth) < 2 * 128 / 32  # two samples, which a later stage can reach
    assert brief.stages[0].evaluations < whole.stages[0].evaluations / 3


def test_a_horizon_matches_both_ways_round_and_so_never_stands_out():
    horizon = np.clip(np.arange(128) - 64, -2, 2)[:, None]
    frames = [horizon + 0.02 * texture((128, 128), seed) / texture((128, 128)).std() for seed in (1, 2)]
    counts = [searched(*frames, **options).stages[0].evaluations for options in ({}, {"standout": 1.4})]
    assert counts[0] == counts[1]
