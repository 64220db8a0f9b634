"""Matching each frame to several before it, as for serial sections, and placing them all together."""

import math
from collections import Counter, deque

import attrs
import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted, lattice, project
from regkit.geometry.transform import Linear, Transform, linear
from regkit.protocols import is_curved
from regkit.result import Result
from regkit.stack.aligner import Aligner, Recipe, is_matched
from regkit.stack.chain import Chain, Match, after, family_of, squaring
from regkit.stack.planes import still
from regkit.stack.rebasing import rebased
from regkit.verdict.verdict import Verdict

_REACH = 3  # matched frames before it that each is compared with; more drift less, and cost as much more
_STRAYS = 2  # frames since those, which have matched nothing, that it is compared with too
_LEANING = 6  # the power of its error, over a step's, by which a longer match's variance is raised
_MOST_LEANING = 2.0  # of that ratio; a match that counted for less could no longer contradict a wrong one
_TOLERANCE = 0.01  # of the frame's size: a loop of matches that misses by more holds a wrong one


def chained(recipe: Recipe, count: int, *, links: int = _REACH) -> tuple[int, list[Result]]:
    """The first frame of the most that are tied together, and each frame's result, which leads to it.

    Once a frame has `links` matches, it is compared only with frames that it is not yet tied to.
    """
    chain, faults = Chain(recipe, links), dict[int, InputError]()
    tied, strays = (deque[tuple[int, Aligner]](maxlen=most) for most in (_REACH, _STRAYS))
    for index in track("frames", range(count)):
        recipe.budget.earn()
        try:
            frame = recipe.read(index)
        except InputError as fault:
            faults[index] = fault
            continue
        chain.add(index, frame, dict([*reversed(tied), *reversed(strays)]))
        aligner = Aligner(recipe, frame)
        if not chain.attempts:
            chain.attempts[index] = aligner.quickly(frame, still(frame.frame))
        if chain.groups[index] == index:
            strays.append((index, aligner))
        else:
            tied.extend([stray for stray in strays if chain.groups[stray[0]] == chain.groups[index]])
            tied.append((index, aligner))
            strays.clear()
    if not chain.poses:
        raise faults[0]
    chain.bridge()
    anchor, found = _placed(chain, count)
    last, results = found[anchor].transform, []
    for index in range(count):
        results.append(recipe.unreadable(faults[index], last) if index in faults else found[index])
        last = results[-1].transform
    return anchor, results


def _placed(chain: Chain, count: int) -> tuple[int, dict[int, Result]]:
    poses, groups, matches = _solved(chain, count)
    largest = Counter(groups.values()).most_common(1)[0][0]
    anchor = min(index for index, group in groups.items() if group == largest)
    grid, back = poses[anchor].moving, poses[anchor].inverse
    transforms: dict[int, Transform] = {index: back @ pose for index, pose in poses.items()}
    if is_curved(chain.recipe.options.model) and matches:
        from regkit.stack.elastic import bent

        flat = {index: after(back, pose) for index, pose in poses.items() if groups[index] == largest}
        transforms |= bent(flat, [(m.reference, m.moving, m.result.transform) for m in matches], anchor)
    errors = _added_up(matches, [match.result.error for match in matches], anchor, count)
    tolerances = _added_up(matches, [match.result.verdict.tolerance for match in matches], anchor, count)
    results = dict[int, Result]()
    own = {match.moving: match for match in reversed(matches)}
    own = {match.reference: match for match in reversed(matches)} | own
    for index, transform in transforms.items():
        result = chain.attempts[index]
        if index in own:
            result = rebased(own[index].result, transforms[own[index].reference])
        elif not is_matched(result) and results:  # its neighbour's place is the best guess
            before = next(reversed(results.values())).transform
            transform = before.between(reference=before.reference, moving=transform.moving)
        if index != anchor:
            verdict = _judged(result.verdict, transform, errors[index], tolerances[index], anchor)
            result = attrs.evolve(result, verdict=verdict)
        results[index] = attrs.evolve(result, transform=transform)
    results[anchor] = attrs.evolve(results[anchor], transform=still(grid or Frame((2, 2))))
    return anchor, results


