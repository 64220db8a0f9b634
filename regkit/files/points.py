"""Mapping the points in a CSV or GeoJSON file. Only the coordinates change."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from regkit.base.arrays import Points
from regkit.base.errors import InputError, unknown
from regkit.base.wording import option
from regkit.files.atomic import check_outputs, write_text
from regkit.files.faults import PathLike, reading
from regkit.files.formats.header import IN_MM
from regkit.files.start import reproject
from regkit.files.tables import read_table
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform

Coordinates: TypeAlias = Literal["pixels", "corners", "map", "lps", "ras"]
Unit: TypeAlias = Literal["nm", "um", "mm"]
Move: TypeAlias = Callable[[Points], Points]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
GEOJSON_SUFFIXES = (".geojson", ".json")

_NAPARI_COLUMNS = ("axis-1", "axis-0")
# In lower case, a micro sign is a mu.
_SPELLINGS = {"nm": "nm", "mm": "mm"} | dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "microns"), "um")
_UNIT = re.compile(rf"[\s_(\[]({'|'.join(_SPELLINGS)})[)\]]?$")
_FORMS = ("{} [{}]", "{} ({})", "{}_{}", "{} {}", "centroid {} {}")
_USUAL_COLUMNS: Sequence[tuple[str, ...]] = [("x", "y"), _NAPARI_COLUMNS] + [
    (form.format("x", unit), form.format("y", unit)) for form in _FORMS for unit in _SPELLINGS
]
_VOLUME_COLUMNS: Sequence[tuple[str, ...]] = [("x", "y", "z"), ("axis-2", *_NAPARI_COLUMNS)] + [
    tuple(form.format(axis, unit) for axis in "xyz") for form in _FORMS for unit in _SPELLINGS
]
_SIGNS = {"lps": (1, 1, 1), "ras": (-1, -1, 1)}
_LONGITUDE_LATITUDE = "OGC:CRS84"
_CHILDREN = {"FeatureCollection": "features", "GeometryCollection": "geometries"}


def holds_points(path: PathLike) -> bool:
    """Whether a file's name is that of a table or of GeoJSON."""
    return Path(path).suffix.lower() in TABLE_SUFFIXES + GEOJSON_SUFFIXES


