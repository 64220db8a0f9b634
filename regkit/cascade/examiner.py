"""Asking the evidence plugins about transforms, each once, and putting an answer to the verdict."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from regkit.base.errors import PluginError, RegkitError
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.geometry.limits import Limits
from regkit.geometry.transform import Transform
from regkit.verdict.decide import decide
from regkit.verdict.facts import Bend, SearchFacts
from regkit.verdict.findings import Evidence, Findings
from regkit.verdict.verdict import Verdict

RIVALS = 4
"""How many are kept from stage to stage, and listed."""

_UNSEEN = 0.25  # samples; a smaller move changes nothing that the tiles say


class Examiner:
    """The findings on one pair of images."""

    def __init__(self, runner: Runner, evidence: Sequence[Evidence]) -> None:
        self._runner, self._evidence = runner, evidence
        self._findings: dict[Transform, list[Findings]] = {}

    def glance(self, transform: Transform) -> list[Findings]:
        """What each kind of evidence says at once. That is enough to rank by."""
        if transform not in self._findings:
            pictures = self._runner.reference, self._runner.moving
            self._findings[transform] = [
                _ask(e, partial(e.gather, *pictures, transform)) for e in self._evidence
            ]
        return self._findings[transform]

    def lead(self, transform: Transform) -> Findings:
        """The most significant of those."""
        return max(self.glance(transform), key=lambda findings: findings.significance)

    def examine(self, transform: Transform) -> list[Findings]:
        """All that each kind of evidence says."""
        pairs = zip(self._evidence, self.glance(transform), strict=True)
        self._findings[transform] = [_ask(e, found.closer) if found.closer else found for e, found in pairs]
        return self._findings[transform]

    def nudge(self, before: Transform, after: Transform) -> float | None:
        """How many pixels an answer has moved, if that is too little to change the findings on it."""
        points = self._runner.moving.probes
        moved = float(np.linalg.norm(after(points) - before(points), axis=1).mean())
        return moved if moved < _UNSEEN * self.lead(before).spacing else None

    def verdict(
        self,
        best: Candidate,
        others: Sequence[Candidate],
        limits: Limits,
        tolerance: float,
        *,
        near: Transform | None = None,
        bend: Bend | None = None,
    ) -> Verdict:
        """Judge `best`, which was chosen within `limits`, against other candidates and the evidence's rivals.

        If it has barely moved from `near`, the findings on that serve.
        """
        runner, moved = self._runner, near and self.nudge(near, best.transform)
        answer = self.examine(best.transform if near is None or moved is None else near)
        space = runner.space_of(best, limits)
        proposed = [
            attrs.evolve(best, transform=rival)
            for findings in answer
            for rival in findings.rivals
            if not space.limited.any() or space.allows(rival)
        ]
        rivals = [*runner.distinct([best, *others], RIVALS)[1:], *proposed[:RIVALS]]
        apart = 2 * max(answer, key=lambda findings: findings.significance).spacing
        rivals = runner.distinct([best, *rivals], RIVALS + 2, apart)[1:]
        facts = SearchFacts(
            free=space.free_parameters,
            freedom=sum(parameter.free for parameter in space.parameters.values()),
            motions=partial(space.motions, best.transform),
            tolerance=tolerance,
            limited=bool(space.limited.any()),
            pressed=tuple(space.pressed(best.transform)),
            mirror=runner.mirror,
            moved=moved or 0.0,
            bend=bend,
        )
        return decide(answer, {rival.transform: self.glance(rival.transform) for rival in rivals}, facts)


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
