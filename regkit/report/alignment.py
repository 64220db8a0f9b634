"""What a report is about."""

import attrs

from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.verdict.verdict import Verdict


@attrs.frozen(eq=False)
class Alignment:
    """Two images, the transform from the moving one to the reference, and the verdict on it."""

    reference: Image
    moving: Image
    transform: Transform
    verdict: Verdict