def map_points(
    source: PathLike,
    output: PathLike,
    transform: Transform,
    *,
    coordinates: Coordinates | None = None,
    units: Unit | None = None,
    columns: tuple[str, ...] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a copy of a point table or a GeoJSON file, with its coordinates mapped.

    Args:
        source: A `.csv`, `.tsv` or `.txt` table, or a `.geojson` or `.json` file.
        output: The file to write, of the same kind.
        transform: The transform. Pass its `inverse` to go from the reference to the moving image.
        coordinates: "pixels", with centres at integers; "corners", which are half a pixel more, as in
            ImageJ and QuPath; or "map". GeoJSON between georeferenced images is "map" by default, and
            all else "pixels". Between volumes, "lps" and "ras" are millimetres in the headers' space.
        units: The unit of points that are lengths: `coordinates` times each image's own pixel size. A table's
            header may give it, as in "x [nm]".
        columns: The names of a table's x and y columns, and z for volumes, if they are not those or napari's.
        overwrite: Whether to replace an existing output.
    """
    check_outputs([output], inputs=[source], overwrite=overwrite)
    if coordinates is not None and coordinates not in get_args(Coordinates):
        raise InputError(unknown("coordinates", coordinates, get_args(Coordinates)))
    if units is not None and units not in get_args(Unit):
        raise InputError(unknown("unit", units, get_args(Unit)))
    suffixes = GEOJSON_SUFFIXES if Path(source).suffix.lower() in GEOJSON_SUFFIXES else TABLE_SUFFIXES
    if Path(output).suffix.lower() not in suffixes:
        raise InputError(f"{output}: points keep their format, so end the name with {' or '.join(suffixes)}")
    if suffixes == TABLE_SUFFIXES:
        text = _map_table(source, transform, coordinates or "pixels", units, columns)
    elif transform.ndim == 3:
        raise InputError(f"{source}: points in a volume are read from a table, with the columns x, y and z")
    elif columns:
        raise InputError("GeoJSON has no columns to name")
    else:
        with reading(source, "GeoJSON"):
            text = _map_geojson(json.loads(Path(source).read_bytes()), transform, coordinates, units)
    write_text(output, text, overwrite=overwrite)


def _mover(transform: Transform, coordinates: Coordinates, crs: str | None = None) -> Move:
    """The transform in these coordinates. Map coordinates are in `crs`, or else in each image's own."""
    if coordinates in _SIGNS:
        return _in_patient(transform, np.array(_SIGNS[coordinates]))
    if coordinates != "map":
        offset = 0.5 if coordinates == "corners" else 0.0
        return lambda points: transform(points - offset) + offset
    moving, reference = transform.moving, transform.reference
    if not (moving and reference and (source := moving.geo) and (target := reference.geo)):
        raise InputError("map coordinates need a transform between two georeferenced images")

    def move(points: Points) -> Points:
        pixels = project(np.linalg.inv(source.matrix), reproject(points, crs or source.crs, source.crs))
        sides = np.array(moving.shape[::-1])
        if len(points) and not (abs(pixels - sides / 2) < 1.5 * sides).all(axis=1).any():
            raise InputError(
                "as map coordinates, no point is near the image; "
                f"for pixels, pass {option('coordinates', 'pixels')}"
            )
        return reproject(project(target.matrix, transform(pixels)), target.crs, crs or target.crs)

    return move


def _in_patient(transform: Transform, signs: Points) -> Move:
    moving, reference = transform.moving, transform.reference
    if not (moving and reference and transform.ndim == 3):
        raise InputError("lps and ras coordinates need a transform between two volumes")
    to_voxels = np.linalg.inv(moving.affine)
    return lambda points: project(reference.affine, transform(project(to_voxels, points * signs))) * signs


def _in_units(move: Move, transform: Transform, coordinates: Coordinates, unit: str | None) -> Move:
    """A move of pixels, made to take and give lengths."""
    if unit is None:
        return move
    if coordinates == "map":
        raise InputError(f"map coordinates are in their system's own unit, not in {unit}")
    if coordinates in _SIGNS:
        return lambda points: move(points * IN_MM[unit]) / IN_MM[unit]
    steps = []
    for role, frame in (("source", transform.moving), ("target", transform.reference)):
        if frame and frame.ndim == 3 and frame.anatomy:
            raise InputError(
                f"points in {unit} may be LPS or RAS; say which, as with {option('coordinates', 'lps')}"
            )
        if frame and frame.ndim == 3 and frame.physical:
            steps.append(np.array(frame.spacing) / IN_MM[unit])
            continue
        if not (frame and (size := frame.pixel_size) and size.unit == "mm"):
            raise InputError(f"points in {unit} need both images' pixel sizes, and their {role} states none")
        steps.append(np.array([size.x, size.y]) / IN_MM[unit])
    return lambda points: move(points / steps[0]) * steps[1]


def _unit_of(path: PathLike, names: Sequence[str], given: Unit | None) -> str | None:
    """The unit that is given, or that the columns' names end with."""
    stated = {_SPELLINGS[found[1]] for name in names if (found := _UNIT.search(name))}
    if len(units := stated | ({given} if given else set())) > 1:
        raise InputError(f"{path}: its points cannot be in both {' and '.join(sorted(units))}")
    return next(iter(units), None)


def _checked(move: Move, points: Points) -> Points:
    with np.errstate(divide="ignore", invalid="ignore"):
        moved = move(points)
    if len(lost := points[~np.isfinite(moved).all(axis=1)]):
        raise InputError(f"the transform is not defined at the point {tuple(lost[0].tolist())}")
    return moved


def _map_table(
    path: PathLike,
    transform: Transform,
    coordinates: Coordinates,
    units: Unit | None,
    columns: tuple[str, ...] | None,
) -> str:
    if columns and len(columns) != transform.ndim:
        raise InputError(
            f"points have {transform.ndim} coordinates here, but {len(columns)} columns are named"
        )
    usual = _USUAL_COLUMNS if transform.ndim == 2 else _VOLUME_COLUMNS
    choices = [tuple(name.strip().casefold() for name in columns)] if columns else usual
    table = read_table(path, *choices)
    names = next(choice for choice in choices if set(choice) <= set(table.header))
    if names[-2:] == _NAPARI_COLUMNS and not columns and f"axis-{len(names)}" in table.header:
        count, axes = ("two", "x and y") if len(names) == 2 else ("three", "x, y and z")
        raise InputError(f"{path}: it has more than {count} axes; name {axes} with {option('columns')}")
    move = _in_units(_mover(transform, coordinates), transform, coordinates, _unit_of(path, names, units))
    points = np.array(table.numbers(names)).reshape(-1, len(names))
    missing = np.isnan(points)
    if len(halves := np.flatnonzero(missing.any(axis=1) != missing.all(axis=1))):
        raise table.fault(
            table.rows[halves[0]],
            f"it has only {'one' if len(names) == 2 else 'some'} of {' and '.join(names)}",
        )
    whole, mark = np.flatnonzero(~missing[:, 0]), table.decimal_mark(names)
    return table.text_with(
        (table.rows[index], name, f"{value:z.12g}".replace(".", mark))
        for index, point in zip(whole, _checked(move, points[whole]).round(10), strict=True)
        for name, value in zip(names, point, strict=True)
    )


def _map_geojson(
    document: Any, transform: Transform, coordinates: Coordinates | None, units: Unit | None
) -> str:
    positions = list(_positions(document))
    points = np.array([position[:2] for position in positions], float).reshape(-1, 2)
    placed = all(frame and frame.geo for frame in (transform.moving, transform.reference))
    coordinates, crs = coordinates or ("map" if placed else "pixels"), None
    if coordinates == "map" and transform.moving and transform.moving.geo and transform.moving.geo.crs:
        crs = _crs_of(document, points)
    moved = _checked(_in_units(_mover(transform, coordinates, crs), transform, coordinates, units), points)
    for position, point in zip(positions, moved.tolist(), strict=True):
        position[:2] = point
    for node in _nodes(document):
        if (box := node.get("bbox")) and (inside := [position[:2] for position in _positions(node)]):
            half = len(box) // 2
            box[:2], box[half : half + 2] = np.min(inside, axis=0).tolist(), np.max(inside, axis=0).tolist()
    return json.dumps(document, ensure_ascii=False) + "\n"


def _crs_of(document: Any, points: Points) -> str:
    if named := document.get("crs"):
        name = str(named.get("properties", {}).get("name", ""))
        # Only an authority's code is passed on: GDAL would open anything else as a file or an address.
        parts = name.removeprefix("urn:ogc:def:crs:").split(":")
        if len(parts) < 2 or not (parts[0].isalpha() and parts[-1].isalnum()):
            raise InputError(f"its crs must be named by a code such as EPSG:32618, not {name!r}")
        return f"{parts[0]}:{parts[-1]}"
    if (abs(points) > (360, 90)).any():
        raise InputError(
            "it names no crs, but its coordinates are not longitudes and latitudes; "
            f"name its crs or, for pixels, pass {option('coordinates', 'pixels')}"
        )
    return _LONGITUDE_LATITUDE


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    """Every GeoJSON object in `node`. A bare list of them, as QuPath writes, is taken too."""
    if isinstance(node, list):
        children = node
    elif isinstance(node, dict) and (node.get("type") in ("Feature", *_CHILDREN) or "coordinates" in node):
        yield node
        if node.get("type") == "Feature":
            children = [node[key] for key in ("geometry", "nucleusGeometry") if node.get(key)]
        else:
            children = node[_CHILDREN[node["type"]]] if node.get("type") in _CHILDREN else []
    else:
        raise InputError("not GeoJSON: expected a feature, a geometry or a collection of them")
    for child in children:
        yield from _nodes(child)


def _positions(document: Any) -> Iterator[list[Any]]:
    def flatten(value: Any) -> Iterator[list[Any]]:
        if isinstance(value, list) and all(isinstance(item, list) for item in value):
            for item in value:
                yield from flatten(item)
        elif isinstance(value, list) and len(value) >= 2 and all(type(n) in (int, float) for n in value[:2]):
            yield value
        else:
            raise InputError(f"{value!r:.60} is not a position")

    for node in _nodes(document):
        yield from flatten(node.get("coordinates", []))
