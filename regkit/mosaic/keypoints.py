"""Proposing neighbours where nothing says who they are: all tiles' keypoints are looked up in one index."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Points
from regkit.images.image import Image
from regkit.images.windows import whole
from regkit.mosaic.survey import Viewer

PRECISION = 2.0
"""Pixels of the reduced tiles, within which matches agree."""

_SIDE = 256  # pixels across at which keypoints are sought: more find thinner overlaps, at the square's cost
_KEYPOINTS = 500  # in a tile, at most
_CONTRAST = 0.01
_AXES = 32  # principal axes that descriptors are cut down to
_NEAREST = 4  # descriptors that each is matched with
_SIZES = 1.35  # ratio past which two keypoints are not of one thing
_TURN = 0.12  # radians by which a keypoint's direction may be off
_MOST_MATCHES = 64  # of a pair that vote, the nearest first
_FEWEST = 2  # votes
_SCALED = 8  # votes from which their scale is believed


class Keypoints(NamedTuple):
    """A tile's keypoints.

    Attributes:
        places: (n,), complex: x + iy in the tile's pixels.
        frames: (n,), complex: each one's size and direction.
        descriptors: (n, 128), uint8.
    """

    places: Array
    frames: Array
    descriptors: Array


class Proposal(NamedTuple):
    """Two tiles, the similarity from the second to the first, and the points of the second that agree."""

    tiles: tuple[int, int]
    matrix: Matrix
    points: Points


def zoom_for(side: float) -> float:
    return min(_SIDE / side, 1.0)


@attrs.frozen
class Detection:
    """Finding a tile's SIFT keypoints (Lowe, 2004), in a copy that is `zoom` times its size."""

    tiles: tuple[int, ...]
    viewer: Viewer
    zoom: float

    def __call__(self, *images: Image) -> Keypoints:
        seen = self.viewer(images[0], whole(images[0].frame.shape))
        grey = np.where(
            seen.mask, seen.pixels, np.median(seen.pixels[seen.mask][::7]) if seen.mask.any() else 0
        )
        grey = cv2.resize(grey, None, fx=self.zoom, fy=self.zoom, interpolation=cv2.INTER_AREA)
        low, high = np.percentile(grey[::2, ::2], (0.1, 99.9))
        levels = ((grey - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
        finder = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=_CONTRAST, enable_precise_upscale=True)
        found, descriptors = finder.detectAndCompute(levels, None)
        x, y, size, angle = np.array([(*each.pt, each.size, each.angle) for each in found]).reshape(-1, 4).T
        return Keypoints(
            (x + 0.5 + (y + 0.5) * 1j) / self.zoom - (0.5 + 0.5j),
            size * np.exp(1j * np.radians(angle)),
            np.zeros((0, 128), np.uint8) if descriptors is None else descriptors.astype(np.uint8),
        )


def propose(tiles: Sequence[int], keypoints: Sequence[Keypoints], zoom: float) -> list[Proposal]:
    """The pairs whose keypoints agree on a pose, the most votes first. `tiles` numbers the `keypoints`."""
    owners = np.repeat(tiles, [len(each.places) for each in keypoints])
    if len(owners) <= _AXES:
        return []
    places, frames, descriptors = map(np.concatenate, zip(*keypoints, strict=True))
    first, second, distances = _nearest(descriptors)
    ratios, slack = np.abs(frames[first] / frames[second]), PRECISION / zoom
    # Dust on the camera is at one place in every tile.
    wanted = (owners[first] != owners[second]) & (np.abs(places[first] - places[second]) > slack)
    wanted &= (ratios < _SIZES) & (ratios > 1 / _SIZES)
    first, second, distances = first[wanted], second[wanted], distances[wanted]
    keys = owners[first] * (max(tiles) + 1) + owners[second]
    order = np.lexsort((distances, keys))
    starts, counts = np.unique(keys[order], return_index=True, return_counts=True)[1:]
    proposals = []
    for start, count in zip(
        starts[counts >= _FEWEST].tolist(), counts[counts >= _FEWEST].tolist(), strict=True
    ):
        a, b = (each[order[start : start + min(count, _MOST_MATCHES)]] for each in (first, second))
        agree = _consensus(places[a], places[b], frames[a] / frames[b], slack)
        if len(agree) >= _FEWEST:
            pair = int(owners[a[0]]), int(owners[b[0]])
            proposals.append(_fitted(pair, places[a[agree]], places[b[agree]]))
    return sorted(proposals, key=lambda proposal: -len(proposal.points))


def _nearest(descriptors: Array) -> tuple[Array, Array, Array]:
    """Pairs of similar descriptors, each once with the lower index first, and their distances."""
    sample = np.sqrt(descriptors[:: len(descriptors) // 2000 + 1], dtype=np.float32)
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, -_AXES:].astype(np.float32)
    parts = np.array_split(descriptors, len(descriptors) // 2**16 + 1)
    short = np.concatenate([np.sqrt(part, dtype=np.float32) @ axes for part in parts])
    cv2.setRNGSeed(0)  # for the index's trees
    index = cv2.flann.Index(short, {"algorithm": 1, "trees": 2})
    found, distances = index.knnSearch(short, _NEAREST + 1, params={"checks": 48})
    low, high = np.sort(np.broadcast_arrays(np.arange(len(short))[:, None], found), axis=0).reshape(2, -1)
    once = np.unique(low * len(short) + high, return_index=True)[1]
    return low[once], high[once], distances.ravel()[once]


def _consensus(here: Array, there: Array, turns: Array, slack: float) -> Array:
    """The largest set of matches, at distinct places, that one of them predicts by its own turn."""
    turns = turns / np.abs(turns)
    spans, arms = here - here[:, None], there - there[:, None]
    agree = np.abs(spans - turns[:, None] * arms) < slack + _TURN * np.abs(arms)
    agree &= np.abs(turns - turns[:, None]) < 3 * _TURN
    # A keypoint is listed once for each direction that it has.
    twins = np.tril(np.minimum(np.abs(spans), np.abs(arms)) < slack, -1)
    agree &= (agree.astype(np.float32) @ twins.T) == 0
    chosen = np.flatnonzero(agree[agree.sum(1).argmax()])
    if len(chosen) > 2:  # Of those, the most that one scale and turn fit closely.
        old, new = (np.column_stack([each[chosen].real, each[chosen].imag]) for each in (there, here))
        chosen = chosen[cv2.estimateAffinePartial2D(old, new, ransacReprojThreshold=slack)[1].ravel() > 0]
    if len(chosen) == 2 and abs(abs(spans[*chosen]) - abs(arms[*chosen])) > slack:
        return chosen[:1]
    return chosen


def _fitted(tiles: tuple[int, int], here: Array, there: Array) -> Proposal:
    arms = there - there.mean()
    turn = np.vdot(arms, here) / np.vdot(arms, arms)
    turn /= 1 if len(here) >= _SCALED else abs(turn)
    shift = here.mean() - turn * there.mean()
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])
    return Proposal(tiles, matrix, np.column_stack([there.real, there.imag]))