def _solved(chain: Chain, count: int) -> tuple[dict[int, Linear], dict[int, int], list[Match]]:
    """The poses that agree best with all the matches, the groups that those tie, and those that are right."""
    poses, grid = chain.poses, next(iter(chain.poses.values())).moving
    if grid is None or not chain.matches or (family := family_of(chain.recipe, grid.ndim)) is None:
        return poses, chain.groups, chain.matches
    from regkit.geometry.pose_graph import Link, solve_poses  # scipy is slow to import

    square, unit = squaring(grid), np.eye(grid.ndim)
    corners, back = project(square, lattice(grid.shape, 2)), inverted(square)
    links = [
        Link(m.reference, m.moving, square @ m.matrix @ back, corners, unit * variance / grid.ndim)
        for m, variance in zip(chain.matches, _variances(chain.matches), strict=True)
    ]
    size = math.prod(np.ptp(corners, axis=0).tolist()) ** (1 / grid.ndim)
    solved = solve_poses(count, links, family, tolerance=chain.recipe.options.tolerance or _TOLERANCE * size)
    kept = [match for match, keep in zip(chain.matches, solved.kept & ~solved.disputed, strict=True) if keep]
    groups, placed = {index: int(solved.islands[index]) for index in poses}, dict[int, Linear]()
    offsets, before = dict[int, Matrix](), next(iter(poses))
    for index, pose in poses.items():
        matrix = back @ solved.matrices[index] @ square
        if groups[index] not in offsets:  # a new group lies from the frame before it as was first guessed
            guess = placed[before] @ poses[before].inverse @ pose if placed else pose
            offsets[groups[index]] = guess.matrix @ inverted(matrix)
        placed[index] = linear(offsets[groups[index]] @ matrix, reference=pose.reference, moving=pose.moving)
        before = index if chain.groups[index] != index else before
    return placed, groups, kept


def _variances(matches: list[Match]) -> list[float]:
    """What each match is weighed by.

    One that skips frames counts as much as the steps that it spans if it is as sure. If it is not, the
    scene has changed, as tissue does between sections. That leans one way, so it counts for little.
    """
    steps = {match.moving: match.result.error for match in matches if match.moving - match.reference == 1}

    def leaning(reference: int, moving: int, error: float) -> float:
        spanned = max(steps.get(index, math.inf) for index in range(reference + 1, moving + 1))
        return float(np.clip(error / (spanned + 1e-9), 1, _MOST_LEANING) ** _LEANING)

    return [result.error**2 * leaning(first, last, result.error) for first, last, result, _ in matches]


def _added_up(matches: list[Match], lengths: list[float], anchor: int, count: int) -> list[float]:
    """For each frame, the least root sum of squares on a way to the anchor. With no way, it is infinite."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    ends = np.array([match[:2] for match in matches], np.int32).reshape(-1, 2).T
    graph = coo_array((np.square(lengths) + 1e-12, ends), shape=(count, count))
    return list(np.sqrt(dijkstra(graph.tocsr(), directed=False, indices=[anchor])[0]).tolist())


def _judged(verdict: Verdict, transform: Transform, error: float, tolerance: float, anchor: int) -> Verdict:
    """The verdict on a frame, from that on its match."""
    if not verdict.ok:
        return verdict
    if error == math.inf:
        reason = (
            f"No run of matching frames ties it to frame {anchor}; align this part as a stack of its own."
        )
    elif getattr(transform, "least_area", 1) <= 0:
        reason = "The mapping folds over itself; use a stiffer model."
    else:
        return attrs.evolve(verdict, error=error, tolerance=tolerance)
    return attrs.evolve(verdict, status="failed", reason=reason, confidence=0.0, error=math.inf)
