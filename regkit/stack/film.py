"""Some small frames as spectra, and the shifts under which they are likeliest as a scene and a pattern."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Points, Shape, Vector
from regkit.engine.band_pass import BandPass
from regkit.engine.peaks import fft_shape, shifts_of
from regkit.kernels import kernels_for
from regkit.stack.grouping import Group, ramps, waves_of
from regkit.stack.layers import Layers, Sums, power, taming
from regkit.stack.planes import Plane

_TAPER = 0.2  # of each side: the border stands still too, and would hold a smooth scene at rest
_REGION = 4.0  # samples over which the changes are evened out
_LOUD = 4.0  # times their median energy, which none then passes
_SILENT = 1e-9  # of their mean energy: a place with less is constant, and not counted
_BESIDE = 2  # samples
_ABOUT, _TOWERING = 5.0, 6.0  # waves, and the factor by which a fringe's power passes theirs
_FADES = 0.05  # change in contrast, below which nothing is taken to bleach or flicker
_FADES_ALONE = 0.15  # the same for the scene alone, which its motion may mimic
_SPARSEST = 3.0  # times its mean, that a scene's contrast may be
_HIDDEN = 12.0  # factor, at most, by which a steady pattern hides the scene's fading
_FARTHEST = 0.25  # of the frame: a wider motion lays unrelated flashes on each other
_ABSORBED = 0.55  # of a motion, that is left where a fading has taken it up
_COARSEST = {2: 36, 3: 24}  # samples across, under which a film is not halved
_SIZES = 0.04, 0.1, 0.25, 0.6, 1.5  # samples of motion that a climb from rest may begin with
_SAME = 0.5  # samples: a start this near to a fit would only climb to it
_GROWTHS = 1.1 ** np.arange(1, 12)
_STEPS, _SETTLED = 6, 0.03  # at most, and samples


class Fading(NamedTuple):
    """The share that each layer gains as a frame's mean rises by 1."""

    scene: float = 0.0
    pattern: float = 0.0

    def strengths(self, brightness: Vector) -> Array:
        """(2, n): each layer's, in frames with these means."""
        return np.asarray(np.maximum(1 + np.outer(self, brightness - brightness.mean()), 0.01), np.float32)


