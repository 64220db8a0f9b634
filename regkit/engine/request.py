"""What the caller asks of one registration, beside the images and the stages."""

import attrs

from regkit.geometry.limits import Limits
from regkit.geometry.transform import Transform
from regkit.protocols import Model


@attrs.frozen(kw_only=True)
class Request:
    """The caller's options.

    Attributes:
        limits: They hold in every stage.
        model: The result's family, if not the stages' own.
        initial: The caller's start. It is brought into the result's family.
        placement: The start that the files' pixel sizes or georeferencing give, used if there is no
            `initial`. The model then describes the change from it.
        mirror: Whether the moving image may be a mirror image.
        tolerance: The misfit, in reference pixels, past which a model is too stiff. None is 1% of the size.
    """

    limits: Limits = attrs.field(factory=Limits)
    model: Model | None = None
    initial: Transform | None = None
    placement: Transform | None = None
    mirror: bool = False
    seed: int = 0
    tolerance: float | None = None
