"""Which model a stage runs with."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regkit.base.arrays import Array, Points
from regkit.cascade.examiner import Examiner
from regkit.cascade.plan import Plan
from regkit.cascade.ranking import CandidateRanker
from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.geometry.transform import Transform, linear
from regkit.protocols import Model
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.facts import THRESHOLDS

_HOPELESS = 6.0  # significance; if a looser model brings no more than chance does, a third will not help
_PLAINLY = 0.8  # share of the tiles that agree, past which looser models are tried only if the tiles ask
_VISIBLE = 0.08  # samples; resampling alone can move tiles nearly this far, so less supports no looser model
_GROSS = 4.0  # samples; a model that must be moved this far does not fit at all
_INNER, _FEWEST_INNER = 0.62, 16  # the share of the tiles that are inside the rim, and their least number
# Standard errors by which a looser model must predict the tiles better. Neighbours share their errors, and
# the answer was fitted to the same edges, so these are high.
_CLEAR, _LIKELY = 3.0, 2.5  # the second is for a gross change
_PLAIN, _CONFIRMED = 6.0, 1.2  # under the first, the inner tiles must show the second on their own


class ModelChooser:
    """Runs each stage with the model that it, the caller, or its candidates call for."""

    def __init__(self, plan: Plan, runner: Runner, examiner: Examiner, ranker: CandidateRanker) -> None:
        self._runner, self._examiner, self._ranker = runner, examiner, ranker
        self._asked, self._family, self._last, self._deciding = (
            plan.asked,
            plan.family,
            plan.last,
            plan.deciding,
        )

    def run(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """The stage's candidates, best first."""
        runner, asked = self._runner, self._asked
        if not stage.models:
            if stage is self._last and starts:
                return runner.run(stage, asked or starts[0].model, starts)
            models = list(dict.fromkeys(start.model for start in starts)) or [self._model_of_start()]
            found = [
                candidate
                for model in models
                for candidate in runner.run(
                    stage, model, [s for s in starts if s.model == model], own=self._owns(model)
                )
            ]
            return runner.distinct(sorted(found, key=lambda c: -c.score), stage.keep)
        if asked is None and len(stage.models) > 1:
            return self._choose(stage, starts)
        model, deciding = stage.models[0], stage is self._deciding or len(stage.models) > 1
        if asked is not None and (deciding or len(asked.parameters) < len(model.parameters)):
            model = asked
        return runner.run(stage, model, starts, own=deciding or self._owns(model))

    def _owns(self, model: Model) -> bool:
        """Whether a stage with this model may give the result. A stiffer search leaves the start as it is."""
        return model in self._family

    def _model_of_start(self) -> Model:
        """The simplest of the result's models that can express the start."""
        start = linear(self._runner.start)
        return next(
            (m for m in self._family if self._runner.space(m, Limits()).allows(start)), self._family[-1]
        )

    def _choose(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """Fit the stage's models in turn, and keep the simplest that the images support."""
        runner, examiner, models = self._runner, self._examiner, stage.models
        limits, waiting = stage.limits & runner.limits, starts
        fits: dict[Model, list[Candidate]] = {}
        found: list[Candidate] = []
        for index, model in enumerate(models):
            fitting = [
                s for s in waiting if model is models[-1] or len(s.model.parameters) <= len(model.parameters)
            ]
            waiting = [start for start in waiting if start not in fitting]
            if starts and not fitting and not found:
                continue
            fits[model] = found = runner.run(stage, model, [*found[:2], *fitting])
            if found and not waiting and model is not models[-1]:
                best = found[0].transform
                lead = examiner.lead(best)
                # A single line matches wholly, and is never significant.
                if lead.significance < _HOPELESS and (index or lead.correlation > THRESHOLDS.wholly):
                    break
                tiles = self._tiles(best)
                if (
                    tiles
                    and tiles.agree.mean() >= _PLAINLY
                    and self._simplest(best, tiles, models[index:], limits) is model
                ):
                    break
        leaders = [found[0] for found in fits.values() if found]
        if not leaders:
            return []
        winner = max(leaders, key=self._ranker.standing)
        tiles = self._tiles(winner.transform)
        model = self._simplest(winner.transform, tiles, models, limits) if tiles else leaders[0].model
        if model is winner.model:
            return fits[model]
        refitted = runner.run(stage, model, [winner])
        return runner.distinct(sorted([*refitted, *fits.get(model, [])], key=lambda c: -c.score), stage.keep)

    def _tiles(self, transform: Transform) -> BlockMatches | None:
        """The tiles about a transform, if its match is significant."""
        significant = self._examiner.lead(transform).significance >= THRESHOLDS.significant
        return self._examiner.tiles(transform) if significant else None

    def _simplest(
        self, transform: Transform, tiles: BlockMatches, models: Sequence[Model], limits: Limits
    ) -> Model:
        """The first of the models that predicts the tiles around `transform` as well as any later one."""
        if len(tiles.centres) < 8:
            return models[0]
        fits = [self._fit(transform, limits, tiles, model) for model in models]

        def beats(looser: int, stiffer: int) -> bool:
            (richer, fitted), (losses, places) = fits[looser], fits[stiffer]
            change = np.linalg.norm(fitted - places, axis=1).mean() / tiles.spacing
            clearer = partial(residuals.predicts_better, tiles, richer, losses)
            if change <= _VISIBLE or not clearer(_LIKELY if change > _GROSS else _CLEAR):
                return False
            if change > _GROSS or clearer(_PLAIN):
                return True
            # A field stop or a frame lies on itself in both images, and a loose model bends to suit it.
            inner = _inner(tiles)
            richer, losses = (self._fit(transform, limits, inner, models[at])[0] for at in (looser, stiffer))
            return residuals.predicts_better(inner, richer, losses, _CONFIRMED)

        order = range(len(models))
        return next(models[at] for at in order if not any(beats(later, at) for later in order[at + 1 :]))

    def _fit(
        self, transform: Transform, limits: Limits, tiles: BlockMatches, model: Model
    ) -> tuple[Array, Points]:
        """How badly a model predicts each tile that it is not fitted to, and where it leaves each."""
        # Each tile names a point of the moving image, and the place in the reference where it belongs.
        points = transform.inverse(tiles.centres + tiles.offsets)
        space = self._runner.space_of(Candidate(transform, 0.0, model), limits)
        nearest = space.transform(space.nearest(transform.matrix, points))
        offsets = nearest(points) - tiles.centres
        fit = residuals.fit(tiles, space.motions(nearest, tiles.centres), offsets)
        return fit.losses, offsets - fit.moves


def _inner(tiles: BlockMatches) -> BlockMatches:
    """The tiles that are not along the overlap's rim."""
    kept = tiles.outwards[: max(round(_INNER * len(tiles.centres)), _FEWEST_INNER)]
    centres, offsets, heights, precisions, agree = (each[kept] for each in tiles[:5])
    return BlockMatches(centres, offsets, heights, precisions, agree, tiles.side, tiles.spacing)
