"""The rules for a decomposition."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.base.arrays import Bands, Grey, Mask, Matrix, Shape
from regkit.engine.views import moved, whole_view
from regkit.geometry.matrices import identity, indices, rotation
from regkit.geometry.terms import compose_3d
from regkit.protocols import Decomposition
from regkit.testing.check import Formed, Suite, require
from regkit.testing.scenes import holed, picture, shift, texture, trial

SAMPLES: dict[int, Shape] = {2: (40, 48), 3: (20, 22, 24)}  # Unequal, so that swapped axes show.
DOT = {2: (22, 21), 3: (13, 10, 11)}  # The sample, x first, near which a dot is put.
OFF_CENTRE = 0.12  # Samples. Taking the corner of each block of two errs by 0.25.
RIPPLE = 0.02  # What a flat image's bands may vary by, as a share of a textured one's spread.
TURN_MISFIT = 0.45  # Of the bands' spread. Interpolating the built-in ones costs up to 0.3.


def _shape(plugin: Decomposition, samples: Shape) -> Shape:
    return tuple(side * plugin.step for side in samples)


def _image(plugin: Decomposition, ndim: int, seed: int = 0) -> Grey:
    return texture(_shape(plugin, SAMPLES[ndim]), seed, grain=max(2, plugin.step))


def _bands(plugin: Decomposition, image: Grey, mask: Mask | None = None) -> Bands:
    return np.array(plugin.decompose(image.copy(), np.ones(image.shape, bool) if mask is None else mask))


def _exercise(plugin: Any, call: Callable[..., Any], ndim: int, seed: int) -> None:
    image = _image(plugin, ndim, seed)
    bands = np.array(call(plugin.decompose, image, holed(image.shape)), np.float32)
    if ndim == 2 and hasattr(plugin, "turn"):
        call(plugin.turn, bands, 0.5)
    if ndim == 3 and hasattr(plugin, "rotate"):
        call(plugin.rotate, bands, compose_3d(angle_x=30)[:3, :3])


SUITE = Suite(_exercise)


@SUITE.rule()
def grid(plugin: Decomposition, ndim: int) -> None:
    """Images of any size give the same number of float32 bands, with a sample for each block."""
    for name, value, least in ("step", plugin.step, 1), ("margin", getattr(plugin, "margin", 1), 0):
        whole = isinstance(value, int | np.integer) and value >= least
        require(whole, f"`{name}` is {value!r}", f"make it a whole number, {least} or more")
    counts = set()
    for samples in SAMPLES[ndim], (5, 17, 9)[-ndim:], (2, 2, 3)[-ndim:]:
        shape = _shape(plugin, samples)
        bands = plugin.decompose(texture(shape), np.ones(shape, bool))
        require(
            np.shape(bands)[1:] == samples and len(bands),
            f"an image of shape {shape} gave shape {np.shape(bands)}",
            f"return (bands, {', '.join(map(str, samples))}); for one band, that is `band[None]`",
        )
        dtype = getattr(bands, "dtype", type(bands).__name__)
        require(dtype == np.float32, f"the bands are {dtype}", "return an array of np.float32")
        counts.add(len(bands))
    seen = f"the number of bands changes with the image's size: {sorted(counts)}"
    require(len(counts) == 1, seen, "fix it by an option, as two images' bands are compared one to one")


@SUITE.rule()
def centring(plugin: Decomposition, ndim: int) -> None:
    """Each sample lies at the centre of its block."""
    step, errors = plugin.step, []
    pixels, samples = np.indices(_shape(plugin, SAMPLES[ndim]), sparse=True)[::-1], indices(SAMPLES[ndim])
    # Dots at several places within a block average out what subsampling does to any one of them.
    for x, y in indices((4, 4)):
        place = np.array(DOT[ndim]) * step - 0.5 + (np.array([x, y, (x + y) % 4])[:ndim] - 1.5) * step / 2
        spans = ((along - at) / max(step / 2, 1) for along, at in zip(pixels, place, strict=True))
        dot = math.prod(np.exp(-(span**2) / 2).astype(np.float32) for span in spans)
        bands = _bands(plugin, np.asarray(dot)).reshape(-1, len(samples))
        energy = np.square(bands - np.median(bands, axis=1, keepdims=True)).sum(axis=0)
        errors.append(energy @ samples / energy.sum() - ((place + 0.5) / step - 0.5))
    error = np.mean(errors, axis=0)
    require(
        np.isfinite(error).all(), "a dot leaves no finite trace in the bands", "let them follow the image"
    )
    require(
        np.abs(error).max() < OFF_CENTRE,
        f"a dot shows ({', '.join(f'{along * step:+z.2f}' for along in error)}) px from where it is",
        "use centred filters, and take each block's mean (cv2.INTER_AREA), not `[::step, ::step]`",
    )


@SUITE.rule()
def flat_input(plugin: Decomposition, ndim: int) -> None:
    """A flat image gives finite bands, which are flat inside the margin."""
    margin, spread = getattr(plugin, "margin", 1), _bands(plugin, _image(plugin, ndim)).std()
    for level in 0, 1:
        bands = _bands(plugin, np.full(_shape(plugin, SAMPLES[ndim]), level, np.float32))
        require(np.isfinite(bands).all(), "a flat image gave NaN or infinity", "add a floor to each divisor")
        inside = bands[:, *(slice(margin, side - margin) for side in SAMPLES[ndim])].reshape(len(bands), -1)
        require(
            not inside.size or np.ptp(inside, axis=1).max() <= RIPPLE * spread,
            f"a flat image's bands show structure inside the margin of {margin}, so borders would be aligned",
            "pad by reflection, not with zeros, or raise `margin` to the filters' reach in samples",
        )


@SUITE.rule()
def masks(plugin: Decomposition, ndim: int) -> None:
    """Any mask gives finite bands, even an empty one."""
    image = _image(plugin, ndim)
    for what, mask in ("with a hole", holed(image.shape)), ("that is empty", np.zeros(image.shape, bool)):
        finite = np.isfinite(_bands(plugin, image, mask)).all()
        remedy = "the core fills and then drops masked samples, so leave them finite, or ignore the mask"
        require(finite, f"a mask {what} gave NaN or infinity", remedy)


@SUITE.rule(needs="turn")
def turn(plugin: Decomposition, ndim: int) -> None:
    """Warping the bands and calling `turn` agrees with decomposing the turned image."""
    turns = {f"at {degrees} degrees": rotation(math.radians(degrees)) for degrees in (30, -110, 180)}
    _follows(plugin, "turn", turns, "a turn from x towards y")


@SUITE.rule(needs="rotate")
def rotate(plugin: Decomposition, ndim: int) -> None:
    """Warping the bands and calling `rotate` agrees with decomposing the rotated volume."""
    vectors = (30, 0, 0), (40, -70, 60)
    turns = {f"at {(x, y, z)} degrees": compose_3d(angle_x=x, angle_y=y, angle_z=z) for x, y, z in vectors}
    _follows(plugin, "rotate", turns, "that rotation of (x, y, z)")


def _follows(plugin: Decomposition, method: str, turns: dict[str, Matrix], motion: str) -> None:
    ndim = 2 if method == "turn" else 3
    source = picture(_image(plugin, ndim))
    upright = whole_view(source, plugin, identity(ndim))
    for where, matrix in turns.items():
        slow = whole_view(source, plugin, matrix)
        fast, mask = moved(upright, upright.matrix @ np.linalg.inv(slow.matrix), slow.mask.shape, plugin)
        seen = f"`{method}` made shape {np.shape(fast)} of {slow.bands.shape}"
        require(np.shape(fast) == slow.bands.shape, seen, "keep the shape: the core has moved the samples")
        wanted, found = slow.bands[:, mask & slow.mask], fast[:, mask & slow.mask]
        misfit = math.sqrt(np.square(found - wanted).mean() / wanted.var(axis=1).mean())
        require(
            misfit < TURN_MISFIT,
            f"{where}, `{method}` is {misfit:.0%} off the turned image's own bands",
            f"mix the bands as {motion} mixes them, or remove `{method}`",
        )


@SUITE.rule()
def registers(plugin: Decomposition, ndim: int) -> None:
    """With `ncc` and `grid`, it finds a shift."""
    pose = shift(ndim, *np.multiply([2.3, -1.6, 1.2], plugin.step))
    remedy = "make the bands move with the image: blur before subsampling, and take magnitudes of waves"
    trial(pose, remedy, step=plugin.step, decomposition=Formed(plugin))
