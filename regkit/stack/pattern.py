"""Whether a scene moves behind something that is fixed to the camera: dust, hot pixels, a stop, an overlay.

A scene that stands still while it changes can look much the same, so the motion has to prove itself.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Mask, Points, Shape
from regkit.kernels import kernels_for
from regkit.stack.film import Fading, Fit, extent, films_of, likeliest, sketched
from regkit.stack.forecast import Forecast, cells, correlation
from regkit.stack.grouping import Group, ramps
from regkit.stack.layers import power, smoothed
from regkit.stack.planes import Plane

FEWEST = 3
"""Frames that a pattern is told from."""

_ENOUGH = 64  # frames; a fit's cost grows with their square

# Whether to look.
_NEAR, _HELD = 1.0, 0.3  # samples from the usual shift, and the share of frames there that a pattern may hold
_STRONG = 0.04  # of the scene's energy: a weaker pattern is not worth its removal
_CROP = 256  # pixels across, in which fringes are looked for
_SPIKE = 8  # times the mean of the waves about it
_WAVES, _FRINGES = 12, 0.04  # so many waves must hold this share of the gradients' energy

# Whether it is there.
_FARTHEST = 0.25  # of the frame: a wider motion lays unrelated flashes on each other
_PULLED, _SLIGHT = 0.12, 0.05  # share of the motion, and samples, by which a pattern has changed the shifts
_NEARLY_ALL, _MOST = 0.85, 0.7  # share of the mean that moves, past which the rest is left in; and close up
_SAME = 0.25  # correlation of the earlier frames with the later
_REAL = 3.0  # variances for each coordinate of the shifts; fitted to noise, they explain under 1.5
_BROAD = 3.3  # standard errors over all cells; one thing that moves within a scene reaches about 2
_LESS = 0.05, 0.8  # of the motion: the least and most that a rival to it has
_FURTHER = 1.2  # factor by which the motion must beat that rival
_CURVED, _PLAINLY_CURVED = 0.1, 0.25  # or variances for each wave; the second, if there is no other sign

# Whether the motion is uneven.
_CLEAN, _MANY = 0.7, 0.2  # share of a cell's change that its own motion explains, and of cells that need it
_IDLE = 5.0  # times less change than is due
_UNIFORM = 0.9  # of what a cell's own motion explains, that the common one must

# What is left out.
_HIDDEN = 0.4  # weight, under which a place changes far more than the scene
_REGION, _FOLLOWS = 3.0, 0.5  # samples, and the correlation there of a place that moves with the scene


class Behind(NamedTuple):
    """How the scene moves behind a pattern.

    Attributes:
        which: The places, among the planes, of those that were fitted.
        shifts: Theirs, in samples.
        fading: How both layers fade.
        clear: False where something else changes far more than the scene, as a time stamp does.
    """

    which: Array
    shifts: Points
    fading: Fading
    clear: Mask


def shifts_behind(
    planes: Sequence[Plane], plain: Group, stays_close_up: Callable[[Array, Points], bool], *, fringed: bool
) -> Behind | None:
    """If there is a pattern, the shifts of the scene behind it.

    `plain` has aligned the planes as they are, and so may have aligned the pattern: if they are `fringed`,
    at any of its periods. `stays_close_up` says whether some of them, with such shifts, hold a finer one.
    """
    lit = [fringed and np.ptp(plane.values) > 0 for plane in planes]
    if len(which := np.flatnonzero(lit if fringed or not plain.holds else plain.matched)) < FEWEST:
        return None
    which = which[:: -(-len(which) // _ENOUGH)]
    planes, lying = [planes[at] for at in which.tolist()], plain.shifts[which]
    is_shown = fringed or shows(plain.spectra[which], plain.shape, lying)
    is_fine = stays_close_up(which, lying)
    if not (is_shown or is_fine or np.mean(np.abs(lying).max(1) < _NEAR) > _HELD):
        return None
    fit = sketched(planes, [lying])
    if not (is_shown or is_fine or _is_pulled(fit, lying)):
        return None
    fit = fit.finished()
    clearest, motion = Forecast.of(fit, fit.film.mean, fit.layers.share), extent(fit.shifts)
    is_there = _is_pulled(fit, lying) and _moves_further(fit, clearest)
    is_there = is_there or ((is_fine or (is_shown and _persists(planes, fit))) and _comes_true(fit, clearest))
    if not is_there or motion > _FARTHEST * min(plain.shape) or _is_uneven(fit):
        return None
    blur = partial(kernels_for(lying.shape[1]).blur, sigma=_REGION)
    hidden = (fit.film.weights < _HIDDEN) & (correlation(*clearest, blur) < _FOLLOWS)
    return Behind(which, fit.shifts, fit.film.fading, ~hidden)


def refined(planes: Sequence[Plane], shifts: Points) -> Points:
    """The shifts of a scene behind a pattern, from a finer view of it, if that shows it clearly."""
    fit = likeliest(planes, [shifts])
    is_clear = fit.layers.explained.sum() > _MOST * fit.film.energy.sum()
    clearest = Forecast.of(fit, fit.film.mean, fit.layers.share)
    return fit.shifts if is_clear and _comes_true(fit, clearest) else shifts


def stays(planes: Sequence[Plane], shifts: Points) -> bool:
    """Whether much of the planes' detail does not follow these shifts."""
    return _moving_share(Fit(films_of(planes)[0], shifts)) < _MOST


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


