"""Other tools' linear transforms: the space that each is in, the way that it goes, and reading its file."""

from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from regkit.base.arrays import Matrix
from regkit.base.errors import InputError
from regkit.files import tfm
from regkit.files.elastix import is_elastix, parse_elastix
from regkit.files.stores import MARK, container, mark_of
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import is_affine, scaling
from regkit.geometry.transform import Linear, linear


@attrs.frozen
class Convention:
    """What a tool's matrix means.

    Attributes:
        space: Gives the matrix from a grid's pixels to the tool's coordinates.
        backwards: Whether it goes from the reference to the moving image, as resampling does.
    """

    space: Callable[[Frame], Matrix]
    backwards: bool

    def theirs(self, matrix: Matrix, reference: Frame, moving: Frame) -> Matrix:
        """The tool's matrix for one of regkit's."""
        forwards = self.space(reference) @ matrix @ np.linalg.inv(self.space(moving))
        return np.linalg.inv(forwards) if self.backwards else forwards

    def ours(self, matrix: Matrix, reference: Frame, moving: Frame) -> Linear:
        """The transform for one of the tool's matrices."""
        forwards = (linear(matrix).inverse if self.backwards else linear(matrix)).matrix
        ours = np.linalg.inv(self.space(reference)) @ forwards @ self.space(moving)
        return linear(ours, reference=reference, moving=moving)


def _scaled_voxels(frame: Frame) -> Matrix:
    """FSL counts millimetres from a corner, along the grid's axes, and mirrors x if they are right-handed."""
    matrix = scaling(*np.linalg.norm(tfm.to_physical(frame)[:3, :3], axis=0))
    if frame.anatomy and np.linalg.det(frame.affine) > 0:
        matrix[0] = matrix[0, 0] * np.array([-1, 0, 0, frame.shape[2] - 1])
    return matrix


ITK = Convention(tfm.to_physical, backwards=True)
FSL = Convention(_scaled_voxels, backwards=False)
RAS = Convention(lambda frame: scaling(-1, -1, 1) @ frame.affine, backwards=True)

_BARE = {"fsl": FSL, "ras": RAS}


def holds_foreign(path: Path) -> bool:
    """Whether a file is a linear transform of ITK, ANTs, elastix or FSL, or a RAS matrix."""
    content = container(path).read_bytes()
    if (text := content.decode("utf-8-sig", errors="replace")).lstrip().startswith("{"):
        return False
    return (
        text.startswith(tfm.SIGNATURE)
        or tfm.is_mat(content)
        or is_elastix(text)
        or _bare_matrix(text) is not None
    )


def read_foreign(path: Path, reference: Frame | None, moving: Frame | None) -> Linear:
    """The transform in such a file."""
    content = container(path).read_bytes()
    text, mark = content.decode("utf-8-sig", errors="replace"), mark_of(path).lower()
    if reference is None or moving is None:
        raise InputError(
            "another tool's transform is in physical coordinates, so it needs both images' frames"
        )
    if (bare := _bare_matrix(text)) is not None:
        if reference.ndim != 3:
            raise InputError("this transform is between volumes")
        if mark not in _BARE:
            choices = " or ".join(f"'{container(path)}{MARK}{name}'" for name in _BARE)
            raise InputError(f"a bare matrix does not say whose it is; name it as {choices}")
        return _BARE[mark].ours(bare, reference, moving)
    if mark:
        raise InputError(f"this file says itself what it means, so leave out {MARK}{mark}")
    if tfm.is_mat(content):
        matrix = tfm.parse_mat(content, reference.ndim)
    elif text.startswith(tfm.SIGNATURE):
        matrix = tfm.parse_tfm(text, reference.ndim)
    else:
        matrix = parse_elastix(path, reference.ndim)
    return ITK.ours(matrix, reference, moving)


def _bare_matrix(text: str) -> Matrix | None:
    """Four rows of four numbers, which FLIRT may write in hexadecimal."""
    words = " ".join(line.partition("#")[0] for line in text.splitlines()).replace(",", " ").split()
    try:
        matrix = np.reshape([float.fromhex(word) if "x" in word else float(word) for word in words], (4, 4))
    except ValueError:
        return None
    if not is_affine(matrix):
        raise InputError("the last row of its matrix must be 0, 0, 0, 1")
    return matrix
