import numpy as np
import pytest

import regkit
from regkit.geometry.matrices import lattice
from regkit.plugins.optimizers.annealing import Annealing
from regkit.synthetic import two_contrast_pair
from tests import bends


class Recording:
    """Hands annealing the initial pose as a start, and records the poses that it then scores."""

    def __init__(self, annealing):
        self.annealing, self.points = annealing, []

    def optimize(self, problem, starts):
        landscape = problem.around()
        score, self.directions = landscape.score, landscape.directions()
        landscape.score = lambda x: (self.points.append(x.copy()), score(x))[1]
        problem.around = lambda start: landscape
        return self.annealing.optimize(problem, [problem.candidate(landscape.transform(landscape.start))])


def register(pair, optimizer, model="rigid", **options):
    pipeline = regkit.Pipeline({"name": "dtcwt", "levels": [1]}, "ncc", optimizer, model)
    return pipeline.register(pair.reference, pair.moving, **options).transform


def error(pair, found):
    points = lattice(pair.moving.shape, 4)
    return np.linalg.norm(found(points) - pair.truth(points), axis=1).mean()


@pytest.fixture(scope="module")
def near():
    return two_contrast_pair(96, angle=1, scale=1, shift=(1.2, -0.8))


def test_the_schedule_is_equation_20():
    annealing = Annealing(temperature=6, phases=(3, 5))
    assert [annealing.schedule(k) for k in range(1, 7)] == pytest.approx(
        [6, 3, 6 / 9, 6 / 16, 6 / 125, 6 / 216]
    )


def test_it_finds_one_distant_parameter_with_no_start():
    pair = two_contrast_pair(96, angle=-65, scale=1, shift=(0, 0))
    assert error(pair, register(pair, Annealing(), limits={"angle": 90, "shift": 0})) < 0.5


def test_it_finishes_a_start_one_parameter_at_a_time(near):
    recording = Recording(Annealing())
    assert error(near, register(near, recording)) < 0.4
    points = np.array(recording.points) @ np.linalg.inv(recording.directions)
    assert all((abs(points[:n] - points[n]) > 1e-9).sum(axis=1).min() <= 1 for n in range(1, len(points)))


def test_it_stops_at_the_iteration_limit_or_the_target(near):
    def poses(**options):
        recording = Recording(Annealing(**options))
        register(near, recording)
        return len(np.unique(recording.points, axis=0))

    assert poses(iterations=2) == 1 + 2 * 3
    assert poses(target=-1) == 1


def test_the_seed_alone_decides_the_walk(near):
    first, again, other = (register(near, Recording(Annealing()), seed=seed).matrix for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_limits_hold_when_the_truth_is_outside_them(near):
    found = register(near, Annealing(chains=1), "translation", limits={"shift": 0.5})
    assert found.matrix[0, 2] == pytest.approx(0.5, abs=0.15)
    assert np.abs(found.matrix[:2, 2]).max() <= 0.5


def test_phases_must_be_in_order():
    with pytest.raises(ValueError, match="the earlier first"):
        Annealing(phases=(9, 3))


@pytest.mark.parametrize(("bend", "side"), [(bends.bow, 96), (bends.waves, 128)])
def test_a_free_bend_is_found_in_few_scores_though_they_move_in_steps(bend, side):
    case = bends.pair(bend, shape=(side, side))
    flat = regkit.Pipeline("intensity", "ncc", "gauss-newton", "affine")
    bent = regkit.Pipeline("dtcwt", "hidden-state", "annealing", "bspline")
    result = regkit.Cascade([flat, bent]).register(case.reference, case.moving)
    assert result.ok
    assert case.error(result.transform) < 0.52
    assert sum(stage.evaluations for stage in result.stages) < 10_000  # a hot walk in each fit takes 46,000