def shows(spectra: Array, shape: Shape, shifts: Points) -> bool:
    """Whether frames agree better as they lie than at twice their shifts, as no scene makes them."""
    turns = ramps(shifts, shape)
    lying, aligned, beyond = (np.linalg.norm((spectra * turns**n).mean(0)) ** 2 for n in range(3))
    lost = 2 * math.sqrt(2) * (shifts.std(0) / shape[::-1]).sum()  # of the overlap
    return bool(lying - beyond * (1 + lost) > _STRONG * aligned)


def _moving_share(fit: Fit) -> float:
    """The share of the mean's detail, less its noise, that follows the motion."""
    whole = fit.film.whole
    signal = 1 - fit.layers.noise / len(fit.shifts) / (smoothed(power(whole)) + 1e-30)
    return max(Forecast.of(fit, whole * np.maximum(signal, 0)).slope, 0.0)


def _comes_true(fit: Fit, clearest: Forecast) -> bool:
    """Whether the changes are those of the mean's own detail, moving: beyond noise, and in most places."""
    explained = Forecast.of(fit, fit.film.mean * fit.layers.share).explained
    return explained > _REAL * fit.shifts.size and clearest.breadth > _BROAD


def _moves_further(fit: Fit, clearest: Forecast) -> bool:
    """Whether a broad scene is seen to move further than the mean does as a whole.

    Any slow change, such as that of focus, passes for more motion along a line. But under true motion the
    part of the mean that is `clearest` of the pattern moves further, or the frames change to second order.
    """
    film, layers = fit.film, fit.layers
    whole = _moving_share(fit)
    less = float(np.clip(whole, *_LESS))
    curved = np.mean((layers.explained - Fit(film, less * fit.shifts).layers.explained) / layers.noise)
    if not _comes_true(fit, clearest):  # the scene may be too faint to be seen in the mean
        return bool(curved > _PLAINLY_CURVED and _explains_all(fit, 1 if clearest.breadth > 1 else _FURTHER))
    far, near = (Forecast.of(fit, film.mean * layers.share, scale=scale).explained for scale in (1, less))
    is_curved = curved > _CURVED + whole
    return bool(is_curved or clearest.slope > _FURTHER * whole + _LESS[0] or far > _FURTHER * near)


def _explains_all(fit: Fit, margin: float) -> bool:
    """Whether the motion explains the changes in most places, and better than one picture that waxes does."""
    film, layers = fit.film, fit.layers
    flat = film.changes.reshape(len(fit.shifts), -1).view(np.float32)
    explained = film.picture(np.sqrt(layers.explained) * np.sign(layers.sums.aligned))
    places = cells(explained**2) > 0.5 * cells(np.square(list(map(film.picture, film.changes))).sum(0))
    return bool(
        places.mean() > 0.5 and layers.explained.sum() > margin * np.linalg.eigvalsh(flat @ flat.T)[-1]
    )


def _is_uneven(fit: Fit) -> bool:
    """Whether a motion that differs from place to place, such as a turn, explains the changes on its own."""
    film, course = fit.film, np.linalg.svd(fit.shifts, full_matrices=False)[0][:, 0]
    change = film.picture(np.tensordot(course, film.changes, 1))
    along = [each[0] for each in kernels_for(change.ndim).gradients(film.picture(film.mean)[None])]
    tensors = np.array([[cells(a * b) for a in along] for b in along]).T
    slopes, energy = np.array([cells(each * change) for each in along]).T, cells(change * change)
    moved = np.einsum("ni,nij,nj->n", slopes, np.linalg.pinv(tensors, hermitian=True), slopes)
    flow = course @ fit.shifts
    due, seen = tensors @ flow @ flow, slopes @ flow
    # The edge of a stop barely changes, and any slight motion explains that.
    if (clean := (moved > _CLEAN * energy) & (due < _IDLE * energy)).mean() < _MANY:
        return False
    speed = np.median(seen[clean] / (due[clean] + 1e-30))
    return bool(np.median((speed * (2 * seen - speed * due))[clean] / moved[clean]) < _UNIFORM)


def _persists(planes: Sequence[Plane], fit: Fit) -> bool:
    """Whether the earlier frames and the later show the same pattern. What bends or changes leaves others."""
    halves = np.array_split(np.arange(len(planes)), 2)
    if len(halves[1]) < FEWEST or _moving_share(fit) > _NEARLY_ALL:
        return False
    early, late = (
        Fit(films_of([planes[at] for at in half])[0], fit.shifts[half]).layers.pattern for half in halves
    )
    return _are_alike(early, late)


def _is_pulled(fit: Fit, lying: Points) -> bool:
    """Whether the plain shifts differ, and the earlier frames match the later, as under a pattern."""
    halves = (fit.film.whole + half.mean(0) for half in np.array_split(fit.film.changes, 2))
    return extent(fit.shifts - lying) > _PULLED * extent(fit.shifts) + _SLIGHT and _are_alike(*halves)


def _are_alike(first: Array, second: Array) -> bool:
    return bool(np.vdot(first, second).real > _SAME * np.linalg.norm(first) * np.linalg.norm(second))
