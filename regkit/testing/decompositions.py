"""The rules for a decomposition."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regkit.base.arrays import Bands, Grey, Mask, Shape
from regkit.engine.picture import Picture
from regkit.engine.views import moved, whole_view
from regkit.files.read import as_image
from regkit.geometry.matrices import rotation, translation
from regkit.protocols import Decomposition
from regkit.testing.check import Suite, require
from regkit.testing.scenes import holed, texture, trial

SAMPLES = 40, 48  # Unequal, so that swapped axes show.
OFF_CENTRE = 0.12  # Samples. Taking the corner of each block of two errs by 0.25.
RIPPLE = 0.02  # What a flat image's bands may vary by, as a share of a textured one's spread.
TURN_MISFIT = 0.45  # Of the bands' spread. Interpolating the built-in ones costs up to 0.3.


def _shape(plugin: Decomposition, samples: Shape = SAMPLES) -> Shape:
    return samples[0] * plugin.step, samples[1] * plugin.step


def _image(plugin: Decomposition, seed: int = 0) -> Grey:
    return texture(_shape(plugin), seed, grain=max(2, plugin.step))


def _bands(plugin: Decomposition, image: Grey, mask: Mask | None = None) -> Bands:
    return np.array(plugin.decompose(image.copy(), np.ones(image.shape, bool) if mask is None else mask))


def _exercise(plugin: Any, call: Callable[..., Any], seed: int) -> None:
    bands = call(plugin.decompose, _image(plugin, seed), holed(_shape(plugin)))
    if hasattr(plugin, "turn"):
        call(plugin.turn, np.array(bands, np.float32), 0.5)


SUITE = Suite(_exercise)


@SUITE.rule()
def grid(plugin: Decomposition) -> None:
    """Images of any size give the same number of float32 bands, with a sample for each block."""
    for name, value, least in ("step", plugin.step, 1), ("margin", getattr(plugin, "margin", 1), 0):
        whole = isinstance(value, int | np.integer) and value >= least
        require(whole, f"`{name}` is {value!r}", f"make it a whole number, {least} or more")
    counts = set()
    for samples in SAMPLES, (17, 9), (2, 3):
        shape = _shape(plugin, samples)
        bands = plugin.decompose(texture(shape), np.ones(shape, bool))
        require(
            np.shape(bands)[1:] == samples and len(bands),
            f"an image of shape {shape} gave shape {np.shape(bands)}",
            f"return (bands, {samples[0]}, {samples[1]}); for one band, that is `band[None]`",
        )
        dtype = getattr(bands, "dtype", type(bands).__name__)
        require(dtype == np.float32, f"the bands are {dtype}", "return an array of np.float32")
        counts.add(len(bands))
    seen = f"the number of bands changes with the image's size: {sorted(counts)}"
    require(len(counts) == 1, seen, "fix it by an option, as two images' bands are compared one to one")


@SUITE.rule()
def centring(plugin: Decomposition) -> None:
    """Each sample lies at the centre of its block."""
    step, (rows, columns) = plugin.step, np.indices(_shape(plugin))
    errors = []
    # Dots at several places within a block average out what subsampling does to any one of them.
    for x, y in np.array([22, 21]) * step - 0.5 + (np.indices((4, 4)).reshape(2, -1).T - 1.5) * step / 2:
        dot = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * max(step / 2, 1) ** 2))
        bands = _bands(plugin, dot.astype(np.float32))
        energy = np.square(bands - np.median(bands, axis=(1, 2), keepdims=True)).sum(axis=0)
        down, across = (np.indices(SAMPLES) * energy).sum(axis=(1, 2)) / energy.sum()
        errors.append([across - ((x + 0.5) / step - 0.5), down - ((y + 0.5) / step - 0.5)])
    x, y = np.mean(errors, axis=0)
    require(np.isfinite(x + y), "a dot leaves no finite trace in the bands", "let them follow the image")
    require(
        max(abs(x), abs(y)) < OFF_CENTRE,
        f"a dot shows ({x * step:+z.2f}, {y * step:+z.2f}) px from where it is",
        "use centred filters, and take each block's mean (cv2.INTER_AREA), not `[::step, ::step]`",
    )


@SUITE.rule()
def flat_input(plugin: Decomposition) -> None:
    """A flat image gives finite bands, which are flat inside the margin."""
    margin, spread = getattr(plugin, "margin", 1), _bands(plugin, _image(plugin)).std()
    for level in 0, 1:
        bands = _bands(plugin, np.full(_shape(plugin), level, np.float32))
        require(np.isfinite(bands).all(), "a flat image gave NaN or infinity", "add a floor to each divisor")
        inside = bands[:, margin : SAMPLES[0] - margin, margin : SAMPLES[1] - margin]
        require(
            not inside.size or np.ptp(inside, axis=(1, 2)).max() <= RIPPLE * spread,
            f"a flat image's bands show structure inside the margin of {margin}, so borders would be aligned",
            "pad by reflection, not with zeros, or raise `margin` to the filters' reach in samples",
        )


@SUITE.rule()
def masks(plugin: Decomposition) -> None:
    """Any mask gives finite bands, even an empty one."""
    image = _image(plugin)
    for what, mask in ("with a hole", holed(image.shape)), ("that is empty", np.zeros(image.shape, bool)):
        finite = np.isfinite(_bands(plugin, image, mask)).all()
        remedy = "the core fills and then drops masked samples, so leave them finite, or ignore the mask"
        require(finite, f"a mask {what} gave NaN or infinity", remedy)


@SUITE.rule(needs="turn")
def turn(plugin: Decomposition) -> None:
    """Warping the bands and calling `turn` agrees with decomposing the turned image."""
    picture = Picture(as_image(_image(plugin), role="moving"))
    upright = whole_view(picture, plugin, np.eye(3))
    for degrees in 30, -110, 180:
        slow = whole_view(picture, plugin, rotation(math.radians(degrees)))
        fast, mask = moved(upright, upright.matrix @ np.linalg.inv(slow.matrix), slow.mask.shape, plugin)
        seen = f"`turn` made shape {np.shape(fast)} of {slow.bands.shape}"
        require(np.shape(fast) == slow.bands.shape, seen, "keep the shape: the core has moved the samples")
        wanted, found = slow.bands[:, mask & slow.mask], fast[:, mask & slow.mask]
        misfit = math.sqrt(np.square(found - wanted).mean() / wanted.var(axis=1).mean())
        require(
            misfit < TURN_MISFIT,
            f"at {degrees} degrees, `turn` is {misfit:.0%} off the turned image's own bands",
            "mix the bands as a turn from x towards y mixes them, or remove `turn`",
        )


@SUITE.rule()
def registers(plugin: Decomposition) -> None:
    """With `ncc` and `grid`, it finds a shift."""
    pose = translation(2.3 * plugin.step, -1.6 * plugin.step)
    remedy = "make the bands move with the image: blur before subsampling, and take magnitudes of waves"
    trial(pose, remedy, step=plugin.step, decomposition=plugin)
