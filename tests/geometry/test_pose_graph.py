import attrs
import numpy as np
import pytest
from scipy.linalg import expm

from regkit.geometry.families import Family
from regkit.geometry.matrices import lattice, project, translation
from regkit.geometry.pose_graph import Link, solve_poses

SHIFTS = Family("translation")


def posed(family, count, rng, turn=0.3):
    sizes = np.where(family.generators[:, :, :-1].any((1, 2)), turn, 80)
    found = expm(np.tensordot(rng.normal(size=(count, family.freedom)) * sizes, family.generators, 1))
    return np.linalg.inv(found[0]) @ found


def linked(truth, pairs, rng, noise=0.0):
    ndim = truth.shape[1] - 1
    points, covariance = lattice((200,) * ndim, 2), max(noise, 0.01) ** 2 * np.eye(ndim)
    return [
        Link(
            i,
            j,
            translation(*rng.normal(0, noise, ndim)) @ np.linalg.inv(truth[i]) @ truth[j],
            points,
            covariance,
        )
        for i, j in pairs
    ]


def grid(side):
    at = np.arange(side * side).reshape(side, side)
    return [*zip(at[:, :-1].flat, at[:, 1:].flat, strict=True), *zip(at[1:].flat, at[:-1].flat, strict=True)]


def worst(found, truth):
    points = lattice((200,) * (truth.shape[1] - 1), 2)
    return max(
        np.abs(project(a, points) - project(b, points)).max() for a, b in zip(found, truth, strict=True)
    )


def spoiled(link, matrix):
    return attrs.evolve(link, matrix=matrix @ link.matrix, covariance=link.covariance / 100)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("name", ["translation", "rigid", "similarity", "affine"])
def test_loops_expose_wrong_links_however_sure_they_are(name, ndim):
    rng, family = np.random.default_rng(1), Family(name, ndim)
    truth = posed(family, 30, rng, 0.1)
    links = linked(truth, [(i, i + k) for k in (1, 2, 3) for i in range(30 - k)], rng, 0.02)
    wrong = [4, 17, 40, 70]
    for at, matrix in zip(wrong, posed(family, 5, rng, 1)[1:], strict=True):
        links[at] = spoiled(links[at], matrix)
    poses = solve_poses(30, links, family)
    assert np.flatnonzero(~poses.kept).tolist() == wrong
    assert worst(poses.matrices, truth) < 0.4
    assert not poses.islands.any()
    assert not poses.disputed.any()
    assert poses.misses[wrong].min() > 10 > 0.2 > poses.misses[poses.kept].max()


def test_a_rigid_solve_stays_rigid_and_spreads_the_error_of_a_long_loop():
    rng, family = np.random.default_rng(2), Family("rigid")
    links = linked(posed(family, 100, rng, 2), [(i, (i + 1) % 100) for i in range(100)], rng)
    links[50] = attrs.evolve(links[50], matrix=translation(3, 0) @ links[50].matrix)
    poses = solve_poses(100, links, family)
    linear = poses.matrices[:, :2, :2]
    assert np.allclose(linear @ linear.swapaxes(1, 2), np.eye(2), atol=1e-9)
    assert poses.kept.all()
    assert poses.misses.max() < 0.1


def test_links_count_by_their_covariance_along_each_direction():
    points = np.zeros((1, 2))
    links = [
        Link(0, 1, translation(10.0, 0.5), points, np.diag([0.01, 1])),
        Link(1, 0, translation(-10.5, 0.0), points, np.diag([1, 0.01])),
    ]
    assert solve_poses(2, links, SHIFTS).matrices[1, :2, 2] == pytest.approx([10.005, 0.005], abs=1e-3)


def test_two_links_that_disagree_tie_nothing_down():
    rng = np.random.default_rng(3)
    truth = posed(SHIFTS, 16, rng)
    links = linked(truth, grid(4), rng, 0.05)
    corner = [at for at, link in enumerate(links) if 15 in (link.reference, link.moving)]
    links[corner[0]] = spoiled(links[corner[0]], translation(6, 0))
    poses = solve_poses(16, links, SHIFTS)
    assert poses.islands.tolist() == [0] * 15 + [1]
    assert np.flatnonzero(~poses.kept | poses.disputed).tolist() == corner
    assert worst(poses.matrices[:15], truth[:15]) < 0.2


def test_islands_are_numbered_by_size_and_each_rests_on_its_first_image():
    rng = np.random.default_rng(4)
    truth = posed(SHIFTS, 6, rng)
    poses = solve_poses(6, linked(truth, [(0, 1), (4, 3), (4, 5)], rng), SHIFTS)
    assert poses.islands.tolist() == [1, 1, 2, 0, 0, 0]
    assert np.allclose(poses.matrices[[0, 2, 3]], np.eye(3))
    assert np.allclose(poses.matrices[5], np.linalg.inv(truth[3]) @ truth[5])
    assert solve_poses(2, [], SHIFTS).islands.tolist() == [0, 1]


def test_the_draws_spread_as_errors_add_up_along_a_chain():
    truth = np.tile(np.eye(3), (26, 1, 1))
    poses = solve_poses(
        26, linked(truth, [(i, i + 1) for i in range(25)], np.random.default_rng(6), 0.2), SHIFTS
    )
    spreads = (poses.draws() - poses.matrices)[:, :, :2, 2].std((0, 2))
    assert spreads[[0, 1, 25]] == pytest.approx([0, 0.2, 1], rel=0.25)
    assert not poses.confirmed.any()


def test_scales_do_not_shrink_along_a_noisy_series():
    rng, family = np.random.default_rng(5), Family("similarity")
    truth = np.tile(np.eye(3), (300, 1, 1))
    links = linked(truth, [(i, i + k) for k in (1, 2) for i in range(300 - k)], rng, 1.0)
    assert np.linalg.det(solve_poses(300, links, family).matrices) == pytest.approx(1, abs=0.06)
