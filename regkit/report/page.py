"""An alignment as HTML: a page that needs no other file, or a fragment for a notebook."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import PIL.Image

from regkit import __version__
from regkit.base.arrays import Array, Points
from regkit.base.errors import InputError
from regkit.base.wording import length
from regkit.files.faults import PathLike
from regkit.geometry.transform import Linear, Transform
from regkit.metrics import compare
from regkit.report.alignment import Alignment
from regkit.report.markup import as_html
from regkit.report.pictures import WORST
from regkit.report.words import describe
from regkit.verdict.verdict import Verdict

SUFFIXES = (".html", ".htm")
LARGE, SMALL, THUMBNAIL = 800, 440, 260  # Pixels along a picture's longer side.
DEPTHS = 15  # Stops of a volume's slider. Each adds a few hundred kB to the page.
MOST_MEASURED = 2**22  # Pixels. Alam's metrics read every one, so a page leaves them out for larger images.


def check_name(path: PathLike) -> None:
    """Refuse a name that no browser would open as a page."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a report is a web page, so end its name with .html")


def page(
    alignment: Alignment,
    *,
    names: Sequence[str],
    model: str,
    stages: Sequence[Mapping[str, Any]],
    spec: str,
    ground: Mapping[str, Any] | None = None,
) -> str:
    """The report.

    Args:
        alignment: What it is about.
        names: What to call the reference and the moving image.
        model: The name of the transform's model.
        stages: The "name", "evaluations", "seconds" and "paths" of each stage that ran.
        spec: The spec's text.
        ground: On a map, the correction and the tie points' errors.
    """
    images, transform = (alignment.reference, alignment.moving), alignment.transform
    shapes = [image.frame.shape for image in images]
    return _render(
        "page.html",
        transform,
        verdict=alignment.verdict,
        model=model,
        ground=ground or {},
        # A file's name need not be valid text.
        names=[name.encode(errors="replace").decode() for name in names],
        shapes=shapes,
        large=alignment.pictures(LARGE, DEPTHS),
        small=alignment.pictures(SMALL if transform.ndim == 2 else LARGE),
        metrics=compare(*images, transform) if max(map(math.prod, shapes)) <= MOST_MEASURED else None,
        worst=WORST,
        stages=stages,
        spec=spec,
        version=__version__,
    )


def fragment(transform: Transform, verdict: Verdict, model: str, alignment: Alignment | None) -> str:
    """The verdict, with small pictures of `alignment`. Notebooks drop scripts and styles, so it has none."""
    pictures = alignment and alignment.pictures(THUMBNAIL)
    return _render("fragment.html", transform, verdict=verdict, model=model, pictures=pictures)


def thumbnail(alignment: Alignment) -> bytes:
    """A small JPEG of both images' colour overlay, for a list of reports."""
    return _jpeg(alignment.pictures(THUMBNAIL)["overlay"].pixels)


def _render(template: str, transform: Transform, **values: Any) -> str:
    curved = not isinstance(transform, Linear)
    facts = {"transform": transform, "curved": curved, "deep": transform.ndim == 3}
    return _templates().get_template(template).render(**facts, **values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("regkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        as_html=as_html, describe=describe, embedded=_embedded, path=_path, number=_number, in_unit=length
    )
    return templates


def _jpeg(pixels: Array) -> bytes:
    file = io.BytesIO()
    # Colour is kept at full resolution, since thin magenta and green lines are the point of an overlay.
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def _embedded(pixels: Array) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(_jpeg(pixels)).decode()}"


def _path(lines: list[Points]) -> str:
    """SVG counts from the first pixel's corner."""
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line + 0.5) for line in lines if len(line))


def _number(value: float, form: str, unit: str = "") -> str:
    return f"{value:{form}}{unit}" if math.isfinite(value) else "unknown"
