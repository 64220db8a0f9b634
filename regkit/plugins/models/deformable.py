"""A dense deformation, of an image or a volume."""

import attrs
from attrs.validators import and_, ge, le, optional

from regkit.plugin import Bending, Family, Model
from regkit.plugins.models.homography import Homography


@attrs.frozen
class Deformable(Homography):
    """A linear map and a dense field that cannot fold: breathing, other people's anatomy, stained tissue.

    Attributes:
        stiffness: At 1 the field follows bends down to about 20 pixels or voxels across, and 64 times more
            doubles that. None chooses it, by how well a fit aligns finer detail than it was given.
        reach: How far each part looks for its own match before the descent, as a share of the overlap's size.
            0 saves the time where all motion is small.
    """

    stiffness: float | None = attrs.field(default=None, validator=optional(and_(ge(1e-4), le(1e6))))
    reach: float = attrs.field(default=0.125, validator=[ge(0), le(0.3)])

    def bending(self) -> Bending:
        return Bending(spacing=0, fixed=self.stiffness, reach=self.reach)

    def for_dimension(self, ndim: int) -> Model:
        return (Deformable if ndim == 2 else _OfVolumes)(self.stiffness, self.reach)


@attrs.frozen
class _OfVolumes(Deformable):
    family = Family("affine", 3)
