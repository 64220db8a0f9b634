"""Effort that follows difficulty: further attempts are made only while the answer is in doubt."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from regkit.cascade.bending import Bender
from regkit.cascade.models import ModelChooser
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.protocols import Model
from regkit.verdict.panel import Panel
from regkit.verdict.verdict import Verdict

_SURE = 0.88  # confidence that ends the search; a partial match can reach nearly this much
_MOST_TILES = 0.42  # share of the tiles that agree; with fewer, a better answer may well lie nearby
_MANY_TILES = 12  # with fewer, it may be one spot that matches the wrong one of several


class Attempts:
    """The stages of one registration, run until the answer is sure or there are no more."""

    def __init__(
        self, stages: Sequence[Stage], runner: Runner, family: tuple[Model, ...], bender: Bender | None
    ) -> None:
        self._stages, self._bender, self._panel = stages, bender, Panel(runner)
        self._models = ModelChooser(stages, runner, self._panel, family)
        self._last = [stage for stage in stages if stage.when == "always"][-1]
        self._limits = runner.request.limits & self._last.limits
        self._passed_over: list[Candidate] = []

    def verdict(self, candidates: Sequence[Candidate]) -> Verdict:
        return self._panel.verdict(candidates[0], [*candidates[1:], *self._passed_over], self._limits)

    def search(self) -> list[Candidate]:
        """Run the stages, and return the last candidates, best first."""
        candidates: list[Candidate] = []
        judged = False  # once the evidence has chosen an answer, later stages may not spoil it
        for in_doubt, group in itertools.groupby(self._stages, lambda stage: stage.when != "always"):
            if in_doubt:
                candidates = self._widen(list(group), self._panel.ranked(candidates))
                judged = True
                continue
            for stage in group:
                self._passed_over = candidates[1:] if stage is self._last else []
                before, candidates = candidates, self._models.run(stage, candidates) or candidates
                if judged and before and self._panel.harmed(before[0], candidates[0]):
                    candidates = [attrs.evolve(before[0], model=candidates[0].model), *candidates[1:]]
                if not candidates and any(
                    later.when in ("doubt", "failure") for later in self._stages[self._stages.index(stage) :]
                ):
                    break  # there is nothing to refine, and a fresh attempt is to come
        return candidates

    def _widen(self, stages: Sequence[Stage], candidates: list[Candidate]) -> list[Candidate]:
        """Make fresh attempts until the answer is sure."""
        panel, named = self._panel, {stage.name: stage for stage in self._stages}
        for stage in stages:
            verdict = (
                self.verdict(candidates) if candidates and not panel.is_hopeless(candidates[0]) else None
            )
            if verdict and _is_sure(verdict):
                break
            if verdict and verdict.ok and stage.when == "failure":
                continue
            reworks = stage.when == "rework"
            if self._bender and candidates and not reworks and self._bender.explains(candidates[0]):
                break
            if reworks and not candidates:
                continue
            fresh = self._models.run(stage, candidates[:2] if reworks else [])
            for name in stage.then:
                fresh = fresh and self._models.run(named[name], fresh)
            candidates = panel.ranked([*candidates, *fresh])
        return candidates


def _is_sure(verdict: Verdict) -> bool:
    agree = verdict.tiles.agree
    broad = np.count_nonzero(agree) >= max(_MOST_TILES * len(agree), _MANY_TILES)
    return bool(verdict.ok and broad and verdict.confidence >= _SURE)
