"""What a tool needs of a transform before it can take it."""

from regkit.base.arrays import Matrix
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import is_affine
from regkit.geometry.transform import Planar, Transform


def matrix_for(tool: str, transform: Transform, *, perspective: bool = False) -> Matrix:
    if isinstance(transform, Planar) and (perspective or is_affine(transform.matrix)):
        return transform.matrix
    kind = "a homography" if isinstance(transform, Planar) else "a curved transform"
    raise InputError(
        f"{kind} cannot be exported to {tool}; use `regkit apply`, export a displacement field, "
        "or register with model affine"
    )


def frames_for(tool: str, transform: Transform) -> tuple[Frame, Frame]:
    """The reference's grid and the moving image's."""
    if transform.reference is None or transform.moving is None:
        raise InputError(f"{tool} needs both images' grids; give them with transform.between(...)")
    return transform.reference, transform.moving
