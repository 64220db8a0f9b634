"""Which model a stage runs with."""

from collections.abc import Sequence

from regkit.engine.candidate import Candidate
from regkit.engine.runner import Runner
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.geometry.transform import Planar
from regkit.protocols import Model
from regkit.verdict.judge import SIGNIFICANT
from regkit.verdict.panel import Panel

_HOPELESS = 6.0  # significance; if a looser model brings no more than chance does, a third will not help
_PLAINLY = 0.8  # share of the tiles that agree, past which looser models are tried only if the tiles ask


class ModelChooser:
    """Runs each stage with the model that it, the caller, or its candidates call for."""

    def __init__(
        self, stages: Sequence[Stage], runner: Runner, panel: Panel, family: tuple[Model, ...]
    ) -> None:
        """`family` holds the models that the result may have, simplest first."""
        self._runner, self._panel, self._family = runner, panel, family
        self._last = [stage for stage in stages if stage.when == "always"][-1]
        self._deciding = [stage for stage in stages if stage.models and stage.when == "always"][-1:]

    def run(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """The stage's candidates, best first."""
        runner, asked = self._runner, self._runner.request.model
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
        model, deciding = stage.models[0], stage in self._deciding or len(stage.models) > 1
        if asked is not None and (deciding or len(asked.parameters) < len(model.parameters)):
            model = asked
        return runner.run(stage, model, starts, own=deciding or self._owns(model))

    def _owns(self, model: Model) -> bool:
        """Whether a stage with this model may give the result. A stiffer search leaves the start as it is."""
        return model in self._family

    def _model_of_start(self) -> Model:
        """The simplest of the result's models that can express the start."""
        start = Planar(self._runner.start)
        return next(
            (m for m in self._family if self._runner.space(m, Limits()).allows(start)), self._family[-1]
        )

    def _choose(self, stage: Stage, starts: list[Candidate]) -> list[Candidate]:
        """Fit the stage's models in turn, and keep the simplest that the images support."""
        runner, panel, models = self._runner, self._panel, stage.models
        limits, waiting = stage.limits & runner.request.limits, starts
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
                survey = panel.survey(found[0].transform)
                if index and survey.significance < _HOPELESS:
                    break
                fitted = survey.significance >= SIGNIFICANT and survey.matches.agree.mean() >= _PLAINLY
                if fitted and panel.simplest(found[0].transform, models[index:], limits) is model:
                    break
        leaders = [found[0] for found in fits.values() if found]
        if not leaders:
            return []
        winner = max(leaders, key=panel.standing)
        supported = panel.survey(winner.transform).significance >= SIGNIFICANT
        model = panel.simplest(winner.transform, models, limits) if supported else leaders[0].model
        if model is winner.model:
            return fits[model]
        refitted = runner.run(stage, model, [winner])
        return runner.distinct(sorted([*refitted, *fits.get(model, [])], key=lambda c: -c.score), stage.keep)
