from pathlib import Path

import numpy as np
import pytest
import rasterio

from regkit import InputError, write_image
from regkit.files.atomic import check_outputs

PIXELS = np.full((32, 32), 200, np.uint8)
PLACE = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)
WORLD = "10\n0\n0\n-10\n500005\n4999995\n"
PAM = "<PAMDataset><GeoTransform>500000,10,0,5000000,0,-10</GeoTransform></PAMDataset>"
MAPINFO = """!table
!version 300
Definition Table
  File "a.tif"
  Type "RASTER"
  (500000,5000000) (0,0) Label "1",
  (500320,5000000) (32,0) Label "2",
  (500000,4999680) (0,32) Label "3"
"""

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("name", "sidecar", "text"),
    [
        *((name, f"{name}.aux.xml", PAM) for name in ("a.tif", "a.png", "a.jpg")),
        *(("a.tif", f"a.{ending}", WORLD) for ending in ("tfw", "TFW", "tifw", "wld")),
        ("a.tiff", "a.tiffw", WORLD),
        ("a.png", "a.pgw", WORLD),
        ("a.jpg", "a.jgw", WORLD),
        ("a.tif", "a.tab", MAPINFO),
    ],
)
def test_gdal_does_not_put_a_new_image_where_the_old_one_lay(name, sidecar, text):
    write_image(name, PIXELS)
    Path(sidecar).write_text(text)
    with rasterio.open(name) as raster:
        assert raster.transform.almost_equals(PLACE)
    write_image(name, PIXELS, overwrite=True)
    assert names() == [name]


@pytest.mark.parametrize("kind", ["TIFF_USE_OVR", "USE_RRD"])
def test_overviews_and_masks_go_with_their_raster(kind):
    write_image("a.tif", PIXELS)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, **{kind: True}), rasterio.open("a.tif", "r+") as raster:
        raster.write_mask(PIXELS == 0)
        raster.build_overviews([2])
    assert len(names()) > 2
    write_image("a.tif", PIXELS, overwrite=True)
    assert names() == ["a.tif"]


def test_a_sidecar_is_removed_only_on_request_and_never_if_it_is_an_input():
    Path("a.tif.msk").touch()
    with pytest.raises(InputError, match=r"a\.tif\.msk would be taken to describe"):
        write_image("a.tif", PIXELS)
    with pytest.raises(InputError, match="is an input"):
        check_outputs(["a.tif"], inputs=["a.tif.msk"], overwrite=True)
    assert names() == ["a.tif.msk"]


def test_other_files_sidecars_and_namesakes_stay():
    others = ["a.aux", "a.pgw", "a.png", "a.prj", "a.shp", "a.tab", "a.xml"]
    for name in others:
        Path(name).write_text("mine")
    write_image("a.tif", PIXELS, overwrite=True)
    assert names() == sorted([*others, "a.tif"])
    Path("a.wld").write_text(WORLD)
    with pytest.raises(InputError, match=r"a\.wld may belong to a\.png"):
        write_image("a.tif", PIXELS, overwrite=True)
    assert "a.wld" in names()
