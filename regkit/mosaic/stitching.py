"""Which pairs to try, and in what order. Further ones are tried only where tiles are still apart."""

import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.notices import notice
from regkit.geometry import loops
from regkit.geometry.families import Family
from regkit.geometry.pose_graph import Link
from regkit.mosaic import keypoints
from regkit.mosaic.keypoints import Proposal
from regkit.mosaic.layout import Layout
from regkit.mosaic.matching import TRUSTS, Match, Matcher, Trial
from regkit.mosaic.models import are_shifts, held_to, nearest_in, stiffest_turning
from regkit.mosaic.overlaps import near_pairs, side_by_side
from regkit.mosaic.sharing import Crew
from regkit.mosaic.stage import Stage
from regkit.mosaic.survey import Survey
from regkit.spec import parts

Pair = tuple[int, int]

_REACH = 16.0, 0.03  # pixels, and share of a tile's side: the greater is how far a stage is expected to err
_FURTHER = 3.0  # times that, for a second try
_SAMPLE = 48  # pairs that show how the stage's steps map to pixels, before the others are tried
_FEW = 1 / 3  # of those along an axis: if fewer match, the stage may be far off
_SOUGHT = 6  # pairs along that axis that are then sought anywhere
_NOTABLE = 0.1  # change in the stage's scale that the user should hear of
_CORNER = 12.0  # pixels across an overlap that is worth a try, besides those side by side
_NEAR = 3.0  # times the keypoints' precision, that a proposed pair may be off
_ROUNDS = 8  # of proposals
_TRIES = 3  # proposals for each tile that may fail
_BLIND = 0.9  # confidence that a pair needs alone, if nothing said where it would be
_PROBES = 5  # pairs that choose the model


