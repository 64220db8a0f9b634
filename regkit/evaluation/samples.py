"""Images whose true alignment is known."""

from pathlib import Path

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Points
from regkit.base.errors import InputError
from regkit.files.faults import PathLike
from regkit.files.initial import read_landmarks
from regkit.files.tables import read_table
from regkit.job.patterns import home
from regkit.prepared import ImageLike


def _landmarks(value: ArrayLike | None) -> tuple[Points, Points] | None:
    if value is None:
        return None
    try:
        both = np.array(value, np.float64)
    except (TypeError, ValueError):
        both = np.empty(0)
    if (
        both.ndim != 3
        or both.shape[::2] not in ((2, 2), (2, 3))
        or not both.size
        or not np.isfinite(both).all()
    ):
        raise InputError(
            "landmarks must be (moving, reference): finite arrays of one shape, (n, 2) or (n, 3)"
        )
    return both[0], both[1]


@attrs.frozen(eq=False)
class Sample:
    """One image, two that are aligned, or two with landmarks.

    Attributes:
        reference: An array, a path, an `Image` or a `Volume`.
        moving: The image that is distorted. Without it, a copy of the reference is.
        landmarks: Matching points as (moving, reference), each (n, 2), or (n, 3) voxels. Without them, two
            images must be aligned pixel for pixel, and two volumes by their headers.
        name: What its attempts are listed under.
    """

    reference: ImageLike
    moving: ImageLike | None = None
    landmarks: tuple[Points, Points] | None = attrs.field(default=None, converter=_landmarks)
    name: str = ""


def read_samples(path: PathLike) -> tuple[list[Sample], list[Path]]:
    """The samples in a CSV table with the columns `reference`, `moving` and, optionally, `landmarks`.

    Returns:
        The samples, and all the files that the table names. Its paths are relative to it.
    """
    table, samples, named = read_table(path, ("reference", "moving")), [], list[Path]()
    for row in table:
        roles = [role for role in ("reference", "moving", "landmarks") if row.cells.get(role)]
        files = {role: table.path.parent / home(row[role]) for role in roles}
        if "reference" not in files:
            raise table.fault(row, "it names no reference file")
        landmarks = read_landmarks(files["landmarks"]) if "landmarks" in files else None
        name = row["moving"] or row["reference"]
        samples.append(Sample(files["reference"], files.get("moving"), landmarks, name))
        named += files.values()
    return samples, named
