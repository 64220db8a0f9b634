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
from regkit.stack.cues import slips, veering
from regkit.stack.doubt import Doubt
from regkit.stack.film import Fading, Film, Fit, extent, films_of, likeliest, sketched
from regkit.stack.forecast import Forecast, cells, correlation
from regkit.stack.grouping import Group, ramps
from regkit.stack.jolts import firmness_of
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
_PULLED, _SLIGHT = 0.12, 0.05  # share of the motion, and samples, by which a pattern has changed the shifts
_NEARLY_ALL, _MOST = 0.85, 0.7  # share of the mean that moves, past which the rest is left in; and close up
_SAME = 0.25  # correlation of the earlier frames with the later
_REAL = 3.0  # variances for each coordinate of the shifts; fitted to noise, they explain under 1.5
_BROAD = 3.3  # standard errors over all cells; one thing that moves within a scene reaches about 2
_LESS = 0.05, 0.8  # of the motion: the least and most that a rival to it has
_FURTHER = 1.2  # factor by which the motion must beat that rival
_CURVED, _PLAINLY_CURVED = 0.1, 0.25  # or variances for each wave; the second, if there is no other sign

_ONE_THING, _SCATTERED = 0.09, 0.16  # `_spread` under which what changes is one thing, or some small ones
_BEYOND_CHANCE = 4.5  # standard errors, which scattered things that move or flash do not reach
_BEYOND_LEAKS = 7.0  # nor does one thing, by what it leaks into other cells

# Whether it leaves a doubt.
_AT_REST = 0.25  # samples
_GAIN = 0.15  # in the likelihood's logarithm, for each wave; a motion that is fitted to noise gains a third
_FAINT = 0.2  # share of the mean that moves; more would have proved itself
_LIKELY = 2.7, 2.0  # standard errors over all cells; the second, if no one picture that waxes does as well
# For `slips`, where what changes is one thing, is scattered, and is everywhere. Chance stays well below them.
_SLIPS = (0.28,), (0.28, 0.45, 0.6), (0.1, 0.28, 0.42)

# Whether the motion is uneven.
_UNHELD = 0.4  # share of the mean that moves
_VEERS = 0.1  # radians between the corners' motions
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
        firmness: How well the size of the motion is known.
    """

    which: Array
    shifts: Points
    fading: Fading
    clear: Mask
    firmness: float


def shifts_behind(
    planes: Sequence[Plane], plain: Group, stays_close_up: Callable[[Array, Points], bool], *, fringed: bool
) -> Behind | Doubt | None:
    """If there is a pattern, the shifts of the scene behind it. If there only may be one, a doubt.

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
        return _slip(planes, fit, lying)
    fit = fit.finished()
    clearest, is_pulled = Forecast.of(fit, fit.film.mean, fit.layers.share), _is_pulled(fit, lying)
    is_there = is_pulled and _moves_further(fit, clearest)
    is_there = is_there or ((is_fine or (is_shown and _persists(planes, fit))) and _comes_true(fit, clearest))
    spread, is_held = _spread(fit.film), extent(lying) < _AT_REST
    if fit.is_wild or (spread < _ONE_THING and clearest.breadth < _BEYOND_LEAKS):
        return _slip(planes, fit, lying)
    if _is_uneven(fit) and _veers(planes, fit):
        is_hidden = is_there and is_held and extent(fit.shifts) > _NEAR
        return Doubt() if is_hidden else _slip(planes, fit, lying)
    if not is_there:
        is_likely = is_held and is_pulled and spread > _SCATTERED and _may_move(fit, clearest, lying)
        return Doubt() if is_likely else _slip(planes, fit, lying)
    if is_held and spread < _SCATTERED and clearest.breadth < _BEYOND_CHANCE:
        return _slip(planes, fit, lying)
    blur = partial(kernels_for(lying.shape[1]).blur, sigma=_REGION)
    hidden = (fit.film.weights < _HIDDEN) & (correlation(*clearest, blur) < _FOLLOWS)
    return Behind(which, fit.shifts, fit.film.fading, ~hidden, firmness_of(fit))


def refined(planes: Sequence[Plane], shifts: Points) -> Points:
    """The shifts of a scene behind a pattern, from a finer view of it, if that shows it clearly."""
    fit = likeliest(planes, [shifts])
    is_clear = fit.layers.explained.sum() > _MOST * fit.film.energy.sum()
    clearest = Forecast.of(fit, fit.film.mean, fit.layers.share)
    return fit.shifts if is_clear and _comes_true(fit, clearest) else shifts


def _may_move(fit: Fit, clearest: Forecast, lying: Points) -> bool:
    """Whether a scene too faint to prove its motion is still the best account of the changes."""
    gain = (Fit(fit.film, lying).layers.cost - fit.layers.cost) / fit.film.mean.size
    if extent(fit.shifts) < _AT_REST or gain < _GAIN or _moving_share(fit) > _FAINT or _refocuses(fit.film):
        return False
    return clearest.breadth > _LIKELY[bool(fit.layers.explained.sum() > _waxing(fit.film))]


def _refocuses(film: Film) -> bool:
    """Whether most of the change is the mean's own waves, growing or fading where they lie."""
    gained = np.array([smoothed((change * film.mean.conj()).real) for change in film.changes])
    return bool((gained**2 / (smoothed(power(film.mean)) + 1e-30)).sum() > 0.5 * film.energy.sum())


def _slip(planes: Sequence[Plane], fit: Fit, lying: Points) -> Doubt | None:
    """With no pattern proven, whether frames that seem at rest may still be held by one."""
    if extent(lying) > _AT_REST:
        return None
    spread = _spread(fit.film)
    return Doubt() if slips(planes, _SLIPS[(spread > _ONE_THING) + (spread > _SCATTERED)]) else None


def _spread(film: Film) -> float:
    """The share of the frame that its changes fill. The taper leaves 0.6 at most."""
    energy = cells(np.square(list(map(film.picture, film.changes))).sum(0))
    return float(energy.mean() ** 2 / (np.mean(energy**2) + 1e-60))


def stays(planes: Sequence[Plane], shifts: Points) -> bool:
    """Whether much of the planes' detail follows neither these shifts nor, as in a bend, its own."""
    fit = Fit(films_of(planes)[0], shifts)
    return _moving_share(fit) < _MOST and _moving_share(fit.climbed()) < _MOST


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
    explained = film.picture(np.sqrt(layers.explained) * np.sign(layers.sums.aligned))
    places = cells(explained**2) > 0.5 * cells(np.square(list(map(film.picture, film.changes))).sum(0))
    return bool(places.mean() > 0.5 and layers.explained.sum() > margin * _waxing(film))


def _waxing(film: Film) -> float:
    """The most of the changes' energy that one picture explains, by waxing and waning."""
    flat = film.changes.reshape(len(film.changes), -1).view(np.float32)
    return float(np.linalg.eigvalsh(flat @ flat.T)[-1])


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


def _veers(planes: Sequence[Plane], fit: Fit) -> bool:
    """Whether it does so with a pattern allowed for, too: that makes an even motion look uneven."""
    return _moving_share(fit) > _UNHELD or bool(np.ptp(veering(planes, fit.shifts)) > _VEERS)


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
