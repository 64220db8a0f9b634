import csv
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageCms
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

import regkit
from regkit import Planar, RegkitWarning, read_image, warp, write_image
from regkit.cli import main
from regkit.exports import correct_georeferencing
from regkit.files.saved import save_transform
from regkit.geometry.matrices import translation
from regkit.synthetic import two_contrast_pair

pytestmark = pytest.mark.filterwarnings(
    "error::regkit.RegkitWarning", "ignore::rasterio.errors.NotGeoreferencedWarning"
)
PLACE = Affine(10, 0, 500_000, 0, -10, 5_000_000)
BANDS = np.random.default_rng(0).integers(1, 250, (4, 48, 60)).astype("u2")
SCENE = two_contrast_pair(140).reference.astype("u2") + 1


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def raster(name, bands=BANDS, **profile):
    bands = bands.reshape(-1, *bands.shape[-2:])
    size = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    file = rasterio.open(name, "w", **size, **{"crs": "EPSG:32633", "transform": PLACE} | profile)
    file.write(bands)
    return file


def apply(source, output, shift=(0, 0), *flags, reference=None, moving=None):
    frames = {
        "reference": read_image(reference or source).frame,
        "moving": read_image(moving or source).frame,
    }
    save_transform("T.json", Planar(translation(*shift), **frames), overwrite=True)
    assert main(["apply", "T.json", source, "-o", output, *flags]) == 0
    return rasterio.open(output)


def said(file):
    names = (
        "crs",
        "transform",
        "nodata",
        "dtypes",
        "scales",
        "offsets",
        "units",
        "descriptions",
        "colorinterp",
    )
    tags = [
        file.tags(band, ns=domain)
        for band in range(file.count + 1)
        for domain in (None, "IMAGERY", "xml:XMP")
    ]
    tags[0].setdefault("AREA_OR_POINT", "Area")
    return {name: getattr(file, name) for name in names} | {"tags": tags}


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.tif", "GTiff", {"compress": "lzw", "predictor": 2, "interleave": "band"}),
        ("a.tif", "GTiff", {"tiled": True, "blockxsize": 32, "blockysize": 32, "copy_src_overviews": True}),
        ("a.tif", "GTiff", {"profile": "baseline"}),  # All is then in a sidecar.
        ("a.tif", "COG", {"compress": "zstd", "blocksize": 128}),
        ("a.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
    ],
)
def test_all_that_gdal_says_is_kept(name, driver, options, capsys):
    with raster("full.tif", np.tile(BANDS, (3, 3)), nodata=0) as file:
        file.scales, file.offsets, file.units = (2e-5, 1, 1, 3), (-0.2, 0, 0, 0), ("K", "m", "m", "m")
        file.descriptions = "blue", "green", "red", "proche infrarouge é"
        file.colorinterp = [ColorInterp[role] for role in ("blue", "green", "red", "undefined")]
        file.update_tags(ACQUIRED="2024-05-17", AREA_OR_POINT="Point", TIFFTAG_COPYRIGHT="CC BY")
        file.update_tags(ns="IMAGERY", CLOUDCOVER="3")
        file.update_tags(ns="xml:XMP", **{"<x a": '"1"/>'})
        file.update_tags(2, WAVELENGTH="560")
        file.build_overviews([2])
    rasterio.shutil.copy("full.tif", name, driver=driver, **options)
    with apply(name, f"out_{name}") as out, rasterio.open(name) as source:
        assert said(out) == said(source)
        assert not capsys.readouterr().err
        assert_array_equal(out.read(), source.read())
        assert out.overviews(1) == source.overviews(1)
        if driver != "JP2OpenJPEG":
            assert out.tags(ns="IMAGE_STRUCTURE") == source.tags(ns="IMAGE_STRUCTURE")
            assert out.block_shapes == source.block_shapes


