"""Placing many images at once, by robust least squares over the transforms between pairs of them."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np
from scipy.linalg import expm
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from regkit.base.arrays import Array, Matrix, Points
from regkit.geometry import loops
from regkit.geometry.families import Family

_DEVIATIONS = 3.0  # a link that the others miss by more is wrong
_FINEST = 1e-3  # of the tolerance: no link is taken to be more precise
_MOST_ROUNDS = 20
_SETTLED = 0.01  # of the tolerance
_DRAWS = 24  # they give a standard error to about a seventh
_DAMPING = 1e-12  # holds a motion that the links' points leave free


@attrs.frozen(eq=False)
class Link:
    """What registering one pair of images found.

    Attributes:
        reference: The index of one image.
        moving: That of the other.
        matrix: The affine map from the moving image to the reference.
        points: (n, ndim), spread over the overlap, in the moving image. The matrix holds there. Its
            corners will do.
        covariance: (ndim, ndim), of where it puts them, as in `Verdict.covariance`.
    """

    reference: int
    moving: int
    matrix: Matrix
    points: Points
    covariance: Array


@attrs.frozen(eq=False)
class Poses:
    """Where the links put each image.

    Attributes:
        matrices: (images, ndim + 1, ndim + 1), from each image to the first of those that kept links join it
            to. One that has no link has the identity.
        islands: (images,), the group that kept, undisputed links tie each image to. The largest is 0.
        kept: (links,), False where the other links contradict one, so that it had no say.
        confirmed: (links,), True where one is in a loop of kept links.
        disputed: (links,), True where a link was kept, but nothing confirms it and another contradicts it:
            their loop does not close, and either may be the wrong one.
        misses: (links,), how far the matrices are from each link, as a mean over its overlap.
        draws: Gives (draws, images, ndim + 1, ndim + 1): the matrices as other errors in the kept links, of
            their stated covariances, would have left them. Their spread is the uncertainty. They are seeded.
    """

    matrices: Array
    islands: Array
    kept: Array
    confirmed: Array
    disputed: Array
    misses: Array
    draws: Callable[[], Array] = attrs.field(repr=False)


def solve_poses(count: int, links: Sequence[Link], family: Family, *, tolerance: float = 1.0) -> Poses:
    """Find the map of each of `count` images that agrees best with the links, and the links that are wrong.

    Links that close short loops give the start, and the others are let in as far as they agree with them.
    Misses are measured in each link's own reference, so that shrinking everything gains nothing.

    Args:
        family: Translation, rigid, similarity or affine. Each link's matrix should be of it.
        tolerance: A link may be missed by this much, on top of its own error, and still be right.
    """
    matrices = np.tile(np.eye(family.ndim + 1), (count, 1, 1))
    if not links:
        none = np.zeros(0, bool)
        return Poses(matrices, np.arange(count), none, none, none, np.zeros(0), lambda: matrices[None])
    graph = _Graph(count, links, family, tolerance)
    order = np.lexsort((np.trace(graph.covariances, axis1=1, axis2=2), ~graph.confirmed()))
    for edge, parent, child in loops.forest(count, graph.ends, order):
        matrices[child] = matrices[parent] @ graph.steps[edge + len(links) * (child == links[edge].reference)]
    kept = graph.deviations(matrices) <= _DEVIATIONS
    if not kept.all():
        matrices = graph.settled(matrices, None)
        kept = graph.deviations(matrices) <= _DEVIATIONS
    matrices = graph.settled(matrices, kept)
    branches = loops.forest(count, graph.ends, order[kept[order]])
    roots = np.arange(count)
    for _, parent, child in branches:
        roots[child] = roots[parent]
    matrices = np.linalg.inv(matrices[roots]) @ matrices
    tree, confirmed, disputed = [branch.edge for branch in branches], kept.copy(), np.zeros(len(links), bool)
    confirmed[tree] = False
    confirmed[tree] = loops.crossed(count, branches, graph.ends[confirmed])
    against = ~kept & np.equal(*roots[graph.ends].T)
    disputed[tree] = loops.crossed(count, branches, graph.ends[against]) & ~confirmed[tree]
    misses = np.linalg.norm(graph.gaps(matrices), axis=1).mean(1)
    islands = loops.components(count, graph.ends[kept & ~disputed])
    return Poses(matrices, islands, kept, confirmed, disputed, misses, partial(graph.draws, matrices, kept))


def _stand_ins(links: Sequence[Link]) -> Array:
    """(links, ndim + 1, 2 * ndim): columns with the mean and spread of each link's points, and so its fit."""
    means = np.array([link.points.mean(0) for link in links])
    centred = (link.points - mean for link, mean in zip(links, means, strict=True))
    variances, axes = np.linalg.eigh([points.T @ points / len(points) for points in centred])
    arms = axes * np.sqrt(means.shape[1] * variances.clip(0))[:, None]
    columns = means[..., None] + np.concatenate([arms, -arms], axis=2)
    return np.concatenate([columns, np.ones_like(columns[:, :1])], axis=1)


