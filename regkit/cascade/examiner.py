"""Asking the evidence plugins about transforms, each once, and putting an answer to the verdict."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from regkit.base.errors import PluginError, RegkitError
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.geometry.bspline import unbent
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform, linear
from regkit.protocols import parameters_of
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.decide import decide, tiles_of
from regkit.verdict.facts import FOR_VOLUMES, THRESHOLDS, Bend, SearchFacts
from regkit.verdict.findings import Evidence, Findings
from regkit.verdict.objections import is_patchy
from regkit.verdict.verdict import Verdict

RIVALS = 4
"""How many are kept from stage to stage, and listed."""

_UNASKED = Findings()

_PROMISING = 0.6  # of the answer's correlation: a rival that the evidence puts forward with less is dropped
_SETTLED = 2  # of the promising rivals are refined
_UNBEATABLE = 0.91  # correlation that no mirror image can clearly pass
_DISTINCT = 64  # poses across the image that chance tries independently
_EARLIER = 30  # and along each parameter, that a caller's start is taken to have been chosen from
_SLIGHT = 0.04  # of the image's size: a smaller bend adds nothing to that count


class Examiner:
    """The findings on one pair of images."""

    def __init__(
        self,
        runner: Runner,
        evidence: Sequence[Evidence],
        refine: Callable[[Candidate, list[Transform]], list[Candidate]] = lambda *_: [],
    ) -> None:
        """`refine` takes an answer's mirror images further than tiles could: their axes are only rough."""
        self._refine = refine
        self._runner, self._evidence = runner, evidence
        self._settlings: dict[Transform, Transform] = {}
        self._mirrors: dict[Transform, list[Candidate]] = {}
        self._findings: dict[Transform, list[Findings]] = {}
        self._sparing = True

    def glance(self, transform: Transform) -> list[Findings]:
        """What each kind of evidence says at once. That is enough to rank by."""
        found = self._findings.setdefault(transform, [_UNASKED] * len(self._evidence))
        for at, evidence in enumerate(self._evidence):
            if found[at] is not _UNASKED:
                continue
            fallback = getattr(evidence, "fallback", False)
            if not (fallback and self._sparing and any(map(_is_certain, found[:at]))):
                pictures = self._runner.reference, self._runner.moving
                found[at] = _ask(evidence, partial(evidence.gather, *pictures, transform))
                if fallback and _is_certain(found[at]):
                    self._sparing = False  # this answer's rivals must meet it on the same evidence
        return found

    def lead(self, transform: Transform) -> Findings:
        """The most significant of those."""
        return max(self.glance(transform), key=lambda findings: findings.significance)

    def examine(self, transform: Transform) -> list[Findings]:
        """All that each kind of evidence says."""
        pairs = zip(self._evidence, self.glance(transform), strict=True)
        self._findings[transform] = [_ask(e, found.closer) if found.closer else found for e, found in pairs]
        return self._findings[transform]

    def poses(self, candidate: Candidate) -> float:
        """How many distinct poses of its model lie as near to the start as a candidate does."""
        runner, free = self._runner, sum(each.free for each in parameters_of(candidate.model).values())
        points, ndim = runner.moving.probes, runner.moving.ndim
        transform = unbent(candidate.transform, runner.conform * _SLIGHT * runner.reference.size)
        gaps = (transform(points) - project(runner.start, points)) * (_DISTINCT / runner.reference.size)
        shift = gaps.mean(0)
        rest = np.linalg.norm(gaps - shift, axis=1).mean()
        count = (2 * np.linalg.norm(shift) + 1) ** ndim * (2 * rest + 1) ** max(free - ndim, 0)
        # A caller's start may itself be the best of an earlier search.
        return float(max(count, _EARLIER**free if runner.conform else 1))

    def tiles(self, transform: Transform) -> BlockMatches | None:
        """The tiles of the most significant evidence, at no cost to any other."""
        found, lead = self.glance(transform), self.lead(transform)
        if lead.closer:
            at = found.index(lead)
            found[at] = _ask(self._evidence[at], lead.closer)
        return tiles_of(found)

    def verdict(
        self,
        best: Candidate,
        others: Sequence[Candidate],
        limits: Limits,
        tolerance: float,
        bend: Bend | None = None,
    ) -> Verdict:
        """Judge `best`, chosen within `limits`, against other candidates and the evidence's rivals."""
        if self._sparing and (tiles := self.tiles(best.transform)) and is_patchy(tiles, THRESHOLDS):
            # The rest may be an empty sky, whose noise passes for edges. The fallbacks can tell.
            self._sparing = False
        runner, answer = self._runner, self.examine(best.transform)
        space, lead = runner.space_of(best, limits), self.lead(best.transform)
        proposed = [rival for findings in answer if not findings.redrawn for rival in findings.rivals]
        mirrors = [rival for rival in proposed if runner.mirrors(rival, best.transform)]
        promising = self.promising(
            [r for r in proposed if r not in mirrors and space.allows(r)], best.transform
        )
        found = [attrs.evolve(best, transform=self._settled(rival)) for rival in promising[:_SETTLED]]
        found += [attrs.evolve(best, transform=rival) for rival in promising[_SETTLED:]]
        found = [*self._mirrored(best, mirrors), *found]
        rivals = [*runner.distinct([best, *others], RIVALS)[1:], *found[:RIVALS]]
        rivals.sort(key=lambda rival: -self.lead(rival.transform).correlation)
        rivals = runner.distinct([best, *rivals], RIVALS + 2, 2 * max(lead.spacing, lead.error[0]))[1:]
        facts = SearchFacts(
            transform=best.transform,
            centre=runner.moving.centre,
            poses=self.poses(best),
            free=space.free_parameters,
            freedom=sum(parameter.free for parameter in space.parameters.values()),
            motions=partial(space.motions, best.transform),
            tolerance=tolerance,
            ruler=runner.reference.ruler,
            limited=bool(space.limited.any()),
            pressed=tuple(space.pressed(best.transform)),
            mirror=runner.mirror,
            bend=bend,
        )
        return decide(
            answer,
            {rival.transform: self.glance(rival.transform) for rival in rivals},
            facts,
            THRESHOLDS if runner.moving.ndim == 2 else FOR_VOLUMES,
        )

    def promising(self, rivals: list[Transform], answer: Transform) -> list[Transform]:
        """Those that match nearly as well as an answer, best first.

        Last come any that its own evidence denies: a checkerboard's edges match a square away, inverted.
        """
        kind = self.glance(answer).index(lead := self.lead(answer))
        kept = [rival for rival in rivals if self.lead(rival).correlation > _PROMISING * lead.correlation]
        return sorted(kept, key=lambda r: (self.glance(r)[kind].correlation < 0, -self.lead(r).correlation))

    def _mirrored(self, best: Candidate, mirrors: list[Transform]) -> list[Candidate]:
        """The best that these mirror images of an answer lead to."""
        runner, lead = self._runner, self.lead(best.transform)
        if runner.moving.ndim == 2:
            likely = [each for each in mirrors if self.lead(each).significance > lead.significance]
            mirrors = likely or self.promising(mirrors, best.transform)
        elif lead.correlation > _UNBEATABLE and not runner.mirror:
            return []
        elif lead.significance < THRESHOLDS.certain:  # the answer may be lost, so the headers' are tried too
            flips = (linear(runner.flipped(runner.start, 1 + axis)) for axis in range(3))
            mirrors = [*mirrors, *(flip for flip in flips if runner.mirrors(flip, best.transform))]
        if mirrors and best.transform not in self._mirrors:
            self._mirrors[best.transform] = self._refine(best, mirrors)
        # Those of earlier answers count too: a later, weaker answer may not show the axis.
        found = [
            c for each in self._mirrors.values() for c in each if runner.mirrors(c.transform, best.transform)
        ]
        return sorted(found, key=lambda each: -self.lead(each.transform).significance)[:1]

    def _settled(self, rival: Transform) -> Transform:
        """A rival moved to where its own tiles would have it, so that it meets the answer on equal terms."""
        if rival not in self._settlings:
            self._settlings[rival] = rival
            if tiles := self.tiles(rival):
                moves = residuals.correction(tiles).moves
                moved = linear(fit_landmarks(tiles.centres + moves, tiles.centres)) @ rival
                self._settlings[rival] = max(rival, moved, key=lambda each: self.lead(each).correlation)
        return self._settlings[rival]


def _is_certain(findings: Findings) -> bool:
    return findings.significance >= THRESHOLDS.certain


def _ask(evidence: Evidence, question: Callable[[], Findings | None]) -> Findings:
    name = f"the evidence {type(evidence).__name__}"
    try:
        findings = question() or Findings()
    except RegkitError:
        raise
    except Exception as error:
        raise PluginError(f"{name} raised {type(error).__name__}: {error}") from error
    if not isinstance(findings, Findings):
        raise PluginError(f"{name} returned a {type(findings).__name__}, not Findings or None")
    return findings
