"""What a report is about."""

import attrs

from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.report.pictures import Pictures
from regkit.report.sections import Sections
from regkit.verdict.verdict import Verdict

PLANE_SHARE = 0.45  # of the side that an image would get, for each of a volume's three planes


@attrs.frozen(eq=False)
class Alignment:
    """Two images or volumes, the transform from the moving one to the reference, and the verdict on it."""

    reference: Image | Volume
    moving: Image | Volume
    transform: Transform
    verdict: Verdict

    def pictures(self, side: int, depths: int = 1) -> Pictures | Sections:
        """Its pictures at this size. Volumes are cut at an odd number of `depths`."""
        reference, moving = self.reference, self.moving
        if isinstance(reference, Volume) and isinstance(moving, Volume):
            return Sections(
                reference, moving, self.transform, self.verdict, round(PLANE_SHARE * side), depths
            )
        assert isinstance(reference, Image)
        assert isinstance(moving, Image)
        return Pictures(reference, moving, self.transform, self.verdict, side)
