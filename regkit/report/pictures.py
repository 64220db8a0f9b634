"""The pictures of an alignment, as pixels and lines that a page and a figure can both draw."""

from functools import cached_property
from typing import TypeAlias

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Points, Shape
from regkit.base.errors import InputError, unknown
from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.report import blends
from regkit.report.close_ups import close_ups, sheet_of
from regkit.report.screen import Screen
from regkit.verdict.verdict import Verdict

TITLES = {
    "reference": "Reference",
    "moving": "Moving image",
    "aligned": "Aligned image",
    "checkerboard": "Checkerboard",
    "overlay": "Colour overlay",
    "edges": "Edges",
    "agreement": "Local agreement",
    "grid": "Deformed grid",
    "error": "Estimated error",
}
BLENDS = ("beneath", "aligned", "checkerboard", "overlay", "edges")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, YELLOW = "#56b4e9", "#e69f00", "#f0e442"
GRID_CELLS = 16  # Along the moving image's longer side.
LINE_POINTS = 65
MOST_RIVALS = 4
WORST = 3  # Times the mean error: where its map is at full colour.
DIMMED = 0.55  # An image's brightness behind a map.
SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
CROSS = np.array([[-1, -1], [1, 1], [0, 0], [1, -1], [-1, 1]])

Lines: TypeAlias = dict[str, list[Points]]


@attrs.frozen(eq=False)
class Picture:
    """Something to look at.

    Attributes:
        title: What it is.
        pixels: (height, width, 3), uint8.
        lines: By colour, the lines to draw over them, each (n, 2).
        labels: Short texts to draw over them, each after the x and y of its middle.
    """

    title: str
    pixels: Array
    lines: Lines = attrs.Factory(dict)
    labels: list[tuple[float, float, str]] = attrs.Factory(list)


class Pictures:
    """Pictures by name, each `side` pixels along its longer side and made when it is asked for."""

    def __init__(
        self, reference: Image, moving: Image, transform: Transform, verdict: Verdict, side: int
    ) -> None:
        self._reference, self._moving, self._verdict, self._side = reference, moving, verdict, side
        self._transform = transform.between(reference=reference.frame, moving=moving.frame)
        self._whole = Screen.of_image(self._reference.frame.shape, side)
        self._close = Screen.of_overlap(self._transform, self._reference.frame.shape, side)

    def __getitem__(self, name: str) -> Picture:
        if name not in TITLES:
            raise InputError(unknown("picture", name, [*TITLES, "rivals"]))
        if name in BLENDS:
            return Picture(title_of(name, self._verdict), blend(name, *self._pair, self._close.zoom))
        return Picture(TITLES[name], *getattr(self, f"_draw_{name}")())

    def through(self, name: str) -> list[Picture]:
        """One of `BLENDS`, of the whole overlap and then, if that hides pixels, of close-ups."""
        found = [blend(name, *self._pair, self._close.zoom)]
        if self._close_ups:
            found.append(sheet_of([blend(name, *close_up) for close_up in self._close_ups]))
        return [Picture(title_of(name, self._verdict), pixels) for pixels in found]

    def rivals(self) -> list[Picture]:
        """The strongest rivals' edges on the whole reference's, each with its outline and the answer's."""
        pictures = []
        for number, rival in enumerate(self._verdict.rivals[:MOST_RIVALS], 1):
            moved = self._whole.show(self._moving, rival.transform)
            pixels = blends.edges(self._whole_reference, moved, self._whole.zoom)
            lines = {YELLOW: self._outline(self._transform), BLUE: self._outline(rival.transform)}
            pictures.append(Picture(rival_title(number, self._verdict), pixels, lines))
        return pictures

    @cached_property
    def _whole_reference(self) -> Grey:
        return self._whole.show(self._reference)

    @cached_property
    def _pair(self) -> tuple[Grey, Grey]:
        return self._close.show(self._reference), self._close.show(self._moving, self._transform)

    @cached_property
    def _close_ups(self) -> list[tuple[Grey, Grey, float]]:
        screens = close_ups(self._transform, self._close, self._pair, self._side)
        return [(s.show(self._reference), s.show(self._moving, self._transform), s.zoom) for s in screens]

    def _outline(self, transform: Transform) -> list[Points]:
        return _mesh(self._whole.place @ transform, self._moving.frame.shape, cells=1)

    def _draw_reference(self) -> tuple[Array, Lines]:
        return blends.plain(self._whole_reference), {YELLOW: self._outline(self._transform)}

    def _draw_moving(self) -> tuple[Array]:
        return (blends.plain(Screen.of_image(self._moving.frame.shape, self._side).show(self._moving)),)

    def _draw_agreement(self) -> tuple[Array, Lines]:
        tiles, place = self._verdict.tiles, self._close.place
        centres, reach = place(tiles.centres), min(tiles.side * self._close.zoom / 6, self._side / 90)
        ends = place(tiles.centres + tiles.offsets)
        return blends.plain(DIMMED * self._pair[0]), marks(centres, ends, tiles.agree, reach)

    def _draw_grid(self) -> tuple[Array, Lines]:
        mesh = _mesh(self._close.place @ self._transform, self._moving.frame.shape, GRID_CELLS)
        return blends.plain(DIMMED * self._pair[0]), {YELLOW: mesh}

    def _draw_error(self) -> tuple[Array, Lines]:
        shares = self._verdict.spread_on(self._close.shape, self._close.place.inverse.matrix) / WORST
        return blends.tinted(DIMMED * self._pair[0], shares), self._draw_grid()[1]


