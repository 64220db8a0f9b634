"""Drawing any window of a warped image, with all of its channels and companions."""

import itertools

import attrs
import numpy as np

from regkit.base.arrays import Array, Mask, Window
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import scaling, translation
from regkit.geometry.transform import Planar
from regkit.images.image import Image, present
from regkit.images.windows import relative, shape_of, whole
from regkit.warping.canvas import Canvas
from regkit.warping.sampling import Interpolation
from regkit.warping.tiles import Resampler
from regkit.warping.values import resampler_for


class Drawing:
    """Called with a window of the canvas, it gives the image there. It can be sent to another process."""

    def __init__(self, image: Image, resampler: Resampler) -> None:
        masks = tuple(filter(None, [image.channel_masks]))
        self._image, self._resampler = attrs.evolve(image, companions=masks), resampler
        self._apart = _gaps_differ(self._image)
        self._companions = [Drawing(each, _alongside(each, resampler)) for each in image.companions]

    def __call__(self, window: Window) -> Image:
        image, resampler = self._image, self._resampler
        if image.quantity.bayer is not None:
            pixels, valid = _draw_mosaic(image, resampler, window)
        elif self._apart:  # A gap in one channel would erase the others.
            bands = [
                _draw(image.channel(index), attrs.evolve(resampler, fill=np.array(fill)), window)
                for index, fill in enumerate(resampler.fill)
            ]
            pixels = np.stack([band[0] for band in bands], axis=2)
            valid = np.logical_and.reduce([band[1] for band in bands])
        else:
            pixels, valid = _draw(image, resampler, window)
        if image.alpha and resampler.interpolation == "cubic" and pixels.dtype.kind in "iu":
            np.maximum(pixels[..., -1], valid, out=pixels[..., -1])  # It may overshoot to transparent.
        return attrs.evolve(
            image,
            pixels=pixels,
            mask=valid,
            frame=Frame(shape_of(window)),
            metadata=image.metadata.regridded(),
            companions=tuple(draw(window) for draw in self._companions),
        )


def _alongside(companion: Image, main: Resampler) -> Resampler:
    """A spline's overshoot would make errors and weights negative."""
    labels = companion.quantity.kind == "labels"
    method: Interpolation = "nearest" if labels or main.interpolation == "nearest" else "linear"
    return resampler_for(companion, main.transform, main.canvas, method, labels, None, main.antialias)


def _gaps_differ(image: Image) -> bool:
    """Whether some pixel is missing in one channel and present in another."""
    if image.channel_masks:
        return True
    if image.channels == 1 or image.alpha or (image.nodata is None and image.corner.dtype.kind not in "fc"):
        return False
    gaps = (present(part.pixels[~part.mask], image.nodata) for _, part in image.parts())
    return any((there.any(axis=1) != there.all(axis=1)).any() for there in gaps)


def _draw_mosaic(image: Image, resampler: Resampler, window: Window) -> tuple[Array, Mask]:
    """Draw each of a Bayer cell's four places from its own kind alone, so that the pattern stays as it is."""
    shape, canvas = shape_of(window), resampler.canvas
    pixels, valid = np.full(shape, resampler.fill), np.zeros(shape, bool)
    for row, column in itertools.product(*(range(min(side, 2)) for side in image.frame.shape)):
        top, left = (row - window[0].start) % 2, (column - window[1].start) % 2
        if not (places := pixels[top::2, left::2]).size:
            continue
        plane = image.crop((slice(row, None), slice(column, None)), 2)
        first = canvas.left + window[1].start + left, canvas.top + window[0].start + top
        source, target = (Planar(translation(*corner) @ scaling(2)) for corner in ((column, row), first))
        own = attrs.evolve(
            resampler,
            transform=target.inverse @ resampler.transform @ source,
            shape=plane.frame.shape,
            canvas=Canvas(Frame(places.shape)),
        )
        places[...], valid[top::2, left::2] = _draw(plane, own, whole(places.shape))
    return pixels, valid


def _draw(image: Image, resampler: Resampler, within: Window) -> tuple[Array, Mask]:
    def read(window: Window) -> tuple[Array, Mask]:
        part = image.crop(window)
        return part.pixels, part.mask

    windows, shape = list(resampler.windows(within)), shape_of(within)
    if len(windows) == 1:
        return resampler.tile(read, windows[0])
    pixels, valid = np.empty(shape + image.corner.shape[2:], resampler.fill.dtype), np.empty(shape, bool)
    for window in windows:
        place = relative(window, within)
        pixels[place], valid[place] = resampler.tile(read, window)
    return pixels, valid
