"""The rules for a measure."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from regkit.base.arrays import Bands, Mask, Shape
from regkit.engine import objective
from regkit.kernels import kernels_for
from regkit.protocols import Measure
from regkit.testing.check import Formed, Suite, Without, require
from regkit.testing.scenes import holed, shift, texture, trial

SHAPE: dict[int, Shape] = {2: (56, 64), 3: (20, 24, 40)}
NOISE = 0.1  # Of the bands' spread. With none, a perfect score is a kink or a pole.
ROUNDING = 1e-3  # The share by which float32 sums of the same values may differ.
CHANCE_MISFIT = 0.2  # Of the way from chance to a match. The built-in measures are off by up to 0.1.
SLOPE_MISFIT = 0.25  # Room for a measure that weighs its samples; a lost factor of two is past it.
STEP_RANGE = 0.2, 2.0  # Of the true distance. `gauss-newton` lengthens short steps, but long ones diverge.


class Case(NamedTuple):
    """A measure's arguments."""

    reference: Bands
    moving: Bands
    mask: Mask


def _raw(ndim: int, apart: float = 0.0, count: int = 2, seed: int = 0) -> Case:
    """Bands, and a noisy copy that is `apart` samples further along x."""
    shape, (whole, part) = SHAPE[ndim], divmod(apart, 1)
    reference = np.array([texture(shape, 10 * seed + band) for band in range(count)])
    moving = (1 - part) * np.roll(reference, int(whole), -1) + part * np.roll(reference, int(whole) + 1, -1)
    noise = np.array([texture(shape, 100 + band, grain=1) for band in range(count)])
    return Case(reference, moving + NOISE * noise, holed(shape))


def _encoded(plugin: Measure, case: Case) -> Case:
    """The arguments as the core would pass them."""
    reference, moving = (objective.encoder(plugin, bands, case.mask)(bands) for bands in case[:2])
    return Case(reference, moving, case.mask)


def _score(plugin: Measure, case: Case) -> float:
    return float(plugin.score(*(array.copy() for array in _encoded(plugin, case))))


def _by_displacement(plugin: Measure, case: Case) -> float:
    """The core's own figure for chance."""
    return objective.chance(Without(plugin, "chance"), *_encoded(plugin, case))


def _height(plugin: Measure, ndim: int) -> float:
    """How far a match scores from chance: the scale on which scores are compared."""
    return abs(_score(plugin, _raw(ndim)) - _by_displacement(plugin, _raw(ndim)))


def _answers(plugin: Any, case: Case, call: Callable[..., Any] = lambda f, *a: f(*a)) -> dict[str, Any]:
    """What each of the measure's methods says."""
    reference, moving, mask = case
    if hasattr(plugin, "fit"):
        reference, moving = (call(call(plugin.fit, bands, mask), bands) for bands in (reference, moving))
    arguments = dict.fromkeys(("score", "chance", "terms"), (reference, moving, mask))
    return {
        name: call(getattr(plugin, name), *(array.copy() for array in given))
        for name, given in {**arguments, "features": (moving, mask)}.items()
        if hasattr(plugin, name)
    }


def _flattened(answer: Any) -> Bands:
    return np.concatenate([np.ravel(part) for part in (answer if isinstance(answer, tuple) else [answer])])


def _exercise(plugin: Any, call: Callable[..., Any], ndim: int, seed: int) -> None:
    _answers(plugin, _raw(ndim, 0.5, seed=seed), call)


SUITE = Suite(_exercise)


@SUITE.rule()
def scores(plugin: Measure, ndim: int) -> None:
    """Any number of bands, under a mask of 16 samples or more, give a finite number."""
    few = np.zeros(SHAPE[ndim], bool)
    few[(10,) * (ndim - 2)][20:22, 20:28] = True
    cases = {
        "one band": _raw(ndim, count=1),
        "six bands of magnitudes": Case(*map(np.abs, _raw(ndim, count=6))),
        "a mask of 2 x 8 samples": _raw(ndim)._replace(mask=few),
        "identical bands": _raw(ndim)._replace(moving=_raw(ndim).reference),
    }
    for what, case in cases.items():
        score = plugin.score(*_encoded(plugin, case))
        require(isinstance(score, Real), f"the score is a {type(score).__name__}", "return one float")
        require(np.isfinite(score), f"{what} scored {score}", "add a floor to each divisor and logarithm")


