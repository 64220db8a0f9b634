"""What can be said of each tile and each seam, once the mosaic is solved."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.wording import option
from regkit.geometry.transform import Planar
from regkit.mosaic.layout import Layout
from regkit.mosaic.matching import Match
from regkit.mosaic.overlaps import near_pairs, side_by_side

TileStatus: TypeAlias = Literal["aligned", "island", "ambiguous", "failed"]
SeamStatus: TypeAlias = Literal["aligned", "ambiguous", "contradicted", "failed"]


@attrs.frozen(eq=False, kw_only=True)
class Tile:
    """Where one tile lies, and whether that can be trusted.

    Attributes:
        transform: From its (x, y) to the mosaic's.
        status: "aligned" if matches tie it to the largest island; "island" if they tie it only to another;
            "ambiguous" if they are weak or disagree; and "failed" if it has none.
        reason: One sentence: why, and what to try.
        error: An estimate of its error within its island, in pixels. It is infinite for a tile on its own.
        island: The group of tiles that it is tied to, by size from 0. None for a tile on its own.
        file: The file that it was read from, if any.
        page: Which of that file's images it is, if there are several.
    """

    transform: Planar = attrs.field(repr=False)
    status: TileStatus
    reason: str = attrs.field(repr=False)
    error: float
    island: int | None
    file: Path | None = None
    page: int | None = None

    @property
    def ok(self) -> bool:
        """True only if its place in the mosaic can be trusted."""
        return self.status == "aligned"

    def __bool__(self) -> bool:
        return self.ok

    @property
    def position(self) -> tuple[float, float]:
        """The (x, y) of its first pixel in the mosaic."""
        x, y = self.transform.matrix[:2, 2].tolist()
        return x, y


@attrs.frozen
class Seam:
    """Where two tiles overlap.

    Attributes:
        tiles: Their numbers.
        status: "aligned"; "ambiguous" if the match is weak or disputed; "contradicted" if the other seams
            show it to be wrong, so that it was not used; or "failed" if there is none.
        error: In pixels: the match's own, and how far the mosaic is from it. Infinite if there is none.
    """

    tiles: tuple[int, int]
    status: SeamStatus
    error: float = math.inf


def seams_of(layout: Layout, matches: Mapping[tuple[int, int], Match], sizes: Array) -> list[Seam]:
    """Those that matched, and those of tiles that lie side by side and did not."""
    pairs, shared = near_pairs(layout.matrices, sizes)
    seams = {(a, b): Seam((a, b), "failed") for a, b in pairs[side_by_side(pairs, shared, sizes, 0)].tolist()}
    seams |= {
        pair: Seam(pair, "ambiguous") for pair in seams if pair in matches and matches[pair].is_ambiguous
    }
    for at, (match, link) in enumerate(zip(layout.matches, layout.links, strict=True)):
        error = math.sqrt(layout.poses.misses[at] ** 2 + link.covariance.trace())
        kept: SeamStatus = "ambiguous" if layout.poses.kept[at] else "contradicted"
        seams[match.tiles] = Seam(match.tiles, "aligned" if layout.firm[at] else kept, error)
    return [seams[pair] for pair in sorted(seams)]


def judged(
    layout: Layout, seams: Sequence[Seam], errors: Array, blank: Array, tolerance: float, *, staged: bool
) -> list[tuple[TileStatus, str]]:
    """Each tile's status and reason. `staged` says that there were positions to fall back on."""
    counts, theirs = np.bincount(layout.islands), [list[str]() for _ in errors]
    for seam in seams:
        for tile in seam.tiles:
            theirs[tile].append(seam.status)
    fallback = "placed by a fit of the stage's positions" if staged else "set aside"

    bound = f"; for a pattern, give a {option('max_shift')} under half its period" * staged
    looser = f"if the tiles are turned or scaled, try a looser {option('model')}"

    def verdict(tile: int) -> tuple[TileStatus, str]:
        size, own = counts[layout.islands[tile]], theirs[tile]
        how = "placed by a match that nothing confirms" if layout.groups[tile] == 0 and own else fallback
        if size > 1 and layout.islands[tile]:
            return (
                "island",
                f"It is one of {size:,} tiles that no sure match joins to the rest, and that are {how}.",
            )
        if size > 1 and errors[tile] > tolerance:
            past = f"past the {option('tolerance')} of {tolerance:.2g} px"
            return "ambiguous", f"Its seams fix it only to about {errors[tile]:.2g} px, {past}; {looser}."
        if size > 1:
            return "aligned", f"It matches {own.count('aligned')} of its {len(own)} neighbours."
        if "contradicted" in own:
            return "ambiguous", "Its neighbours disagree on where it is, so one of its matches is wrong."
        if "ambiguous" in own:
            return "ambiguous", f"It matches its neighbours only weakly, or as well in other places{bound}."
        if blank[tile]:
            return "failed", f"It holds only noise, so it is {fallback}."
        remedy = f"the positions, or try {option('model', 'rigid')}" if staged else "that it overlaps another"
        return "failed", f"It matches no neighbour, so it is {fallback}; if it has detail, check {remedy}."

    return list(map(verdict, range(len(errors))))