def test_a_scan_keeps_its_credits_and_its_profile_on_a_map():
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    scan = PIL.Image.fromarray(np.dstack(BANDS[:3]).astype("u1"))
    scan.save("scan.tif", icc_profile=profile, description="sheet 12", tiffinfo={315: "Survey", 271: "Zeiss"})
    raster("ref.tif").close()
    image = read_image("scan.tif")
    with pytest.warns(RegkitWarning, match="without its input's other TIFF tags$"):
        write_image("out.tif", warp(image, Planar(reference=read_image("ref.tif").frame)))
    with PIL.Image.open("out.tif") as out:
        assert (out.info["icc_profile"], out.tag_v2[270], out.tag_v2[315]) == (profile, "sheet 12", "Survey")


def test_white_stays_zero():
    raster("a.tif", BANDS[0], photometric="miniswhite").close()
    with apply("a.tif", "out.tif") as out:
        assert out.tags(ns="IMAGE_STRUCTURE")["MINISWHITE"] == "YES"
        assert_array_equal(out.read(1), BANDS[0])


def test_stale_statistics_go_and_a_chosen_band_keeps_its_own():
    with raster("a.tif") as file:
        file.scales = 1, 2, 3, 4
        file.update_tags(3, STATISTICS_MEAN="9", WAVELENGTH="665")
    with apply("a.tif", "out.tif", (1, 0), "--channel", "2") as out:
        assert (out.scales, out.tags(1)) == ((3,), {"WAVELENGTH": "665"})


def test_a_reference_with_no_place_gives_none_and_that_is_said(capsys):
    with raster("a.tif", BANDS[0]) as file:
        file.scales = [0.5]
    write_image("ref.png", BANDS[0])
    with apply("a.tif", "out.tif", (1, 0), reference="ref.png") as out:
        assert (out.crs, out.scales) == (None, (0.5,))
    assert "no georeferencing" in capsys.readouterr().err
    with pytest.warns(RegkitWarning, match="cannot hold georeferencing or the bands' scale"):
        write_image("a.npy", read_image("a.tif"))


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_picture_is_placed_by_its_sidecars(name):
    write_image(name, BANDS[0].astype("u1"))
    Path("a.wld").write_text("10\n0\n0\n-10\n500005\n4999995\n")
    Path(f"{name}.aux.xml").write_text(
        "<PAMDataset><SRS>EPSG:32633</SRS>"
        '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    with apply(name, f"out_{name}", (1, 0)) as out:
        assert (out.transform, out.crs.to_epsg(), out.scales) == (PLACE, 32633, (2,))


def test_classes_keep_their_colours_and_names():
    classes = np.where(BANDS[0] > 125, 1, 3).astype("u1") + (BANDS[1] > 125)
    with raster("a.tif", classes) as file:
        file.write_colormap(1, {1: (0, 90, 0), 3: (0, 0, 200)})
    names = "<CategoryNames><Category /><Category>forêt</Category></CategoryNames>"
    Path("a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{names}</PAMRasterBand></PAMDataset>', "utf-8"
    )
    with apply("a.tif", "out.tif", (0.3, 0.4)) as out:
        assert_array_equal(out.read(1), classes)
        assert out.colormap(1)[3] == (0, 0, 200, 255)
    assert read_image("a.tif").grey()[classes == 3] == pytest.approx(0.114 * 200)
    assert names in Path("out.tif.aux.xml").read_text("utf-8")


def test_ground_control_and_rpcs_are_the_references():
    points = [
        GroundControlPoint(row, col, 15 + col / 1e3, 45 - row / 1e3, 7)
        for row, col in ((0, 0), (9, 50), (40, 3))
    ]
    terms, one = np.eye(20).tolist(), np.eye(20)[0].tolist()
    rpcs = RPC(0, 1, 45, 0.1, one, terms[2], 24, 24, 15, 0.1, one, terms[1], 30, 30)
    raster("ref.tif", BANDS[0], transform=None, crs="EPSG:4326", gcps=points, rpcs=rpcs).close()
    raster("a.tif").close()
    with apply("a.tif", "out.tif", (-5, -2), "--canvas", "union", reference="ref.tif") as out:
        assert [(p.row - 2, p.col - 5, p.x, p.z) for p in out.gcps[0]] == [
            (p.row, p.col, p.x, p.z) for p in points
        ]
        assert out.gcps[1].to_epsg() == 4326
        with RPCTransformer(out.rpcs) as new, RPCTransformer(rpcs) as old:
            assert_allclose(new.xy(12, 25), old.xy(10, 20))


def test_a_mask_beside_the_raster_is_honoured_and_follows_a_corrected_copy():
    clear = BANDS[0] > 40
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), raster("a.tif", BANDS[0]) as file:
        file.write_mask(clear)
    Path("a.tif.aux.xml").write_text(
        "<PAMDataset><SRS>EPSG:32633</SRS><GeoTransform>500100,10,0,5000000,0,-10</GeoTransform>"
        '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    with apply("a.tif", "out.tif", (1, 0)) as out:
        assert_array_equal(out.read_masks(1)[:, 1:] > 0, clear[:, :-1])
    with apply("a.tif", "placed.tif", (1, 0), "--georeferencing-only") as out:
        assert (out.transform.c, out.scales) == (500_110, (2,))
        assert_array_equal(out.read_masks(1) > 0, clear)


def test_a_corrected_copy_is_still_cloud_optimized():
    raster("a.tif", np.tile(BANDS, (3, 3)), driver="COG", blocksize=128).close()
    frame = read_image("a.tif").frame
    correct_georeferencing("a.tif", "out.tif", Planar(translation(1, 0), reference=frame, moving=frame))
    with rasterio.open("out.tif") as out:
        assert (out.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], out.overviews(1), out.transform.c) == (
            "COG",
            [2],
            500_010,
        )