@SUITE.rule()
def peak(plugin: Measure, ndim: int) -> None:
    """Aligned bands score higher than shifted ones."""
    aligned = _score(plugin, _raw(ndim))
    for apart in -2, 2, 20:
        shifted = _score(plugin, _raw(ndim, apart))
        seen = f"aligned bands score {aligned:.3g}, and bands {abs(apart)} samples apart {shifted:.3g}"
        require(aligned > shifted, seen, "higher must be better, so negate a distance or a cost")


@SUITE.rule()
def mean_not_sum(plugin: Measure, ndim: int) -> None:
    """The score does not grow with the number of samples."""
    case = _raw(ndim, 1)
    once, tiled = _score(plugin, case), _score(plugin, Case(*(np.tile(array, (2, 2)) for array in case)))
    require(
        abs(tiled - once) <= 0.1 * _height(plugin, ndim),
        f"four copies of the same bands score {tiled:.3g}, and one scores {once:.3g}",
        "divide by the number of samples under the mask, or the overlap's size decides the answer",
    )


@SUITE.rule()
def masks(plugin: Measure, ndim: int) -> None:
    """Samples outside the mask change nothing."""
    case = _raw(ndim, 0.5)
    junk = 5 * _raw(ndim, seed=1).reference + 3
    reference, moving = (np.where(case.mask, bands, junk) for bands in case[:2])
    clean, dirty = _answers(plugin, case), _answers(plugin, Case(reference, moving, case.mask))
    suspects = ", in `fit` too" if hasattr(plugin, "fit") else ""
    for name in clean:
        before, after = _flattened(clean[name]), _flattened(dirty[name])
        require(
            np.allclose(before, after, ROUNDING, ROUNDING * np.abs(before).mean(), equal_nan=True),
            f"`{name}` changed with the samples outside the mask",
            f"use only `bands[:, mask]`{suspects}; after a filter, erode the mask by its reach",
        )


@SUITE.rule()
def flat_input(plugin: Measure, ndim: int) -> None:
    """Flat bands give finite answers, and do not pass for a match."""
    (reference, moving, mask), zeros = _raw(ndim), np.zeros((2, *SHAPE[ndim]), np.float32)
    for pair in (zeros, moving), (reference, zeros), (zeros, zeros), (zeros + 1, zeros + 1):
        case = Case(pair[0].copy(), pair[1].copy(), mask)
        for name, answer in _answers(plugin, case).items():
            finite = np.isfinite(_flattened(answer)).all()
            require(finite, f"`{name}` gave NaN or infinity on flat bands", "add a floor to each divisor")
        merit = _score(plugin, case) - objective.chance(plugin, *_encoded(plugin, case))
        require(
            merit <= _height(plugin, ndim) / 2,
            f"flat bands score {merit:.3g} above `chance`, so an empty overlap would pass for a match",
            "work `chance` out from the bands that it is given, or remove it",
        )


@SUITE.rule(needs="fit")
def fit(plugin: Any, ndim: int) -> None:
    """`fit` returns a function that encodes bands of any size, sample for sample."""
    bands, _, mask = _raw(ndim)
    encode = plugin.fit(bands, mask)
    remedy = "return a function from bands to float32 bands of the same height and width"
    require(callable(encode), f"`fit` returned a {type(encode).__name__}", remedy)
    for given in bands, bands[..., :20, :30].copy():
        encoded = np.asarray(encode(given))
        seen = f"bands of shape {given.shape} were encoded as {encoded.dtype} of shape {encoded.shape}"
        require(encoded.shape[1:] == given.shape[1:] and encoded.dtype == np.float32, seen, remedy)