@attrs.frozen(eq=False)
class Film:
    """The spectra of some frames' detail.

    Attributes:
        whole: Their mean.
        mean: The same, after `taming`.
        changes: How each differs from it.
        shape: What the spectra stand for.
        fading: How the layers were taken to fade.
        strengths: What that makes of each, in each frame.
        weights: What each place was multiplied by, so that no one outvotes the rest.
    """

    whole: Array
    mean: Array
    changes: Array
    shape: Shape
    fading: Fading
    strengths: Array
    weights: Grey

    @cached_property
    def energy(self) -> Array:
        return np.asarray(power(self.changes).sum(0))

    def picture(self, spectrum: Array) -> Grey:
        """A spectrum's, on the frames' grid."""
        values = kernels_for(len(self.shape)).from_spectrum(spectrum, self.shape)
        return np.ascontiguousarray(values[tuple(map(slice, self.weights.shape))], np.float32)

    def ratio(self, other: Self) -> Vector:
        """How many of its samples one of another's is, along x, y[, z]."""
        return np.asarray(np.divide(self.shape, other.shape)[::-1])

    def halved(self) -> Self:
        """Its broader waves, as if there were half as many samples each way."""
        shape = tuple(max(side // 2, 2) for side in self.shape)
        kept: Any = ..., *shifts_of(shape)[:-1], np.arange(shape[-1] // 2 + 1)
        mean, changes = (np.ascontiguousarray(each[kept]) for each in (self.mean, self.changes))
        return attrs.evolve(self, mean=mean, changes=changes, shape=shape)


def films_of(planes: Sequence[Plane]) -> list[Film]:
    """One for each way in which the layers may fade: dust dims with the scene, and an overlay does not."""
    bands = np.array([BandPass().decompose(plane.painted(), plane.mask)[0] * plane.mask for plane in planes])
    brightness, kernels = np.array([plane.brightness() for plane in planes]), kernels_for(bands.ndim - 1)
    energy = kernels.blur(bands.var(0), _REGION) + 1e-20
    weights = 1 / np.sqrt(1 + energy / (_LOUD * np.quantile(energy[energy > _SILENT * energy.mean()], 0.5)))
    window, shape = _taper(weights.shape) * weights, fft_shape(weights.shape)

    def film(fading: Fading) -> Film:
        _, pattern = strengths = fading.strengths(brightness)
        mean = np.tensordot(pattern / (pattern @ pattern), bands, 1)
        changes = bands - np.multiply.outer(pattern, mean)
        smooth = _without_fringes(mean, changes[0] - changes[-1])
        tamed = taming(smooth, np.square(changes).mean(0))
        # Beside such a place, the scene is cut off or covered.
        clear = window * kernels.blur(kernels.erode(tamed, _BESIDE, zeros=False), _BESIDE)
        parts = mean * window, smooth * tamed * clear, changes * clear
        whole, mean, changes = (kernels.spectrum(each, shape) for each in parts)
        return Film(whole, mean, changes, shape, fading, strengths, weights)

    both, alone = _fading_rates(planes, brightness)
    # Motion passes for some of the scene's own fading, so a rate between the two is tried as well.
    fadings = [(both, both), (math.sqrt(both * alone), 0)] if both * brightness.std() > _FADES else []
    if fadings or alone * brightness.std() > _FADES_ALONE:
        fadings.append((alone, 0))
    return [film(Fading(*rates)) for rates in [(0, 0), *fadings]]


def _without_fringes(mean: Grey, change: Grey) -> Grey:
    """The mean, less the waves that tower over their neighbours there and not in a change of the frames."""
    kernels, shape = kernels_for(mean.ndim), fft_shape(mean.shape)
    whole, differing = kernels.spectrum(np.array([mean, change]), shape)
    own, varying = (kernels.blur(power(each), 1.0) + 1e-20 for each in (whole, differing))
    towers = [each / np.exp(kernels.blur(np.log(each), _ABOUT)) for each in (own, varying)]
    kept = np.minimum(_TOWERING * np.maximum(towers[1], 1) / towers[0], 1)
    return kernels.from_spectrum(whole * kept, shape)[tuple(map(slice, mean.shape))]


def _fading_rates(planes: Sequence[Plane], brightness: Vector) -> tuple[float, float]:
    """That of the mean as a whole, and that of the part of it that fades, if the rest does not."""
    values = np.array([plane.values[planes[0].mask] for plane in planes])
    mean, rises = values.mean(0) - values.mean(), brightness - brightness.mean()
    gained = rises @ values / (rises @ rises + 1e-30)
    gained -= gained.mean()
    whole = float(min(gained @ mean / (mean @ mean + 1e-30), _SPARSEST / (mean.std() + 1e-30)))
    return whole, float(min(gained @ gained / (abs(gained @ mean) + 1e-30), _HIDDEN * whole))


def _taper(shape: Shape) -> Grey:
    rises = (np.minimum(np.arange(side), np.arange(side)[::-1]) / (_TAPER * side) for side in shape)
    along = (np.sin(np.minimum(rise, 1) * np.pi / 2) ** 2 for rise in rises)
    return np.asarray(reduce(np.multiply.outer, along), np.float32)


class Fit:
    """A film's layers under one set of shifts, which are in samples."""

    def __init__(self, film: Film, shifts: Points) -> None:
        self.film, self.shifts, (scene, pattern) = film, shifts - shifts.mean(0), film.strengths
        self._turns, weight = ramps(self.shifts, film.shape, scene), float(pattern @ pattern)
        aligned = (film.changes * self._turns).sum(0)
        blur = np.tensordot((pattern / weight).astype(np.complex64), self._turns, 1).conj()
        sums = Sums(film.mean, aligned, film.energy, blur, len(shifts), float(scene @ scene), weight)
        self.layers = Layers(sums)

    @property
    def is_wild(self) -> bool:
        """Whether the motion is too wide to be believed."""
        return extent(self.shifts) > _FARTHEST * min(self.film.shape)

    def step(self) -> Points:
        """Gauss and Newton's, in all the shifts."""
        film = self.film
        return self.layers.step(film.changes, self._turns, film.strengths, waves_of(film.shape))

    def climbed(self) -> "Fit":
        """The likeliest nearby. The size of a slight motion is held weakly, so longer steps are tried too."""
        fit = self
        for _ in range(_STEPS):
            before, step = fit, fit.step()
            if np.abs(step).max() < _SETTLED / 2:
                break
            if (fit := before._along(step, (1, 2, 4, 8))) is before:
                fit = before._along(step, [0.3])
            if np.abs(fit.shifts - before.shifts).max() < _SETTLED:
                break
        return fit

    def finished(self) -> "Fit":
        """Climbed, and at its likeliest size: the scene's power follows that, which steps ignore."""
        fit = self.climbed()
        smaller = fit._along(fit.shifts, 1 / _GROWTHS - 1)
        fit = fit._along(fit.shifts, _GROWTHS - 1) if smaller is fit else smaller
        return self if _absorbs(fit, self) else fit

    def _along(self, way: Points, lengths: Iterable[float]) -> "Fit":
        best = self
        for length in lengths:
            if (tried := Fit(self.film, self.shifts + length * way)).layers.cost >= best.layers.cost:
                break
            best = tried
        return best


def likeliest(planes: Sequence[Plane], starts: Sequence[Points]) -> Fit:
    """The `sketched` fit, finished."""
    return sketched(planes, starts).finished()


def sketched(planes: Sequence[Plane], starts: Sequence[Points]) -> Fit:
    """The best rough fit from rest, from these shifts, or from those that lay the changes on each other."""
    fits: list[Fit] = []
    for film in films_of(planes):
        coarse = film.halved()
        shifts = [each / film.ratio(coarse) for each in starts]
        given = _best([Fit(coarse, each) for each in (*shifts, Group(coarse.changes, coarse.shape).shifts)])
        rested = _from_rest(coarse)
        found = [rested] if extent(given.shifts - rested.shifts) < _SAME else [rested, given.climbed()]
        tried = (*starts, *(fit.shifts * film.ratio(coarse) for fit in found))
        fit = _best([Fit(film, each) for each in tried])
        fits += [] if fits and _absorbs(fit, fits[-1]) else [fit]
    return _best(fits)


def _absorbs(fit: Fit, other: Fit) -> bool:
    """Whether the fading of the scene alone may have stood in for another fit's creep, as it almost can.

    The creep is then kept, since it has yet to prove itself, and rest does not.
    """
    is_alone = fit.film.fading.scene > 0 and not (fit.film.fading.pattern or other.film.fading.pattern)
    return is_alone and extent(fit.shifts) < _ABSORBED * extent(other.shifts)


def _from_rest(film: Film) -> Fit:
    ndim = len(film.shape)
    if math.prod(film.shape) >= _COARSEST[ndim] ** ndim:
        coarse = film.halved()
        return Fit(film, _from_rest(coarse).shifts * film.ratio(coarse)).climbed()
    way = Fit(film, np.zeros((len(film.changes), ndim))).step()
    return _best([Fit(film, way * size / (extent(way) + 1e-30)) for size in _SIZES]).climbed()


def _best(fits: Sequence[Fit]) -> Fit:
    return min(fits, key=lambda fit: (fit.is_wild, fit.layers.cost))


def extent(shifts: Points) -> float:
    """How far they lie from their mean, root mean square."""
    return math.sqrt(shifts.var(0).sum())