@pytest.mark.parametrize(("size", "left", "side"), [(60, 0, 10), (5, 0, 120), (10, 120, 24)])
def test_another_band_of_the_scene_is_placed_by_its_georeferencing(size, left, side):
    raster("a.tif", np.tile(BANDS[0], (2, 1))[:60]).close()
    eastings = np.tile(left + size * (np.arange(side) + 0.5), (side, 1))
    raster("band.tif", eastings, transform=Affine(size, 0, 500_000 + left, 0, -size, 5_000_000)).close()
    with apply("band.tif", "out.tif", (2.5, 0), reference="a.tif", moving="a.tif") as out:
        assert (out.res, out.bounds) == ((size, size), (500_000, 4_999_400, 500_600, 5_000_000))
        assert next(out.sample([(500_240 + size / 2, 4_999_900)])) == pytest.approx(240 + size / 2 - 25)
        transform = regkit.load_transform("T.json")
        assert_array_equal(warp(read_image("band.tif"), transform), out.read(1))


@pytest.mark.parametrize("nodata", [None, 0])
def test_a_stack_of_scenes_is_written_as_bands_on_the_anchors_grid(nodata):
    for n, (left, error) in enumerate([(0, 0), (40, 2), (10, 0)]):
        place = Affine(10, 0, 500_000 + 10 * (left + error), 0, -10, 5_000_000)
        with raster(f"day{n}.tif", SCENE[:100, left : left + 100], transform=place, nodata=nodata) as file:
            file.scales = [n + 1]
            file.update_tags(DAY=n)
    arguments = ["day0.tif", "day1.tif", "day2.tif", "--model", "translation", "--limits", "shift=5"]
    assert main(["stack", *arguments, "--reference", "2", "-o", "out.tif"]) == 0
    with rasterio.open("out.tif") as out:
        assert (out.transform.c, out.crs.to_epsg(), out.scales) == (500_100, 32633, (1, 2, 3))
        assert (out.descriptions, out.tags(2)["DAY"]) == (("day0", "day1", "day2"), "1")
        bands = out.read(masked=True)
    assert bands.count(axis=(1, 2)).tolist() == [9000, 7000, 10_000]
    assert abs(bands.astype(float) - SCENE[:100, 10:110]).mean() < 0.3
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["east_m"]) for row in rows] == pytest.approx([0, -20, 0], abs=0.5)
    assert main(["stack", "out.tif", "-o", "again.tif"]) == 0
    with rasterio.open("again.tif") as again:
        assert (again.transform.c, again.scales, again.descriptions[1]) == (500_100, (1, 2, 3), "day1")
        assert again.read(1, masked=True).count() == 9000


