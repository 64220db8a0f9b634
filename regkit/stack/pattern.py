"""What is fixed to the camera: banding, hot pixels, dust, shading or an overlay.

Each frame is taken as that pattern plus the scene, shifted. The two can be told apart as far as the scene
moves, and what cannot be told apart stays with the scene.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from regkit.base.arrays import Array, Grey, Points, Shape
from regkit.engine.peaks import fft_shape
from regkit.geometry.matrices import indices, translation
from regkit.geometry.transform import linear
from regkit.kernels import kernels_for
from regkit.stack.grouping import Group, ramps, spectra_of
from regkit.stack.planes import Plane, Sum

FEWEST, ENOUGH = 6, 40
"""Frames that a pattern is estimated from."""

_STILL = 0.4  # samples from the usual shift
_HELD = 0.3  # share of the frames: if as many stand still, a pattern may be what holds them
_STRONG = 0.04  # of the scene's energy: a weaker pattern is not worth its removal
_SETTLINGS, _SETTLED = 3, 0.05  # rounds at most, and samples
_STRETCH = 0.08
_ROUNDS = 10  # more take in broader parts of the pattern, and more of what changes in the scene
_CROP = 256  # pixels across, in which fringes are looked for
_SPIKE = 8  # times the mean of the waves about it
_WAVES, _FRINGES = 12, 0.04  # so many waves must hold this share of the gradients' energy
_SAME = 0.25  # correlation
_UNSEEN = 0.02  # share of a wave that motion must show, before the wave is credited to the scene
_BETTER = 1.15  # factor by which a scene behind a pattern must explain more than the alternatives
_PROMISING = 0.7  # share of that which it must reach before its shifts have settled
_ASIDE = 0.25  # of the motion along its main direction: less across that makes no second one
_REGION = 3.0  # samples over which that scene's earlier and later halves are compared
_LOCALLY = 0.3  # their correlation, where it shows
_FAINT, _FAINTEST = 0.02, 1e-4  # of its greatest energy: less has no weight, and less still is not seen
_BROAD = 0.35  # share of the frame that it must spread over, or it is a thing that moves within the scene


def shifts_behind(planes: Sequence[Plane], plain: Group, *, fringed: bool) -> Group | None:
    """If there is a pattern, the planes aligned by the scene behind it.

    `plain` has aligned them as they are, and so may have aligned the pattern: if they are `fringed`, at
    any of its periods.
    """
    if np.count_nonzero(plain.matched) < FEWEST or not plain.holds:
        return _other_layer(planes, plain.shifts, 1) if fringed and len(planes) >= FEWEST else None
    is_held = np.mean(np.abs(plain.shifts[plain.matched]).max(1) < _STILL) > _HELD
    if (fringed or is_held) and (other := _other_layer(planes, plain.shifts, 1 if fringed else _BETTER)):
        return other
    moves = plain.shifts[plain.matched].std(0).max() > _STILL
    return plain if moves and (fringed or (_shows(plain) and _persists(planes, plain))) else None


def is_fringed(first: Plane, last: Plane) -> bool:
    """Whether two frames share a few strong waves in one phase, as under fringes or a fibre bundle."""
    middle = tuple(slice(max(side - _CROP, 0) // 2, (side + _CROP) // 2) for side in first.mask.shape)
    kernels, shape = kernels_for(first.mask.ndim), first.mask[middle].shape
    one, other = (
        kernels.spectrum(np.array(kernels.gradients(plane.painted()[middle][None])), shape)
        for plane in (first, last)
    )
    shared = (one * other.conj()).real.sum((0, 1))
    spikes = (shared - _SPIKE * kernels.mean(np.abs(shared), 9)).ravel()
    strongest = np.partition(spikes, -_WAVES)[-_WAVES:].clip(0).sum()
    return bool(strongest > _FRINGES * np.linalg.norm(one) * np.linalg.norm(other))


def _shows(group: Group) -> bool:
    """Whether the frames agree better as they lie than at twice their shifts, as no scene makes them."""
    spectra, turns = group.spectra[group.matched], ramps(group.shifts[group.matched], group.shape)
    lying, aligned, beyond = (np.linalg.norm((spectra * turns**n).mean(0)) ** 2 for n in range(3))
    lost = 2 * math.sqrt(2) * (group.shifts[group.matched].std(0) / group.shape[::-1]).sum()  # of the overlap
    return bool(lying - beyond * (1 + lost) > _STRONG * aligned)


def _persists(planes: Sequence[Plane], group: Group) -> bool:
    """Whether the earlier frames and the later show the same pattern. What bends or changes leaves others."""
    mask, halves = planes[0].mask, np.array_split(np.flatnonzero(group.matched), 2)
    found = [
        Plane(estimate([planes[at] for at in half], group.shifts[half], mask.shape), mask) for half in halves
    ]
    early, late = spectra_of(found)[0]
    return bool(np.vdot(early, late).real > _SAME * np.linalg.norm(early) * np.linalg.norm(late))


def settled(planes: Sequence[Plane], group: Group) -> Group:
    """The planes, aligned again without the pattern until their shifts hold. It had drawn them to itself."""
    spectra, shape = spectra_of(planes, even=False)
    for _ in range(_SETTLINGS):
        if np.count_nonzero(kept := group.matched) < FEWEST:
            break
        shifts = _rescaled(spectra[kept] - spectra[kept].mean(0), group.shifts[kept], shape)
        pattern = estimate(list(itertools.compress(planes, kept)), shifts, planes[0].mask.shape)
        before, group = group, Group(_without(planes, pattern))
        if np.median(np.abs(group.shifts - before.shifts)) < _SETTLED:
            break
    return group


def _rescaled(changes: Array, shifts: Points, shape: Shape) -> Points:
    """The multiple of the shifts that explains most. Their size is what settles slowest on its own."""
    less, same, more = (_explained(changes, ramps(shifts * (1 + n * _STRETCH), shape)) for n in (-1, 0, 1))
    steps = (more - less) / max(2 * (2 * same - less - more), abs(more - less) / 2, 1e-30)
    return shifts * (1 + steps * _STRETCH)


def _other_layer(planes: Sequence[Plane], shifts: Points, margin: float) -> Group | None:
    """A scene that moves otherwise than by these shifts, if it explains `margin` times more than they do."""
    total = Sum(planes[0].mask.shape)
    for plane in planes:
        total.add(plane)
    # Less their mean, the frames hold no pattern, and most of the fine detail of a scene that moves.
    rough = Group(_without(planes, total.mean().values))
    if not (rough.holds and np.mean(np.abs(rough.shifts).max(1) > _STILL) > _HELD):
        return None
    spectra, shape = spectra_of(planes, even=False)
    changes = spectra - spectra.mean(0)
    flat = changes.reshape(len(changes), -1)
    # One picture that waxes and wanes, as in bleaching, can always be taken for motion along a line. And
    # motion so slight that one picture for each direction explains it could be of any size.
    pictures = np.linalg.eigvalsh((flat @ flat.conj().T).real)[::-1]
    ways = np.linalg.svd(rough.shifts[rough.matched] - rough.shifts[rough.matched].mean(0), compute_uv=False)
    own = _explained(changes, ramps(shifts, shape))
    bar = max(
        margin * own, _BETTER * pictures[0], pictures[: np.count_nonzero(ways > _ASIDE * ways[0])].sum()
    )
    if _explained(changes, ramps(rough.shifts, shape)) < _PROMISING * bar:
        return None
    found = settled(planes, rough)
    is_better = found.holds and _explained(changes, ramps(found.shifts, shape)) > bar
    return found if is_better and _is_broad(changes, found) else None


def _without(planes: Sequence[Plane], pattern: Grey) -> list[Plane]:
    return [Plane((values - pattern) * mask, mask) for values, mask in planes]


def _explained(changes: Array, turns: Array) -> float:
    """How much of the frames' changes the best scene would explain, if it moved so."""
    shown = 1 + _UNSEEN - np.abs(turns.mean(0)) ** 2
    return float(len(changes) * (np.abs((changes * turns).mean(0)) ** 2 / shown).sum())


