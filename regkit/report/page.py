"""A result as HTML: a page that needs no other file, or a fragment for a notebook."""

import base64
import io
import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import PIL.Image

from regkit import __version__
from regkit.base.arrays import Array, Points
from regkit.base.errors import InputError
from regkit.files.faults import PathLike
from regkit.geometry.transform import Planar
from regkit.report.pictures import Pictures
from regkit.report.words import describe
from regkit.spec.writing import toml_of

if TYPE_CHECKING:
    from regkit.result import Result

SUFFIXES = (".html", ".htm")
LARGE, SMALL, THUMBNAIL = 800, 440, 260  # Pixels along a picture's longer side.
MOST_MEASURED = 2**22  # Pixels. Alam's metrics read every one, so a page leaves them out for larger images.


def check_name(path: PathLike) -> None:
    """Refuse a name that no browser would open as a page."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a report is a web page, so end its name with .html")


def page(result: "Result", names: tuple[str, str]) -> str:
    """The report. `names` are what to call the reference and the moving image."""
    shapes = [image.frame.shape for image in result.images()]
    return _render(
        "page.html",
        result,
        # A file's name need not be valid text.
        names=[name.encode(errors="replace").decode() for name in names],
        shapes=shapes,
        large=Pictures(result, LARGE),
        small=Pictures(result, SMALL),
        metrics=result.metrics() if max(map(math.prod, shapes)) <= MOST_MEASURED else None,
        spec=toml_of(result.spec),
        version=__version__,
    )


def fragment(result: "Result") -> str:
    """The verdict and a few small pictures. Notebooks drop scripts and style sheets, so it has neither."""
    kept = result.reference is not None and result.moving is not None
    return _render("fragment.html", result, pictures=Pictures(result, THUMBNAIL) if kept else None)


def _render(template: str, result: "Result", **values: Any) -> str:
    curved = not isinstance(result.transform, Planar)
    return _templates().get_template(template).render(result=result, curved=curved, **values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("regkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(describe=describe, embedded=_embedded, path=_path, number=_number)
    return templates


def _embedded(pixels: Array) -> str:
    file = io.BytesIO()
    # Colour is kept at full resolution, since thin magenta and green lines are the point of an overlay.
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _path(lines: list[Points]) -> str:
    """SVG counts from the first pixel's corner."""
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line + 0.5) for line in lines if len(line))


def _number(value: float, form: str, unit: str = "") -> str:
    return f"{value:{form}}{unit}" if math.isfinite(value) else "unknown"
