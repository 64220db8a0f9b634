"""An alignment on the ground: its correction in metres, and its tiles as tie points."""

import math
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Points
from regkit.base.errors import InputError
from regkit.files.faults import require
from regkit.files.start import reproject
from regkit.geometry.frame import Georeference
from regkit.geometry.matrices import centre_of, project
from regkit.geometry.transform import Transform
from regkit.metrics import shared_points
from regkit.verdict.verdict import Tiles

_LONGITUDE_LATITUDE = "OGC:CRS84"
_EQUATOR, _FLATTENING = 6_378_137.0, 1 / 298.257223563  # WGS 84
# A map whose scale is this near to true, as UTM's is, gives its own eastings and northings.
_TRUE_SCALE = 0.01


def _metres(start: Points, end: Points, crs: str) -> Points:
    """From some points to others, east and north on the ground."""
    require("rasterio", "measuring on the ground")
    from rasterio import CRS

    system = CRS.from_user_input(crs)
    if not (system.is_projected or system.is_geographic):  # a site's own grid
        return np.asarray((end - start) * system.units_factor[1])
    if system.is_projected:
        unit = system.linear_units_factor[1]
        here = start.mean(axis=0, keepdims=True).repeat(2, axis=0)
        try:
            steps = _on_ellipsoid(here, here + np.eye(2) / unit, crs)
        except InputError:  # another planet's
            steps = np.eye(2)
        if abs(np.hypot(*steps.T) - 1).max() < _TRUE_SCALE and (steps.diagonal() > 0).all():
            return np.asarray((end - start) * unit)
    return _on_ellipsoid(start, end, crs)


def _on_ellipsoid(start: Points, end: Points, crs: str) -> Points:
    first, last = (np.radians(reproject(points, crs, _LONGITUDE_LATITUDE)) for points in (start, end))
    turn, latitude = (last - first + np.pi) % (2 * np.pi) - np.pi, (first[:, 1] + last[:, 1]) / 2
    squared = _FLATTENING * (2 - _FLATTENING)
    w = np.sqrt(1 - squared * np.sin(latitude) ** 2)
    return np.asarray(turn * np.column_stack([np.cos(latitude) / w, (1 - squared) / w**3]) * _EQUATOR)


def _map_of(transform: Transform) -> tuple[Georeference, str]:
    geo = transform.reference.geo if transform.reference else None
    if geo is None or geo.crs is None:
        raise InputError(
            "the reference needs georeferencing, with a coordinate system, to measure on the ground"
        )
    return geo, geo.crs


def correction(transform: Transform) -> tuple[float, float]:
    """The metres east and north from where the moving raster claims to lie to where it does.

    It is taken at the middle of the overlap, along the moving raster's own grid if that is true to scale.
    """
    (to, crs), moving = _map_of(transform), transform.moving
    if moving is None or moving.geo is None or moving.geo.crs is None:
        raise InputError("the moving image has no georeferencing, so there is none to correct")
    shared = shared_points(transform)
    middle = (shared.mean(axis=0) if len(shared) else centre_of(moving.shape))[None]
    true = reproject(project(to.matrix, transform(middle)), crs, moving.geo.crs)
    east, north = _metres(project(moving.geo.matrix, middle), true, moving.geo.crs)[0].tolist()
    return east, north


@attrs.frozen(eq=False)
class TiePoints:
    """Places that were matched on their own, one for each tile.

    Attributes:
        pixels: (n, 2), each one's (x, y) in the moving image.
        ground: (n, 2), where it matches the reference, in that one's coordinate system.
        crs: That system, as WKT.
        residuals: (n, 2), the metres east and north from where the transform puts it to where it matches.
        agree: (n,), False for an outlier, such as a cloud. Those count in no figure, and control nothing.
    """

    pixels: Points
    ground: Points
    crs: str = attrs.field(repr=False)
    residuals: Points
    agree: Array

    @property
    def _distances(self) -> Array:
        return np.asarray(np.hypot(*self.residuals[self.agree].T))

    @property
    def rmse(self) -> float:
        """The root mean square of the residuals' lengths, in metres. NaN if no tile agrees."""
        return math.sqrt(np.mean(self._distances**2)) if self.agree.any() else math.nan

    @property
    def ce90(self) -> float:
        """The length that nine in ten residuals do not pass, in metres. NaN if no tile agrees."""
        return float(np.percentile(self._distances, 90)) if self.agree.any() else math.nan

    def figures(self) -> dict[str, Any]:
        """The RMSE and CE90, or None, and how many tiles agree of how many."""
        errors = (
            {"rmse": self.rmse, "ce90": self.ce90} if self.agree.any() else dict.fromkeys(("rmse", "ce90"))
        )
        return {**errors, "tie_points": int(self.agree.sum()), "tiles": len(self.agree)}

    def to_geojson(self) -> dict[str, Any]:
        """Points in longitude and latitude, outliers too, with `figures` as its "accuracy"."""
        places = reproject(self.ground, self.crs, _LONGITUDE_LATITUDE).tolist()
        names = ("pixel", "line", "x", "y", "residual_east", "residual_north", "residual")
        rows = np.column_stack([self.pixels + 0.5, self.ground, self.residuals, np.hypot(*self.residuals.T)])
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": place},
                "properties": {**dict(zip(names, row, strict=True)), "agrees": agrees},
            }
            for place, row, agrees in zip(places, rows.tolist(), self.agree.tolist(), strict=True)
        ]
        return {"type": "FeatureCollection", "accuracy": self.figures(), "features": features}

    def to_gcps(self) -> list[dict[str, float]]:
        """The arguments of a `rasterio.control.GroundControlPoint`, in `crs`, for each that agrees."""
        rows = np.column_stack([self.pixels + 0.5, self.ground])[self.agree].tolist()
        return [dict(zip(("col", "row", "x", "y"), row, strict=True)) for row in rows]

    def to_gdal_options(self) -> str:
        """The same, as the text of a file for `gdal_translate --optfile`."""
        from rasterio import CRS

        code = CRS.from_user_input(self.crs).to_authority(confidence_threshold=100)
        system = ":".join(code) if code else '"' + self.crs.replace('"', r"\"") + '"'
        lines = [f"# RMSE {self.rmse:.3f} m, CE90 {self.ce90:.3f} m", f"-a_srs {system}"]
        lines += ["-gcp {col:.4f} {row:.4f} {x!r} {y!r}".format(**point) for point in self.to_gcps()]
        return "\n".join(lines) + "\n"


def tie_points(transform: Transform, tiles: Tiles) -> TiePoints:
    """The tie points of `result.transform` and `result.tiles`. Only the reference need be georeferenced."""
    geo, crs = _map_of(transform)
    if not len(tiles.centres):
        raise InputError("there are no tie points, as no tile was matched")
    # A tile is cut from the reference, and its offset leads back from the place that matches it.
    put = tiles.centres - tiles.offsets
    ground = project(geo.matrix, tiles.centres)
    residuals = _metres(project(geo.matrix, put), ground, crs)
    return TiePoints(transform.inverse(put), ground, crs, residuals, tiles.agree)


def on_the_ground(transform: Transform, tiles: Tiles) -> dict[str, Any] | None:
    """The correction's "east" and "north" and the tie points' figures, as far as they can be had."""
    found: dict[str, Any] = {}
    with suppress(InputError):
        found["east"], found["north"] = correction(transform)
    with suppress(InputError):
        found |= tie_points(transform, tiles).figures()
    return {
        name: value if value is None or math.isfinite(value) else None for name, value in found.items()
    } or None