class _Graph:
    """The links as arrays, and the equations that they make."""

    def __init__(self, count: int, links: Sequence[Link], family: Family, tolerance: float) -> None:
        unit, forward = np.eye(family.ndim), np.array([link.matrix for link in links], np.float64)
        self.count, self.generators, self.tolerance = count, family.generators, tolerance
        self.ends = np.array([(link.reference, link.moving) for link in links])
        self.steps = np.concatenate([forward, np.linalg.inv(forward), [np.eye(family.ndim + 1)]])
        self.points = _stand_ins(links)
        self.targets = forward @ self.points
        self.covariances = np.array([link.covariance for link in links]) + (_FINEST * tolerance) ** 2 * unit
        self.lenient = self.covariances + (tolerance / _DEVIATIONS) ** 2 * unit

    def confirmed(self) -> Array:
        """Whether each link is in a short loop that closes."""
        n, steps = len(self.ends), loops.short_loops(self.ends)
        points = moved = np.concatenate([self.targets, self.points])[steps[:, 0]]
        for step in steps.T[::-1]:
            moved = self.steps[step] @ moved
        variances = np.linalg.eigvalsh(self.lenient)[:, -1]
        allowed = _DEVIATIONS**2 * np.concatenate([variances, variances, [0]])[steps].sum(1)
        closing = steps[((moved - points) ** 2).sum(1).mean(1) <= allowed]
        return np.asarray(np.bincount(closing[closing < 2 * n] % n, minlength=n) > 0)

    def _relative(self, matrices: Array) -> Array:
        return np.asarray(np.linalg.inv(matrices)[self.ends[:, 0]] @ matrices[self.ends[:, 1]])

    def gaps(self, matrices: Array) -> Array:
        """(links, ndim, points): from where each link puts its points to where the matrices do."""
        return np.asarray((self._relative(matrices) @ self.points - self.targets)[:, :-1])

    def deviations(self, matrices: Array) -> Array:
        gaps = self.gaps(matrices)
        return np.asarray(np.sqrt((gaps * np.linalg.solve(self.lenient, gaps)).sum(1).mean(1)))

    def settled(self, matrices: Array, kept: Array | None) -> Array:
        """The least-squares fit to the `kept` links; or with None, to all under Cauchy's loss."""
        precisions = np.linalg.inv(self.lenient if kept is None else self.covariances)
        held, gaps = self._held(self.ends if kept is None else self.ends[kept]), self.gaps(matrices)
        is_linear = kept is not None and not self.generators[:, :, :-1].any()
        for _ in range(1 if is_linear else _MOST_ROUNDS):
            weights = 1 / (1 + (self.deviations(matrices) / _DEVIATIONS) ** 2) if kept is None else kept
            (motions,) = self._motions(matrices, precisions * weights[:, None, None], held, gaps[None])
            matrices = matrices @ (expm(motions) if motions[:, :, :-1].any() else motions + self.steps[-1])
            before, gaps = gaps, self.gaps(matrices)
            if np.abs(gaps - before).max() < _SETTLED * self.tolerance:
                break
        return matrices

    def draws(self, matrices: Array, kept: Array) -> Array:
        """The matrices after one step on errors that are drawn for the `kept` links."""
        noise = np.random.default_rng(0).normal(size=(_DRAWS, *self.points[:, :-1].shape))
        # The covariance is that of the mean of a link's points.
        gaps = np.linalg.cholesky(self.covariances * noise.shape[-1]) @ noise
        precisions = np.linalg.inv(self.covariances) * kept[:, None, None]
        motions = self._motions(matrices, precisions, self._held(self.ends[kept]), gaps)
        return np.asarray(matrices + matrices @ motions)

    def _held(self, ends: Array) -> Array:
        """One image of each group."""
        return np.asarray(np.unique(loops.components(self.count, ends), return_index=True)[1])

    def _motions(self, matrices: Array, precisions: Array, held: Array, gaps: Array) -> Array:
        """A Gauss-Newton step for each set of gaps. Images move in their own coordinates, but the `held`."""
        relative, freedom, n = self._relative(matrices), len(self.generators), len(self.ends)
        placed = relative @ self.points
        moves = -self.generators @ placed[:, None], relative[:, None] @ self.generators @ self.points[:, None]
        slopes = np.concatenate(moves, axis=1)[:, :, :-1]
        slopes *= np.isin(self.ends, held, invert=True).repeat(freedom, 1)[..., None, None]
        weighted = (precisions[:, None] @ slopes).reshape(n, 2 * freedom, -1)
        blocks = weighted @ slopes.reshape(weighted.shape).swapaxes(1, 2)
        size, unknowns = (
            self.count * freedom,
            (self.ends[..., None] * freedom + np.arange(freedom)).reshape(n, -1),
        )
        diagonal = np.bincount(unknowns.ravel(), blocks.diagonal(axis1=1, axis2=2).ravel(), size)
        places = np.broadcast_arrays(unknowns[..., None], unknowns[:, None])
        rows, columns = (np.append(each, np.arange(size)) for each in places)
        values = np.append(blocks, np.where(diagonal > 0, _DAMPING * diagonal, 1))
        pulls = np.zeros((size, len(gaps)))
        np.subtract.at(pulls, unknowns, weighted @ gaps.reshape(len(gaps), n, -1).transpose(1, 2, 0))
        steps = splu(coo_array((values, (rows, columns)), shape=(size, size)).tocsc()).solve(pulls)
        return np.tensordot(steps.T.reshape(len(gaps), self.count, freedom), self.generators, 1)
