import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

from regkit.base.errors import InputError
from regkit.files.formats.tiff import writing
from regkit.files.read import read_image
from regkit.files.write import write_image
from regkit.geometry.frame import Frame, Georeference, PixelSize
from regkit.images.image import Image

DATA = np.random.default_rng(0).integers(1, 120, (20, 30, 5))
GEO = Georeference((5e5, 30, 0, 4e6, 0, -30), rasterio.CRS.from_epsg(32618).to_wkt())


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [
        *(("a.png", dtype, 0) for dtype in ("?", "u1", "u2")),
        *(("a.png", dtype, slice(3)) for dtype in ("u1", "u2")),
        *(("a.tif", dtype, 0) for dtype in ("?", "i1", "i8", "f2", "f8", "c8")),
        *(("a.tif", dtype, slice(count)) for dtype in ("u2", "f4") for count in (2, 3, 4, 5)),
        ("a.NPY", "f4", slice(5)),
        ("a.nii.gz", "i8", 0),
        ("a.fits", "u2", 0),
    ],
)
def test_pixels_come_back_as_they_were(tmp_path, name, dtype, channels):
    pixels = (DATA[..., channels] * 300 + 1).astype(dtype)
    write_image(tmp_path / name, pixels)
    image = read_image(tmp_path / name, channel_axis=-1 if name == "a.NPY" else None)
    assert_array_equal(image.pixels, pixels, strict=True)
    assert image.mask.all()


@pytest.mark.parametrize(("name", "geo"), [("a.png", None), ("a.tif", None), ("a.tif", GEO)])
@pytest.mark.parametrize("alpha", [True, False])
def test_missing_pixels_stay_missing(tmp_path, name, geo, alpha):
    pixels, keep = DATA[..., :4].astype(np.uint16), DATA[..., 0] > 30
    pixels[..., 3] *= keep
    frame = Frame((20, 30), geo=geo)
    image = (
        Image.of(pixels, frame, colour=True, alpha=True)
        if alpha
        else Image.of(pixels[..., 3], frame, nodata=0)
    )
    write_image(tmp_path / name, image)
    assert_array_equal(read_image(tmp_path / name).mask, keep)
    assert_array_equal(read_image(tmp_path / name), image)


def test_a_geotiff_keeps_its_place_and_its_mask(tmp_path):
    keep = DATA[..., 0] > 30
    write_image(tmp_path / "a.tif", Image.of(DATA.astype(np.int16), Frame((20, 30), geo=GEO), mask=keep))
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert (raster.crs.to_epsg(), raster.transform.to_gdal()) == (32618, GEO.geotransform)
    image = read_image(tmp_path / "a.tif")
    assert image.frame.geo == GEO
    assert_array_equal(image.mask, keep)


@pytest.mark.parametrize("name", ["a.tif", "a.nii"])
def test_pixel_size_is_kept(tmp_path, name):
    write_image(
        tmp_path / name, Image.of(DATA[..., 0].astype("f4"), Frame((20, 30), pixel_size=PixelSize(0.5, 2)))
    )
    size = read_image(tmp_path / name).frame.pixel_size
    assert (size.x, size.y, size.unit) == pytest.approx((0.5, 2, "mm"))


def test_a_large_tiff_is_a_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BIGTIFF_BYTES", DATA.nbytes - 1)
    write_image(tmp_path / "a.tif", DATA)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.is_bigtiff


@pytest.mark.parametrize(
    ("name", "pixels", "labels", "cause"),
    [
        ("a.png", DATA[..., 0].astype("f4"), False, "PNG cannot hold float32"),
        ("a.png", DATA[..., :4].astype("u1"), False, "4 channels"),
        ("a.jpg", DATA[..., 0].astype("u2"), False, "JPEG cannot hold uint16"),
        ("a.jpg", DATA[..., 0].astype("u1"), True, "labels"),
        ("a.dcm", DATA[..., 0], False, "no patient"),
    ],
)
def test_a_format_that_cannot_hold_the_pixels_is_refused(tmp_path, name, pixels, labels, cause):
    with pytest.raises(InputError, match=cause):
        write_image(tmp_path / name, pixels, labels=labels)
    assert not list(tmp_path.iterdir())


def test_a_class_map_keeps_its_colours_and_needs_no_crs(tmp_path):
    frame, palette = Frame((20, 30), geo=Georeference(GEO.geotransform)), DATA[0, :, :3].astype(np.uint8)
    classes = Image((DATA[..., 0] % 30).astype(np.uint8), np.ones((20, 30), bool), frame, palette=palette)
    write_image(tmp_path / "a.tif", classes)
    image = read_image(tmp_path / "a.tif")
    assert image.frame.geo == frame.geo
    assert_array_equal(image, classes)
    assert_array_equal(image.palette[:30], palette)
