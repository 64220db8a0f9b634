"""What one stage of a registration is made of, and the record that it leaves."""

from typing import Literal, TypeAlias

import attrs

from regkit.engine.problem import Optimizer, Scoring
from regkit.geometry.limits import Limits
from regkit.protocols import Model, is_curved

When: TypeAlias = Literal["always", "doubt", "failure", "rework", "curved"]
Only: TypeAlias = Literal["images", "volumes"]


@attrs.frozen(kw_only=True)
class Stage(Scoring):
    """One part of each kind, and how to run them.

    Attributes:
        models: Simplest first. Of several, the simplest that the images support is taken. With none,
            the stage keeps the model of the candidates that it is handed.
        limits: They bound this stage only.
        when: A "doubt" stage runs only while the answer is in doubt, and starts afresh; a "failure"
            stage, only while it is not even trusted. A "rework" stage runs in doubt, and starts from the
            best candidates so far. A "curved" stage runs only if the result's model is curved, after all
            the planar ones.
        then: Names of earlier stages that refine the candidates of a stage that is not always run.
        to_scale: Whether it keeps the scale that the images' pixel sizes give, if both state theirs.
        unless: The name of an earlier stage that takes this one's place, for the images that it suits.
        needs: A stage that is not always run is left out if the result's model is stiffer than this one.
        only: What it is run on, if not on both images and volumes.
        stiffness: A "curved" stage that has one is for slight bends, as in a movie. If a dense model leaves
            its stiffness open, such stages replace the other curved ones, and otherwise they are left out.
        name: What `then` and the result's record call it.
    """

    optimizer: Optimizer
    models: tuple[Model, ...]
    limits: Limits = attrs.field(factory=Limits)
    when: When = "always"
    then: tuple[str, ...] = ()
    to_scale: bool = False
    unless: str = ""
    needs: Model | None = None
    only: Only | None = None
    stiffness: float | None = None
    name: str = ""

    def takes(self, ndim: int) -> bool:
        return self.only in (None, "images" if ndim == 2 else "volumes")

    @property
    def has_curved_model(self) -> bool:
        return any(map(is_curved, self.models))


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
