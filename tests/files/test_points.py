import json

import numpy as np
import pytest
import rasterio.warp
from numpy.testing import assert_allclose

from regkit.base.errors import InputError
from regkit.files.points import map_points
from regkit.geometry.frame import Frame, Georeference, PixelSize
from regkit.geometry.transform import Planar

SHIFT = Planar([[1, 0, 10], [0, 1, 0.25]])
UTM = Frame((100, 100), geo=Georeference((5e5, 30, 0, 4e6, 0, -30), "EPSG:32618"))


@pytest.fixture
def mapped(tmp_path):
    def run(content, transform=SHIFT, **options):
        table = isinstance(content, str)
        source, output = (tmp_path / f"{name}.{'csv' if table else 'geojson'}" for name in ("in", "out"))
        source.write_bytes((content if table else json.dumps(content)).encode())
        map_points(source, output, transform, **options)
        return output.read_bytes().decode() if table else json.loads(output.read_bytes())

    return run


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('id,x,y,note\n007,1.5,2, "a, b"\n', 'id,x,y,note\n007,11.5,2.25,"a, b"\n'),
        ("\ufeffY;X;área\r\n2;1,5;3,70\r\n;;\r\n", "\ufeffY;X;área\r\n2,25;11,5;3,70\r\n;;\r\n"),
        ("Cells, day 1\n\nx\ty\n1e1\t-2\n\n", "Cells, day 1\n\nx\ty\n20\t-1.75\n\n"),
        ("x,y,n\n,,lost\n1,2\n", "x,y,n\n,,lost\n11,2.25\n"),
        ("index,axis-0,axis-1\n0,2,1\n", "index,axis-0,axis-1\n0,2.25,11\n"),
        ("x,y\n", "x,y\n"),
    ],
)
def test_a_table_keeps_all_but_its_coordinates(mapped, before, after):
    assert mapped(before) == after


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4\n", "needs a header row with the columns x and y"),
        ("", "is empty"),
        ("x,y,X\n1,2,3\n", "two columns are named 'x'"),
        ("x,y\n1,5,2,5\n", "line 2: it has 4 cells"),
        ('x,y\n"1,234",2\n', "decimals or thousands"),
        ("x;y\n1.234;2,5\n", "has a comma, but '1.234' has a point"),
        ("x,y\n\n1,2 px\n", "line 3: y is '2 px'"),
        ("x,y\n1,\n", "only one of x and y"),
        ('x,y,n\n1,2,"open\n3,4,b\n', "quotation marks"),
    ],
)
def test_an_unclear_table_names_the_cause(mapped, text, cause):
    with pytest.raises(InputError, match=cause):
        mapped(text)


def test_corners_and_named_columns(mapped):
    doubled = Planar(np.diag([2, 2, 1]))
    assert (
        mapped("XM,YM\n0.5,1.5\n", doubled, coordinates="corners", columns=("XM", "YM")) == "XM,YM\n0.5,2.5\n"
    )


def test_geojson_keeps_all_but_its_coordinates(mapped):
    def document(x, y):
        outer, hole = (
            [[x + a, y + a], [x + b, y + a], [x + b, y + b], [x + a, y + a]] for a, b in ((0, 8), (2, 4))
        )
        parts = [
            {"type": "MultiPolygon", "coordinates": [[outer, hole], [hole]]},
            {"type": "Point", "coordinates": [x, y, 77]},
        ]
        features = [
            {
                "type": "Feature",
                "id": 3,
                "properties": {"coordinates": [1, 2], "name": "é"},
                "geometry": geometry,
            }
            for geometry in ({"type": "GeometryCollection", "geometries": parts}, None)
        ]
        return {"type": "FeatureCollection", "bbox": [x, y, x + 8, y + 8], "features": features}

    assert mapped(document(0, 0)) == document(10, 0.25)


@pytest.mark.parametrize("crs", [None, "urn:ogc:def:crs:EPSG::3857"])
def test_geojson_on_georeferenced_images_stays_in_its_own_system(mapped, crs):
    before, after = np.transpose(
        rasterio.warp.transform("EPSG:32618", crs or "EPSG:4326", [500900, 501200], [3999000, 3998992.5])
    ).tolist()
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    found = mapped(
        {"type": "Point", "coordinates": before, **named}, SHIFT.between(reference=UTM, moving=UTM)
    )
    assert_allclose(found["coordinates"], after, rtol=1e-11)


@pytest.mark.parametrize("point", [[-70, 40], [500, 400]])
def test_pixels_are_not_taken_for_degrees(mapped, point):
    with pytest.raises(InputError, match='coordinates="pixels"'):
        mapped({"type": "Point", "coordinates": point}, SHIFT.between(reference=UTM, moving=UTM))


FINE, COARSE = (Frame((100, 100), pixel_size=PixelSize(size, size)) for size in (0.0005, 0.002))
ZOOM = Planar([[4, 0, 1.5 + 10], [0, 4, 1.5]], reference=FINE, moving=COARSE)


@pytest.mark.parametrize(
    ("header", "options", "after"),
    [
        ("x,y", {"units": "um", "coordinates": "corners"}, "13,4"),
        ("x,y", {"units": "um"}, "13.75,4.75"),
        ("x [nm],y [nm]", {"coordinates": "corners"}, "5008,4"),
        ("Centroid X \N{MICRO SIGN}m,Centroid Y \N{MICRO SIGN}m", {"coordinates": "corners"}, "13,4"),
        ("u_um,v_um", {"coordinates": "corners", "columns": ("u_um", "v_um")}, "13,4"),
    ],
)
def test_points_may_be_lengths(mapped, header, options, after):
    assert mapped(f"{header}\n8,4\n", ZOOM, **options) == f"{header}\n{after}\n"


def test_lengths_need_pixel_sizes_and_one_unit(mapped):
    with pytest.raises(InputError, match="need both images' pixel sizes"):
        mapped("x (um),y (um)\n1,2\n")
    with pytest.raises(InputError, match="both nm and um"):
        mapped("x [nm],y [nm]\n1,2\n", ZOOM, units="um")


@pytest.mark.parametrize("table", ["x;y\n1.234;567\n", "x\ty\tarea\n1.234\t567\t12,5\n"])
def test_a_point_that_may_mark_thousands_is_refused(mapped, table):
    with pytest.raises(InputError, match=r"line 2: the point in '1\.234'"):
        mapped(table)


@pytest.mark.parametrize("table", ["x;y;area\n1.234;567;12.5\n", "x;y\n1.234;0.567\n", "x,y\n1.234,567\n"])
def test_a_point_is_decimal_where_the_table_shows_it(mapped, table):
    assert "11.234" in mapped(table)
