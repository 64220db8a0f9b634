"""What a tool needs of a transform before it can take it."""

from regkit.base.arrays import Matrix
from regkit.base.errors import InputError
from regkit.files.foreign import Convention
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import is_affine
from regkit.geometry.transform import Linear, Transform


def matrix_for(
    tool: str, transform: Transform, *, perspective: bool = False, ndim: int | None = None
) -> Matrix:
    """Its matrix, for a tool that may take only one `ndim`."""
    if ndim not in (None, transform.ndim):
        raise InputError(
            f"a transform between {'volumes' if ndim == 2 else 'images'} cannot be exported to {tool}"
        )
    if isinstance(transform, Linear) and (perspective or is_affine(transform.matrix)):
        return transform.matrix
    kind = "a homography" if isinstance(transform, Linear) else "a curved transform"
    raise InputError(
        f"{kind} cannot be exported to {tool}; use `regkit apply`, export a displacement field, "
        "or register with model affine"
    )


def frames_for(tool: str, transform: Transform) -> tuple[Frame, Frame]:
    """The reference's grid and the moving image's."""
    if transform.reference is None or transform.moving is None:
        raise InputError(f"{tool} needs both images' grids; give them with transform.between(...)")
    return transform.reference, transform.moving


def converted(tool: str, convention: Convention, transform: Transform, *, ndim: int | None = None) -> Matrix:
    """Its matrix in a tool's physical space."""
    return convention.theirs(matrix_for(tool, transform, ndim=ndim), *frames_for(tool, transform))
