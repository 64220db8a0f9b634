"""The pictures of an alignment between volumes. Each has three planes side by side."""

from collections.abc import Callable
from functools import cached_property, partial

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Points
from regkit.base.errors import InputError, unknown
from regkit.geometry.transform import Transform
from regkit.images.volume import Volume
from regkit.metrics import shared_points
from regkit.report import blends
from regkit.report.panes import Panes
from regkit.report.pictures import (
    BLUE,
    DIMMED,
    GRID_CELLS,
    LINE_POINTS,
    MOST_RIVALS,
    TITLES,
    WORST,
    YELLOW,
    Lines,
    Picture,
    blend,
    marks,
    rival_title,
    title_of,
)
from regkit.verdict.verdict import Verdict


class Sections:
    """`Pictures` for volumes. `side` is one plane's, and `through` gives a picture at all `depths`."""

    def __init__(
        self,
        reference: Volume,
        moving: Volume,
        transform: Transform,
        verdict: Verdict,
        side: int,
        depths: int,
    ) -> None:
        self._reference, self._moving, self._verdict, self._side = reference, moving, verdict, side
        self._transform = transform.between(reference=reference.frame, moving=moving.frame)
        self._whole = Panes.of(reference.frame, side)
        self._close = Panes.of(reference.frame, side, depths, transform(shared_points(self._transform)))
        self._middle = depths // 2

    def __getitem__(self, name: str) -> Picture:
        if name not in TITLES:
            raise InputError(unknown("picture", name, [*TITLES, "rivals"]))
        if name == "reference":
            outline = _outlines(self._whole.show(self._moving, self._transform)[0])
            return _picture(
                TITLES[name], self._whole, blends.plain, self._whole_reference, lines={YELLOW: outline}
            )
        if name == "moving":
            panes = Panes.of(self._moving.frame, self._side)
            return _picture(TITLES[name], panes, blends.plain, panes.show(self._moving)[0])
        if name == "error":
            spread = [
                self._verdict.spread_on(self._close.shape, p.inverse.matrix) for p in self._close.places
            ]
            maps = DIMMED * self._pair[0][self._middle], np.array(spread)[:, self._middle] / WORST
            return _picture(TITLES[name], self._close, blends.tinted, *maps, lines={YELLOW: self._mesh()})
        if name in ("agreement", "grid"):
            lines = self._tiles() if name == "agreement" else {YELLOW: self._mesh()}
            return _picture(
                TITLES[name], self._close, blends.plain, DIMMED * self._pair[0][self._middle], lines=lines
            )
        return self._blend(name, self._middle)

    def through(self, name: str) -> list[Picture]:
        """One of `BLENDS`, at each depth."""
        return [self._blend(name, depth) for depth in range(self._close.shape[0])]

    def rivals(self) -> list[Picture]:
        """The strongest rivals' edges on the whole reference's, each with its outline and the answer's."""
        pictures, edges = [], partial(blends.edges, pixel=self._whole.zoom)
        for number, rival in enumerate(self._verdict.rivals[:MOST_RIVALS], 1):
            ours, theirs = (
                self._whole.show(self._moving, way)[0] for way in (self._transform, rival.transform)
            )
            lines = {YELLOW: _outlines(ours), BLUE: _outlines(theirs)}
            title = rival_title(number, self._verdict)
            pictures.append(_picture(title, self._whole, edges, self._whole_reference, theirs, lines=lines))
        return pictures

    @cached_property
    def _whole_reference(self) -> Grey:
        return np.asarray(self._whole.show(self._reference)[0])

    @cached_property
    def _pair(self) -> tuple[Grey, Grey]:
        return self._close.show(self._reference), self._close.show(self._moving, self._transform)

    def _blend(self, name: str, depth: int) -> Picture:
        way, pair = partial(blend, name, pixel=self._close.zoom), (greys[depth] for greys in self._pair)
        return _picture(title_of(name, self._verdict), self._close, way, *pair)

    def _tiles(self) -> Lines:
        """On each plane, the layer of tiles that is nearest to it."""
        tiles, lines = self._verdict.tiles, Lines()
        for number, place in enumerate(self._close.places if len(tiles.centres) else ()):
            centres, ends = place(tiles.centres), place(tiles.centres + tiles.offsets)
            away = abs(centres[:, 2] - self._middle)
            near, left = away <= away.min() + 0.03 * self._close.shape[0], (number * self._side, 0)
            drawn = marks(centres[near, :2] + left, ends[near, :2] + left, tiles.agree[near], self._side / 70)
            lines = {colour: [*lines.get(colour, ()), *more] for colour, more in drawn.items()}
        return lines

    def _mesh(self) -> list[Points]:
        """Where a square grid in the moving volume crosses each plane."""
        from contourpy import contour_generator

        (_, height, width), frame, lines = self._close.shape, self._moving.frame, list[Points]()
        x, y = np.meshgrid(np.linspace(0, width - 1, LINE_POINTS), np.linspace(0, height - 1, LINE_POINTS))
        cell = max(np.multiply(frame.shape[::-1], frame.spacing)) / GRID_CELLS
        for number, place in enumerate(self._close.places):
            voxels = (place @ self._transform).inverse(np.dstack([x, y, np.full_like(x, self._middle)]))
            outside = ~((voxels >= -0.5) & (voxels + 0.5 <= frame.shape[::-1])).all(axis=2)
            cells = np.moveaxis(np.nan_to_num(voxels) * frame.spacing / cell, 2, 0)
            for across in sorted(cells, key=np.ptp)[1:]:  # The third axis runs into the plane.
                contours = contour_generator(x + number * width, y, np.ma.MaskedArray(across, outside))
                lines += [
                    np.asarray(line) for level in range(GRID_CELLS + 1) for line in contours.lines(level)
                ]
        return lines


def _picture(
    title: str, panes: Panes, way: Callable[..., Array], *greys: Grey, lines: Lines | None = None
) -> Picture:
    return Picture(title, np.hstack(list(map(way, *greys))), lines or {}, panes.labels())


def _outlines(planes: Grey) -> list[Points]:
    """Around where they have data."""
    there = np.hstack(list(~np.isnan(planes))).view(np.uint8)
    contours, _ = cv2.findContours(there, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = (cv2.approxPolyDP(contour, 1, closed=True)[:, 0] for contour in contours)
    return [np.vstack([line, line[:1]]).astype(float) for line in corners]