class Stitcher:
    """Matches pairs of tiles, and keeps the best match of each.

    Attributes:
        family: The tiles' model.
        matches: By pair, those that failed too.
    """

    def __init__(self, crew: Crew, survey: Survey, matcher: Matcher, family: Family) -> None:
        self._crew, self._survey, self._matcher, self._sizes = crew, survey, matcher, survey.sizes
        self._stage: Stage | None = None
        self._near = _NEAR * keypoints.PRECISION / keypoints.zoom_for(survey.side)
        self.matches: dict[Pair, Match] = {}
        self._use(family)

    def _use(self, family: Family) -> None:
        options = attrs.evolve(self._matcher.options, model=parts.build("model", family.name))
        self.family, self._matcher = family, attrs.evolve(self._matcher, options=options)

    def solved(self) -> Layout:
        tolerance = self._matcher.tolerance
        return Layout.of(list(self.matches.values()), self._sizes, self.family, self._stage, tolerance)

    def from_positions(self, positions: Array, max_shift: float | None) -> Layout:
        """Match the tiles that the stage puts side by side, and then any that may join those still apart."""
        reach = max_shift or max(_REACH[0], _REACH[1] * self._survey.side)
        stage = self._stage = self._calibrated(Stage(positions, self._sizes), reach, bound=bool(max_shift))
        self._try(self._untried(self._beside(stage.matrices, reach)), stage.matrices, reach)
        layout = self.solved()
        if not layout.islands[~self._survey.blank].any():
            return layout
        apart = self._apart(layout, self._beside(layout.matrices, reach))
        if not max_shift and self._try(apart, layout.matrices, _FURTHER * reach, alone=_BLIND):
            layout = self.solved()
        pairs, shared = near_pairs(layout.matrices, self._sizes)
        at_corners = self._untried(self._apart(layout, pairs[shared.min(1) >= _CORNER]))
        if self._try(at_corners, layout.matrices, reach, alone=math.inf):  # a corner shows no turn
            layout = self.solved()
        apart = self._apart(layout, pairs[shared.min(1) > -reach])
        if self.family.name == "translation" or not apart.size:
            return layout
        # They may be turned too far for a search over shifts.
        wanted = set(map(tuple, apart.tolist()))
        return self._grown([each for each in self._proposals(np.unique(apart)) if each.tiles in wanted])

    def from_keypoints(self, *, choose: bool) -> Layout:
        """Find the neighbours. With `choose`, the model is the stiffest that the pairs bear out."""
        proposals = self._proposals(np.arange(len(self._sizes)))
        if choose:  # Any one tile may be turned, so that is settled once all are placed.
            self._use(Family("affine"))
            self._use(stiffest_turning(_sure(self._run(self._trials(proposals[:_PROBES])))))
        layout = self._grown(proposals)
        if not (choose and self.family.name == "rigid" and are_shifts(layout.firm_links)):
            return layout
        self._use(Family("translation"))
        for pair, match in self.matches.items():
            self.matches[pair] = attrs.evolve(match, link=match.link and held_to(self.family, match.link))
        return self.solved()

    def _calibrated(self, stage: Stage, reach: float, *, bound: bool) -> Stage:
        """The stage as some pairs show it. If few match, its overlap, unit or direction may be wrong."""
        pairs = self._beside(stage.matrices, reach)
        pairs = pairs[np.unique(np.linspace(0, len(pairs) - 1, min(_SAMPLE, len(pairs))).astype(int))]
        self._try(pairs, stage.matrices, reach)
        sure = np.array([self.matches[a, b].trust == "sure" for a, b in pairs.tolist()], bool)
        axes = np.abs(np.diff(stage.positions[pairs], axis=1)[:, 0]).argmax(1)
        weak = [axes == axis for axis in (0, 1) if sure[axes == axis].sum() < _FEW * np.sum(axes == axis)]
        if bound or not weak:
            return stage.fitted(_sure(self.matches.values()))
        sought = np.concatenate([pairs[along & ~sure][:: max(along.sum() // _SOUGHT, 1)] for along in weak])
        found = self._run(self._between(sought, stage.matrices, 2 * self._sizes.max()))
        if not (links := _sure(match for match in found if match.confidence >= _BLIND)):
            return stage.fitted(_sure(self.matches.values()))
        held = pairs[~np.any(weak, axis=0)].tolist()
        other = stage.fitted(links + _sure(self.matches[a, b] for a, b in held))
        again = self._run(self._between(pairs, other.matrices, reach))
        if len(_sure(again)) <= max(sure.sum(), _FEW * len(pairs)):
            return stage.fitted(_sure(self.matches.values()))
        self.matches = {match.tiles: match for match in again}
        other = other.fitted(_sure(again))
        if np.abs(other.scale - np.eye(2)).max() > _NOTABLE:
            (a, b), (c, d) = other.scale.tolist()
            notice(
                "the positions do not fit the tiles as they are, so a step of 1 in x was taken for "
                f"({a:z.2f}, {c:z.2f}) px, and one in y for ({b:z.2f}, {d:z.2f}); check their unit, their "
                "direction and the overlap"
            )
        return other

    def _proposals(self, tiles: Array) -> list[Proposal]:
        chosen, zoom = tiles[~self._survey.blank[tiles]].tolist(), keypoints.zoom_for(self._survey.side)
        jobs = [keypoints.Detection((tile,), self._survey.viewer, zoom) for tile in chosen]
        return keypoints.propose(chosen, self._crew.run("keypoints", jobs), zoom)

    def _grown(self, proposals: Sequence[Proposal]) -> Layout:
        """Join groups of tiles by the best proposals, and then try the pairs that this puts side by side."""
        layout, spare = self.solved(), _TRIES * len(self._sizes)
        for _ in range(_ROUNDS):
            ends = layout.islands[np.array([each.tiles for each in proposals], int).reshape(-1, 2)]
            chosen = {branch.edge for branch in loops.forest(len(self._sizes), ends, np.arange(len(ends)))}
            if not chosen or spare <= 0:
                break
            gained = self._keep(self._run(self._trials([proposals[at] for at in sorted(chosen)])), _BLIND)
            proposals = [each for at, each in enumerate(proposals) if at not in chosen]
            spare -= len(chosen) - gained
            while gained:
                layout = self.solved()
                pairs = self._beside(layout.matrices, 0)
                pairs = self._untried(pairs[np.equal(*layout.groups[pairs].T)])
                gained = self._try(pairs, layout.matrices, self._near)
        return layout

    def _trials(self, proposals: Sequence[Proposal]) -> list[Trial]:
        return [
            Trial(tiles, nearest_in(self.family, matrix, points), self._near, self._matcher)
            for tiles, matrix, points in proposals
        ]

    def _beside(self, matrices: Array, reach: float) -> Array:
        pairs, shared = near_pairs(matrices, self._sizes)
        return np.asarray(
            pairs[side_by_side(pairs, shared, self._sizes, reach) & ~self._survey.blank[pairs].any(1)]
        )

    def _apart(self, layout: Layout, pairs: Array) -> Array:
        return np.asarray(pairs[np.not_equal(*layout.islands[pairs].T) & ~self._survey.blank[pairs].any(1)])

    def _untried(self, pairs: Array) -> Array:
        return np.asarray(pairs[np.array([(a, b) not in self.matches for a, b in pairs.tolist()], bool)])

    def _between(self, pairs: Array, matrices: Array, reach: float) -> list[Trial]:
        expected: Iterable[Matrix] = np.linalg.inv(matrices[pairs[:, 0]]) @ matrices[pairs[:, 1]]
        return [
            Trial((a, b), m, reach, self._matcher) for (a, b), m in zip(pairs.tolist(), expected, strict=True)
        ]

    def _try(self, pairs: Array, matrices: Array, reach: float, alone: float = 0.0) -> int:
        return self._keep(self._run(self._between(pairs, matrices, reach)), alone)

    def _run(self, trials: Sequence[Trial]) -> list[Match]:
        return self._crew.run("pairs", trials)

    def _keep(self, found: Iterable[Match], alone: float) -> int:
        """Keep what is better than before, and count the new links.

        A wider search has more tries at chance, so it needs the confidence `alone` to be sure.
        """
        gained = 0
        for match in found:
            before = self.matches.get(match.tiles)
            if alone and match.trust == "likely":
                match = Match(match.tiles)
            elif match.link and match.confidence < alone:
                match = attrs.evolve(match, trust="likely")
            if before is None or TRUSTS.index(match.trust) > TRUSTS.index(before.trust):
                self.matches[match.tiles] = match
                gained += bool(match.link)
        return gained


def _sure(matches: Iterable[Match]) -> list[Link]:
    return [match.link for match in matches if match.link and match.trust == "sure"]
