import json

import attrs
import numpy as np
import pytest
import rasterio
import rasterio.warp
from numpy.testing import assert_allclose
from rasterio import Affine
from rasterio.control import GroundControlPoint

import regkit
from regkit import InputError, Planar
from regkit.cli import main
from regkit.exports import correction, tie_points
from regkit.geometry.frame import Frame, Georeference
from regkit.geometry.matrices import translation
from regkit.synthetic import two_contrast_pair
from regkit.verdict.verdict import Tiles

SCENE = two_contrast_pair(180).reference


def frame(code, left, top, size):
    return Frame(
        (100, 100), geo=Georeference((left, size, 0, top, 0, -size), rasterio.CRS.from_epsg(code).to_wkt())
    )


@pytest.mark.parametrize(
    ("grid", "metres"),
    [
        (frame(32633, 300_000, 6_000_000, 10), (10, 10)),
        (frame(2263, 1_000_000, 200_000, 10), (3.048, 3.048)),  # in feet
        (frame(4326, 10, 60.005, 1e-4), (5.580, 11.141)),
        (frame(3857, 0, 8_400_238, 10), (5.013, 5.004)),  # Web Mercator, at 60 degrees north
    ],
)
def test_the_correction_is_in_metres_on_the_ground(grid, metres):
    found = correction(Planar(translation(2, 3), reference=grid, moving=grid))
    assert_allclose(found, np.multiply(metres, (2, -3)), rtol=1e-3)


def test_rmse_and_ce90_leave_out_the_outliers():
    grid = frame(32633, 500_000, 5_000_000, 10)
    offsets = np.column_stack([np.arange(12) / 10, np.zeros(12)])
    tiles = Tiles(np.full((12, 2), 50.0), offsets, np.arange(12) < 11)
    points = tie_points(Planar(reference=grid, moving=Frame((9, 9))), tiles)
    assert (points.rmse, points.ce90, len(points.to_gcps())) == pytest.approx((np.sqrt(35), 9, 11))
    assert attrs.evolve(points, agree=np.zeros(12, bool)).figures()["rmse"] is None
    with pytest.raises(InputError, match="georeferencing"):
        tie_points(Planar(reference=Frame((9, 9))), tiles)


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    """The second truly lies 30 m east and 50 m south of where it claims to, and is 1% too wide."""
    monkeypatch.chdir(tmp_path)
    stretch = translation(79.5, 0) @ np.diag([1.01, 1, 1]) @ translation(-79.5, 0) @ translation(-3, -5)
    moving = regkit.warp(SCENE, Planar(stretch), interpolation="cubic")
    grid = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    for name, pixels in (("ref.tif", SCENE), ("a.tif", moving)):
        with rasterio.open(name, "w", "GTiff", 160, 160, 1, dtype="uint8", **grid) as file:
            file.write(pixels[:160, :160], 1)


def test_tie_points_show_what_the_model_could_not_follow(scenes, capsys):
    result = regkit.register("ref.tif", "a.tif", model="translation")
    points = tie_points(result.transform, result.tiles)
    fitted = rasterio.transform.from_gcps([GroundControlPoint(**point) for point in points.to_gcps()])
    assert fitted.a == pytest.approx(10 / 1.01, abs=0.035)
    assert np.corrcoef(points.ground[:, 0], points.residuals[:, 0])[0, 1] < -0.7
    assert result.to_dict()["ground"] == pytest.approx({"east": 30, "north": -50, **points.figures()}, abs=2)

    assert main(["register", "ref.tif", "a.tif", "--model", "translation", "--transform", "T.json"]) == 0
    assert f"RMSE {points.rmse:.2f} m, CE90 {points.ce90:.2f} m" in capsys.readouterr().out
    assert main(["export", "T.json", "--to", "tie-points"]) == 0
    first = json.loads(capsys.readouterr().out)["features"][0]
    ground = rasterio.warp.transform(
        "OGC:CRS84", "EPSG:32633", *np.array(first["geometry"]["coordinates"])[:, None]
    )
    assert_allclose(np.ravel(ground), points.ground[0], atol=1e-3, rtol=0)
    assert main(["export", "T.json", "--to", "gcps"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1] == "-a_srs EPSG:32633"
    assert_allclose(
        np.array(lines[2].split()[1:], float), list(points.to_gcps()[0].values()), atol=1e-3, rtol=0
    )