def blend(name: str, reference: Grey, moving: Grey, pixel: float) -> Array:
    """One of `BLENDS`: both images mixed, the "aligned" one alone, or the reference "beneath" it."""
    if name in ("beneath", "aligned"):
        return blends.plain(reference if name == "beneath" else moving)
    if name == "edges":
        return blends.edges(reference, moving, pixel)
    return (blends.checkerboard if name == "checkerboard" else blends.overlay)(reference, moving)


def title_of(name: str, verdict: Verdict) -> str:
    """What a picture is called. Only a trusted one is "aligned"."""
    if name == "aligned" and not verdict.ok:
        return "Moving image, as attempted"
    return TITLES["reference" if name == "beneath" else name]


def rival_title(number: int, verdict: Verdict) -> str:
    """Beside a failed answer, a rival's strength is a share of next to nothing."""
    if verdict.status == "failed":
        return f"Other attempt {number}"
    share = max(round(100 * verdict.rivals[number - 1].strength), 0)
    return f"Rival {number}: " + ("stronger than this answer" if share > 100 else f"{share}% as strong")


def marks(centres: Points, ends: Points, agree: Array, reach: float) -> Lines:
    """A square for each tile that agrees and a cross for each other, with a line to where it matches best."""
    pulls = np.stack([centres, ends], axis=1)
    return {
        ORANGE: [*(centres[~agree, None] + reach * CROSS), *pulls[~agree]],
        BLUE: [*(centres[agree, None] + reach * SQUARE), *pulls[agree]],
    }


def _mesh(transform: Transform, shape: Shape, cells: int) -> list[Points]:
    """Where the lines of a grid over an image go. They have enough points to bend."""
    lines: list[Points] = []
    for axis in (0, 1):
        size = shape[::-1]
        along = np.linspace(-0.5, size[axis] - 0.5, LINE_POINTS)
        across = np.linspace(
            -0.5, size[1 - axis] - 0.5, max(round(cells * size[1 - axis] / max(size)), 1) + 1
        )
        points = np.dstack(np.meshgrid(along, across))
        lines += [
            line[np.isfinite(line).all(axis=1)] for line in transform(points[..., ::-1] if axis else points)
        ]
    return lines
