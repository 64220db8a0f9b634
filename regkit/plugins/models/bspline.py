"""Any smooth bend."""

import attrs
from attrs.validators import and_, ge, gt, le, optional

from regkit.plugin import Bending
from regkit.plugins.models.homography import Homography

_REACH = 0.125  # of the overlap's size, as for `deformable`


@attrs.frozen
class BSpline(Homography):
    """A planar map, bent by a grid of control points that each move on their own: tissue, retinas, terrain.

    The grid grows finer as the resolution rises. Where a lens or a polynomial explains the bend, those
    models are more accurate, and reach into parts that hold no detail.

    Attributes:
        spacing: Reference pixels between control points, on the finest grid. They are never nearer than
            4 samples, nor further than a sixth of the overlap. None puts them 8 to 12 samples apart.
        stiffness: A factor on the cost of bending, which is otherwise set by what the images show.
            At 10 the mapping is visibly smoother.
    """

    spacing: float | None = attrs.field(default=None, validator=optional(and_(ge(4.0), le(1e9))))
    stiffness: float = attrs.field(default=1.0, validator=[gt(0), le(1e9)])

    def bending(self) -> Bending:
        return Bending(stiffness=self.stiffness, spacing=self.spacing, reach=_REACH)
