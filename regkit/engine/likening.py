"""Edge directions of two images, after each has lost what the other cannot show."""

import math
from functools import partial
from typing import NamedTuple

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Bands, Grey, Mask, Matrix
from regkit.engine.candidate import scale_at_centre
from regkit.engine.orientation import Orientation, pooled
from regkit.engine.picture import Picture
from regkit.geometry.matrices import scaling, translation
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for

_ACROSS = 256  # samples across the copy that is measured and redrawn, at most
_MANY = 20_000  # samples, of which a ninth do for a histogram

# Shares of an image's size.
_SMOOTH = 0.006  # the width of a smooth image's edges; a photograph's or an MR's are about 0.0045
_NARROWEST = 0.0052  # the same once it lies on the sharp image, as a share of that one's size
_MEDIAN = 0.027  # the median's window, which takes out sulci and vessels
_OPENING = 0.043  # bright parts thinner than this go: wider loses gyri too, and narrower keeps the scalp
_BLUR = 0.004
_SMOOTHER = 1.3  # times as wide as the other image's edges
_WIDER = 3.0  # times the other's field, at most: a wider one's reduced copy says nothing of its blur

_NEAR = 0.02  # of the range: values this near to its end are clipped, give or take the noise
_EMPTY = 0.15  # share of a smooth image that must be black: a scene that fills the frame has no scalp to lose
_BURNT = 0.25  # share of the area by which one image is clipped more than the other

Pair = tuple[Picture, Picture]


@attrs.frozen
class MatchedBlur:
    """Edge directions, after the sharper image has lost its thin parts to a median and an opening.

    It is for PET or SPECT against MR or CT, where the scalp and skull otherwise pass for the brain's
    outline. The smooth image is left as it is, since blur would move its outline outwards. It suits only a
    pair in which one image is smooth, on an empty background, and the other is sharp.

    Attributes:
        step: Pixels pooled along each side of a sample.
        edges: Without them, its one band is the grey values, for a measure such as `mi`.
    """

    step: int = attrs.field(default=1, validator=[attrs.validators.ge(1), attrs.validators.le(16)])
    edges: bool = True

    @property
    def margin(self) -> int:
        return 0

    def prepare(self, reference: Picture, moving: Picture) -> Pair | None:
        first, second = _widths(reference, moving)
        sharper, smooth = (reference, moving) if first < second else (moving, reference)
        if max(first, second) < _SMOOTH or _clipped(smooth)[0] < _EMPTY:
            return None
        # A wider black margin makes an image's edges a smaller share of its frame, though no sharper.
        filled = [max(1 - _clipped(picture)[0], 0.1) for picture in (sharper, smooth)]
        margins = max(math.sqrt(filled[0] / filled[1]), 1)
        if margins * max(first, second) < _SMOOTHER * min(first, second):
            return None
        softened = sharper.remember(_softened, partial(_softened, sharper))
        return (softened, moving) if first < second else (reference, softened)

    def width(self, reference: Picture, moving: Picture, transform: Transform) -> float:
        """How many reference pixels wide the smooth image's edges are, under a transform.

        It is 0 if that image is only small there, so that the sharp one would lose what both show.
        """
        sizes = [math.sqrt(math.prod(picture.shape)) for picture in (reference, moving)]
        sizes[1] *= scale_at_centre(moving, transform)
        smooth = int(np.argmax(_widths(reference, moving)))
        width = edge_width((reference, moving)[smooth]) * sizes[smooth]
        return width if width > _NARROWEST * sizes[1 - smooth] else 0.0

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        # Evened out before they are pooled, or a smooth image's broad outline would outvote all within it.
        bands = Orientation(1).decompose(image, mask) if self.edges else image[None]
        return bands if self.step == 1 else pooled(bands, self.step)

    def turn(self, bands: Bands, radians: float) -> Bands:
        return Orientation().turn(bands, radians) if self.edges else bands


@attrs.frozen
class MatchedTones:
    """Edge directions of the grey values' ranks, cut to the range that neither image has clipped.

    It is for exposures so far apart that each is blank where the other has detail. Ranks stand for the
    same tones only if both images show much the same ground. It suits only a pair in which one image is
    far more burnt out than the other.

    Attributes:
        step: Pixels pooled along each side of a sample.
    """

    step: int = attrs.field(default=2, validator=[attrs.validators.ge(1), attrs.validators.le(16)])

    @property
    def margin(self) -> int:
        return 0

    def prepare(self, reference: Picture, moving: Picture) -> Pair | None:
        black, white = np.transpose([_clipped(reference), _clipped(moving)])
        if np.ptp(white) < _BURNT:
            return None
        # Near black there is still detail, as it is noise that sets a camera's floor.
        high = float(1 - white.max())
        ends = min(float(black.max()), high) / 2, high
        first, second = (p.remember((_ranked, ends), partial(_ranked, p, *ends)) for p in (reference, moving))
        return first, second

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        return Orientation(self.step).decompose(image, mask)

    def turn(self, bands: Bands, radians: float) -> Bands:
        return Orientation().turn(bands, radians)