@SUITE.rule(needs="chance")
def chance(plugin: Any, ndim: int) -> None:
    """`chance` agrees with the score of the same bands out of place."""
    case = _raw(ndim)
    claimed, measured = float(plugin.chance(*_encoded(plugin, case))), _by_displacement(plugin, case)
    require(
        abs(claimed - measured) <= CHANCE_MISFIT * _height(plugin, ndim),
        f"`chance` is {claimed:.3g}, but bands out of place score {measured:.3g}",
        "return the score of unrelated bands, or remove `chance`",
    )


@SUITE.rule(needs="features")
def features(plugin: Any, ndim: int) -> None:
    """`features` are standardized, and their product rises and falls with the score."""
    products, scores = [], []
    for apart in 0, 1, 2, 4, 20:
        reference, moving, mask = _encoded(plugin, _raw(ndim, apart))
        first, second = (np.array(plugin.features(bands, mask)) for bands in (reference, moving))
        seen = f"`features` gave shape {first.shape} for bands of {reference.shape}"
        require(first.shape[1:] == SHAPE[ndim], seen, "keep the height and width")
        require(not first[:, ~mask].any(), "`features` are not zero outside the mask", "multiply by it last")
        mean, power = np.abs(first[:, mask].mean()), np.square(first[:, mask]).sum(axis=0).mean()
        require(
            mean < 0.02 and abs(power - 1) < 0.02,
            f"under the mask, `features` have a mean of {mean:.2g} and a summed mean square of {power:.2g}",
            "subtract and divide so that those are 0 and 1",
        )
        products.append((first * second).sum())
        scores.append(_score(plugin, _raw(ndim, apart)))
    require(
        np.argmax(products) == np.argmax(scores) and np.corrcoef(products, scores)[0, 1] > 0.7,
        "the product of `features` does not follow the score as the bands shift",
        "return what the score correlates, or remove `features`",
    )


@SUITE.rule(needs="terms")
def terms(plugin: Any, ndim: int) -> None:
    """`terms` agrees with the score and with its finite differences."""
    apart = 0.5
    reference, moving, mask = _encoded(plugin, _raw(ndim, apart))
    score, slope, curvature = plugin.terms(reference, moving, mask)
    plain = plugin.score(reference, moving, mask)
    seen = f"`terms` scores {score:.4g} where `score` gives {plain:.4g}"
    require(abs(score - plain) <= ROUNDING * _height(plugin, ndim), seen, "return the same score from both")
    require(
        np.shape(slope) == moving.shape and np.shape(curvature) in (moving.shape, mask.shape),
        f"the slope has shape {np.shape(slope)}, and the curvature {np.shape(curvature)}",
        f"give both the shape of `moving`, {moving.shape}; the curvature may have the mask's",
    )
    leaks = slope[:, ~mask].any() or curvature[..., ~mask].any()
    require(not leaks, "the slope or curvature is not zero outside the mask", "multiply both by it")
    require(curvature.min() >= 0, "the curvature is negative", "return minus the second derivative, or 0")

    along, nudge = kernels_for(ndim).gradients(moving)[0], 0.05
    ahead, behind = (plugin.score(reference, moving + sign * nudge * along, mask) for sign in (1, -1))
    measured, claimed = (ahead - behind) / (2 * nudge), float((slope * along).sum())
    require(
        abs(claimed - measured) <= SLOPE_MISFIT * abs(measured),
        f"along a shift the slope is {claimed:.3g}, but finite differences give {measured:.3g}",
        "differentiate the score by each value of `moving`, with its sign and its division by the count",
    )
    step = claimed / (curvature * along * along).sum()
    require(
        STEP_RANGE[0] < step / apart < STEP_RANGE[1],
        f"{apart} samples from the peak, the slope over the curvature steps {step:.2g}",
        "scale the curvature as the slope is scaled",
    )


@SUITE.rule()
def registers(plugin: Measure, ndim: int) -> None:
    """With `intensity` and `grid`, it finds a shift."""
    remedy = "make the score fall steadily on all sides of a match"
    trial(shift(ndim, 2.3, -1.6, 1.2), remedy, measure=Formed(plugin))