def test_a_batch_replaces_the_sidecars_that_it_wrote():
    raster("ref.tif", SCENE[:100, :100]).close()
    Path("pairs.csv").write_text("reference,moving\nref.tif,a.png\n")
    for shift in (2, 4):
        write_image("a.png", SCENE[:100, shift : shift + 100], overwrite=True)
        assert main(["batch", "pairs.csv", "-o", "out", "--model", "translation"]) == 0
        (output,) = (path for path in Path("out").rglob("*.png"))
        with rasterio.open(output) as out:
            assert out.transform == PLACE
    (row,) = csv.DictReader(Path("out/summary.csv").read_text("utf-8-sig").splitlines())
    assert 0 < float(row["rmse_m"]) < 3


def test_each_band_keeps_its_own_mask():
    raster("a.tif", BANDS[:2].astype("u1")).close()
    masks = np.full((2, 48, 60), 255, "u1")
    masks[0, :10], masks[1, 30:] = 0, 0
    with raster("a.tif.msk", masks, driver="GTiff") as file:
        file.update_tags(INTERNAL_MASK_FLAGS_1="0", INTERNAL_MASK_FLAGS_2="0")
    with apply("a.tif", "out.tif", (2, 0)) as out:
        assert_array_equal(out.read_masks(), np.pad(masks, [(0, 0), (0, 0), (2, 0)])[..., :60])
        assert_array_equal(out.read()[..., 2:], (BANDS[:2] * (masks > 0))[..., :-2])
    assert_array_equal(read_image("a.tif", channel=1).mask, masks[1] > 0)


@pytest.mark.parametrize("name", ["out.png", "out.jpg"])
def test_a_placed_picture_marks_its_gaps(name):
    raster("a.tif", BANDS[0].astype("u1")).close()
    with apply("a.tif", name, (2, 0)) as out:
        assert out.read_masks(1)[0].tolist() == [0] * 2 + [255] * 58


@pytest.mark.parametrize(("name", "driver"), [("a.jp2", "JP2OpenJPEG"), ("a.png", "PNG"), ("a.jpg", "JPEG")])
def test_other_formats_are_corrected_with_their_bytes_untouched(name, driver):
    degrees = Affine(0.01, 0, 15, 0, -0.01, 45)
    raster(name, BANDS[0].astype("u1"), driver=driver, crs="EPSG:4326", transform=degrees).close()
    with apply(name, f"placed-{name}", (3, 1), "--georeferencing-only") as out:
        assert_allclose(out.transform.to_gdal(), (15.03, 0.01, 0, 44.99, 0, -0.01))
        assert out.crs == "EPSG:4326"
    assert Path(f"placed-{name}").read_bytes() == Path(name).read_bytes()


def test_classes_that_only_their_pixels_show_are_not_blended_in_overviews():
    with raster("a.tif", (BANDS[0] % 4 * 50).repeat(5, 0).repeat(5, 1)) as file:
        file.build_overviews([2])
        file.update_tags(EXIF_Model="a drone's")
    with apply("a.tif", "out.tif", (0.4, 0)) as out:
        assert out.tags()["EXIF_Model"] == "a drone's"
    with rasterio.open("out.tif", overview_level=0) as overview:
        assert set(np.unique(overview.read())) == {0, 50, 100, 150}


def test_the_report_gives_the_correction():
    raster("r.tif", SCENE[:120, :120]).close()
    raster("m.tif", SCENE[2:122, 3:123]).close()
    result = regkit.register("r.tif", "m.tif", model="translation")
    result.report("r.html")
    ground, page = result.to_dict()["ground"], Path("r.html").read_text(encoding="utf-8")
    assert_allclose([ground["east"], ground["north"]], [30, -20], atol=0.5)
    assert all(f"<td>{ground[name]:.2f} m</td>" in page for name in ("east", "north", "rmse", "ce90"))