class _Copy(NamedTuple):
    """A picture's reduced grey values, which of them are valid, and the matrix from them to its pixels."""

    pixels: Grey
    mask: Mask
    matrix: Matrix


def _copy(picture: Picture) -> _Copy:
    def make() -> _Copy:
        stride, (low, high) = max(picture.size / _ACROSS, 1), picture.bounds()
        grid = translation(*low) @ scaling(stride)
        shape = tuple(((high - low) / stride + 1).astype(int).tolist()[::-1])
        pixels, weight = picture.sample(grid, shape, stride)
        return _Copy(pixels, weight >= min(weight.max(), 201), grid)

    return picture.remember(_copy, make)


def _size(picture: Picture) -> float:
    """Samples of its copy across the whole frame, so that a masked background changes no scale."""
    return math.sqrt(math.prod(picture.shape)) / float(_copy(picture).matrix[0, 0])


def _widths(reference: Picture, moving: Picture) -> list[float]:
    """Each one's `edge_width`. A wider field in larger pixels counts as a share of the narrower one."""
    frames, widths = (reference.image.frame, moving.image.frame), [edge_width(reference), edge_width(moving)]
    to, of = (frame.pixel_size for frame in frames)
    if to and of and to.unit == of.unit:
        pixels = math.sqrt(of.x * of.y / (to.x * to.y))
        fields = pixels * math.sqrt(math.prod(frames[1].shape) / math.prod(frames[0].shape))
        if pixels > _SMOOTHER:
            widths[1] *= min(max(fields, 1), _WIDER)
        elif 1 / pixels > _SMOOTHER:
            widths[0] *= min(max(1 / fields, 1), _WIDER)
    return widths


def edge_width(picture: Picture) -> float:
    """How wide an image's edges are, as a share of its size: their slope over their curvature."""
    return picture.remember(_width, partial(_width, picture))


def _width(picture: Picture) -> float:
    pixels, mask, _ = _copy(picture)
    pixels = kernels_for(2).blur(pixels, 0.7)
    slopes = [cv2.Sobel(pixels, -1, *order, scale=1 / 8)[mask] for order in ((1, 0), (0, 1))]
    bends = cv2.Laplacian(pixels, -1)[mask]
    return float(np.linalg.norm(slopes) / (np.linalg.norm(bends) + 1e-10)) / _size(picture)


def _softened(picture: Picture) -> Picture:
    (pixels, mask, matrix), size = _copy(picture), _size(picture)
    levels = np.rint(np.interp(pixels, (pixels.min(), pixels.max()), (0, 255))).astype(np.uint8)
    window, disc = (int(np.clip(share * size, 3, 31)) | 1 for share in (_MEDIAN, _OPENING))
    plain = cv2.medianBlur(levels, window)  # a wide one takes only bytes
    plain = cv2.morphologyEx(
        plain, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (disc, disc))
    )
    return picture.redrawn(kernels_for(2).blur(plain.astype(np.float32), _BLUR * size), mask, matrix)


def _clipped(picture: Picture) -> tuple[float, float]:
    """The shares of its area that are black, and white."""

    def measure() -> tuple[float, float]:
        pixels, mask, _ = _copy(picture)
        values = np.sort(pixels[::3, ::3][mask[::3, ::3]] if np.count_nonzero(mask) > _MANY else pixels[mask])
        low, high = values[len(values) // 200], values[-1 - len(values) // 200]
        near = _NEAR * (high - low)
        return float(np.mean(values < low + near)), float(np.mean(values > high - near))

    return picture.remember(_clipped, measure)


def _ranked(picture: Picture, low: float, high: float) -> Picture:
    pixels, mask, matrix = _copy(picture)
    _, places, counts = np.unique(pixels[mask], return_inverse=True, return_counts=True)
    ranks = np.zeros_like(pixels)
    ranks[mask] = ((np.cumsum(counts) - counts / 2) / counts.sum())[places]
    return picture.redrawn(ranks.clip(low, high), mask, matrix)
