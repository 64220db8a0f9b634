"""Exports of a transform between volumes as a bare 4x4 matrix."""

from regkit.exports.needs import converted
from regkit.files.foreign import FSL, RAS, Convention
from regkit.files.tfm import spell
from regkit.geometry.transform import Transform


def to_fsl(transform: Transform) -> str:
    """The text of FLIRT's `.mat` file, for NIfTI files with the two volumes' grids."""
    return _text("FSL", FSL, transform)


def to_ras(transform: Transform) -> str:
    """The text of the matrix from the reference's RAS millimetres to the moving volume's, as in NiftyReg."""
    return _text("a RAS matrix", RAS, transform)


def _text(tool: str, convention: Convention, transform: Transform) -> str:
    rows = converted(tool, convention, transform, ndim=3)[:3]
    return "".join(f"{spell(row)}\n" for row in rows) + "0 0 0 1\n"
