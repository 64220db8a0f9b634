"""What a registration will run: its linear stages, its curved ones, and the models that may result."""

import itertools
from collections.abc import Sequence

import attrs

from regkit.base.errors import SpecError
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.geometry.parameters import by_name
from regkit.protocols import Model, is_curved, is_open, parameters_of

_AFRESH = "doubt", "failure"


@attrs.frozen
class Plan:
    """A cascade, split by what its stages do.

    Attributes:
        linear: The stages that find the linear answer.
        curved: Those that then bend it, each with its one model.
        family: The models that the linear answer may have, simplest first.
        asked: The caller's model, if the linear stages are to give it.
        started: Whether the first search is held back, as there is a start.
    """

    linear: Sequence[Stage]
    curved: Sequence[Stage]
    family: tuple[Model, ...]
    asked: Model | None
    started: bool = False

    @classmethod
    def of(cls, stages: Sequence[Stage], asked: Model | None) -> "Plan":
        """A first stage with a curved model runs twice: flat, and then bent."""
        model = asked or next((stage.models[0] for stage in stages if stage.has_curved_model), None)
        if model is None or not is_curved(model):
            linear = [stage for stage in stages if stage.when != "curved"]
            return cls(linear, [], (asked,) if asked else _naming(linear)[-1].models, asked)
        linear, curved, bent = [], [], False
        slight = is_open(model) and any(stage.stiffness for stage in stages)
        stages = [stage for stage in stages if stage.when != "curved" or bool(stage.stiffness) == slight]
        for index, stage in enumerate(stages):
            if stage.has_curved_model:
                model, bent = asked or stage.models[0], True
            if bends := bent or stage.when == "curved":
                curved.append(attrs.evolve(stage, when="curved", models=(model,)))
                if admit := getattr(stage.optimizer, "admit", None):
                    admit(model)
            if not index or not bends:
                linear.append(stage)
        return cls(linear, curved, _naming(linear)[-1].models, None)

    @property
    def last(self) -> Stage:
        """The last linear stage that always runs."""
        return [stage for stage in self.linear if stage.when == "always"][-1]

    @property
    def deciding(self) -> Stage | None:
        """The last of those to name its models, if one does."""
        return next(reversed(_naming(self.linear)), None)

    @property
    def may_slant(self) -> bool:
        """Whether the result's model can be looser than a similarity."""
        return len(self.family[-1].parameters) > 4

    def named(self, name: str) -> Stage:
        return next(stage for stage in self.linear if stage.name == name)

    def calls_for(self, stage: Stage) -> bool:
        """Whether the result's model can be as loose as a stage `needs`."""
        return not stage.needs or len(stage.needs.parameters) <= len(self.family[-1].parameters)

    def check(self, limits: Limits) -> None:
        """A limit on a parameter that the model lacks holds trivially, or cannot be met at all."""
        moved = {parameter.kind for parameter in parameters_of(self.family[-1]).values()}
        for name, (low, high) in limits.items():
            if (limit := by_name(name)).kind not in moved and not low <= limit.rest <= high:
                raise SpecError(f"limits.{name}: the model keeps it at {limit.rest:g}; choose a looser model")

    def first_attempt(self) -> "Plan":
        """The same, without the searches that are made only in doubt."""
        return attrs.evolve(self, linear=[stage for stage in self.linear if stage.when not in _AFRESH])

    def down_to(self, overlap: float) -> "Plan":
        """The same, with the stages that refine content with this much overlap. Fresh searches are not."""
        stages = [
            attrs.evolve(stage, overlap=overlap)
            if stage.overlap > overlap and stage.when not in _AFRESH
            else stage
            for stage in self.linear
        ]
        return attrs.evolve(self, linear=stages)

    def from_a_start(self) -> "Plan":
        """Given a start, a cascade that widens its search in doubt keeps its first search for doubt too."""
        sure = list(itertools.takewhile(lambda stage: stage.when == "always", self.linear))
        if not 1 < len(sure) < len(self.linear) or self.started:
            return self
        refiners = [
            attrs.evolve(stage, name=stage.name or f"stage {i}") for i, stage in enumerate(sure[1:], 1)
        ]
        search = attrs.evolve(sure[0], when="doubt", then=tuple(stage.name for stage in refiners))
        return attrs.evolve(self, linear=[*refiners, search, *self.linear[len(sure) :]], started=True)


def _naming(stages: Sequence[Stage]) -> list[Stage]:
    return [stage for stage in stages if stage.models and stage.when == "always"]
