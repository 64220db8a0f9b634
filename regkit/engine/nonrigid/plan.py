"""Which of a cascade's stages bend the answer, with which model, and at which resolutions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from regkit.engine.request import Request
from regkit.engine.stage import Stage
from regkit.protocols import Model, is_curved

_COARSEST = 24  # samples across at which bending begins; it reaches about two of them
_MOST_SAMPLES = 640**2  # in a curved stage, which cannot be scored in patches: more would only cost time


class Plan(NamedTuple):
    """The planar stages and what is asked of them, and then each curved stage with its model."""

    stages: Sequence[Stage]
    request: Request
    curved: list[tuple[Stage, Model]]


def has_curved_model(stage: Stage) -> bool:
    return any(map(is_curved, stage.models))


def plan(stages: Sequence[Stage], request: Request) -> Plan:
    """Split a cascade. A first stage with a curved model runs twice: flat, and then bent."""
    asked = request.model
    model = asked or next((stage.models[0] for stage in stages if has_curved_model(stage)), None)
    if model is None or not is_curved(model):
        return Plan([stage for stage in stages if stage.when != "curved"], request, [])
    planar, curved, bent = [], [], False
    for index, stage in enumerate(stages):
        if has_curved_model(stage):
            model, bent = asked or stage.models[0], True
        if bent or stage.when == "curved":
            curved.append((stage, model))
            if admit := getattr(stage.optimizer, "admit", None):
                admit(model)
        if not index or not (bent or stage.when == "curved"):
            planar.append(stage)
    # A misfit is what the curved stages are for, so it casts no doubt on the planar answer.
    return Plan(planar, attrs.evolve(request, model=None, tolerance=math.inf), curved)


def resolutions(stage: Stage, size: float, area: float, reached: float) -> list[int | None]:
    """Doubling resolutions from past `reached` up to the stage's own, for an overlap of this many pixels."""
    step = stage.decomposition.step
    finest, most = size / step, size * math.sqrt(_MOST_SAMPLES / area)
    last: int | None = stage.resolution
    if min(last or finest, finest) > most:
        last = int(most)
    ladder, rung = [last], min(last or finest, finest) / 2
    while rung >= max(_COARSEST, 1.4 * reached):
        ladder.insert(0, round(rung))
        rung /= 2
    return ladder
