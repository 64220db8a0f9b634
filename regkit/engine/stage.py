"""What one stage of a registration is made of, and the record that it leaves."""

from typing import Literal, TypeAlias

import attrs

from regkit.geometry.limits import Limits
from regkit.protocols import Decomposition, Measure, Model, Optimizer

When: TypeAlias = Literal["always", "doubt", "failure", "rework", "curved"]


@attrs.frozen(kw_only=True)
class Stage:
    """One part of each kind, and how to run them.

    Attributes:
        models: Simplest first. Of several, the simplest that the images support is taken. With none,
            the stage keeps the model of the candidates that it is handed.
        limits: They bound this stage only.
        resolution: Samples across the smaller image. None is as fine as the images allow.
        keep: How many distinct candidates are handed on.
        overlap: The least shared area, as a share of the smaller image's.
        when: A "doubt" stage runs only while the answer is in doubt, and starts afresh; a "failure"
            stage, only while it is not even trusted. A "rework" stage runs in doubt, and starts from the
            best candidates so far. A "curved" stage runs only if the result's model is curved, after all
            the planar ones.
        then: Names of earlier stages that refine the candidates of a stage that is not always run.
        name: What `then` and the result's record call it.
    """

    decomposition: Decomposition
    measure: Measure
    optimizer: Optimizer
    models: tuple[Model, ...]
    limits: Limits = attrs.field(factory=Limits)
    resolution: int | None = None
    keep: int = 4
    overlap: float = 0.2
    when: When = "always"
    then: tuple[str, ...] = ()
    name: str = ""


@attrs.frozen
class StageRecord:
    """What a stage did.

    Attributes:
        name: The stage's name.
        paths: The ways of scoring that it used, such as "all-shifts", "turned-bands" or "warped-image".
        evaluations: How many poses it scored. All shifts of one pose count once.
        seconds: How long it took.
    """

    name: str
    paths: tuple[str, ...]
    evaluations: int
    seconds: float