def _is_broad(changes: Array, group: Group) -> bool:
    """Whether the detail that moves with the group is spread over the frame, however faint most of it is."""
    shape, moved = group.shape, changes * ramps(group.shifts, group.shape)
    kernels = kernels_for(len(shape))
    early, late = (kernels.from_spectrum(half.sum(0), shape) for half in np.array_split(moved, 2))
    shared, *own = (kernels.blur(product, _REGION) for product in (early * late, early * early, late * late))
    if np.mean(shared > _LOCALLY * np.sqrt(own[0] * own[1]) + _FAINTEST * shared.max()) > 0.5:
        return True
    weights = np.maximum(shared - _FAINT * shared.max(), 0).ravel() + 1e-30
    spread = np.linalg.det(12 * np.cov(indices(shape).T, aweights=weights, ddof=0))
    return bool(math.sqrt(abs(spread)) > _BROAD * math.prod(shape))


def estimate(planes: Iterable[Plane], shifts: Points, shape: Shape) -> Grey:
    """The pattern in planes of this shape whose scene has these shifts, by least squares."""
    shifts = shifts - shifts.min(0)
    canvas = fft_shape(tuple((np.ceil(shifts.max(0)[::-1]) + shape + 1).astype(int).tolist()))
    scene, camera = Sum(canvas), Sum(shape)
    for plane, shift in zip(planes, shifts, strict=True):
        camera.add(plane)
        scene.add(plane.moved(linear(translation(*shift)), canvas))
    kernels, window = kernels_for(len(shape)), tuple(map(slice, shape))
    path = kernels.spectrum(_visits(shifts, canvas), canvas) * math.sqrt(math.prod(canvas))

    def along(values: Grey, path: Array) -> Grey:
        return kernels.from_spectrum(kernels.spectrum(values, canvas) * path, canvas)

    (still, valid), blurred = camera.mean(), scene.mean().values
    cover = np.maximum(along(valid.astype(np.float32), path), 1e-3)
    pattern = before = np.zeros_like(still)
    for done in range(_ROUNDS):
        ahead = pattern + done / (done + 3) * (pattern - before)  # Nesterov's momentum
        seen = along(blurred - along(ahead, path) / cover, path.conj())[window]
        before, pattern = pattern, (still - seen) * valid
    return pattern


def _visits(shifts: Points, shape: Shape) -> Grey:
    """The share of the frames that has each whole shift, with the fractions shared among neighbours."""
    visits, whole = np.zeros(shape, np.float32), np.floor(shifts)
    for corner in indices((2,) * len(shape)):
        weights = np.abs(1 - corner - (shifts - whole)).prod(1) / len(shifts)
        np.add.at(visits, tuple((whole + corner).astype(int).T[::-1]), weights)
    return visits
