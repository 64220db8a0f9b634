"""Huge images, with the thresholds lowered: each lazy path must give what the plain one gives."""

import pickle

import numpy as np
import pytest
import rasterio
import tifffile

import regkit
from regkit import InputError, Planar, read_image, warp, write_image
from regkit.cli import main
from regkit.files.formats import header
from regkit.files.formats.tiff import segments, writing
from regkit.files.read import as_image
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import rotation, scaling, translation
from regkit.images import windows
from regkit.kernels.plane import GRAIN
from regkit.synthetic import two_contrast_pair
from regkit.warping import tiles

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(1, 60000, (83, 117), np.uint16)
COLOUR = RANDOM.integers(1, 255, (83, 117, 3), np.uint8)
PLANES = RANDOM.integers(1, 60000, (2, 5, 83, 117), np.uint16)
HOLES = RANDOM.random(GREY.shape) < 0.1
PALETTE = RANDOM.integers(0, 65535, (3, 256), np.uint16)
TILED = {"tile": (16, 32), "compression": "zlib"}
TURN = Planar(translation(9.3, -11.2) @ rotation(0.3) @ scaling(0.9), reference=Frame((90, 101)))
PLACE = {"transform": rasterio.Affine(10, 0, 500000, 0, -10, 4000000), "crs": "EPSG:32633"}


@pytest.fixture
def shrink(monkeypatch):
    """After this is called, the images here count as huge."""

    def lower():
        monkeypatch.setattr(windows, "HUGE", 4000)
        monkeypatch.setattr(windows, "BLOCK", (32, 48))
        monkeypatch.setattr(writing, "TILE", 16)
        monkeypatch.setattr(segments, "RUN", 5000)
        monkeypatch.setattr(tiles, "HUGE_TILE", 40)
        monkeypatch.setattr(tiles, "HUGE_WINDOW", 48)

    return lower


def assert_same(found, expected, tolerance=0):
    assert found.pixels.dtype == expected.pixels.dtype
    np.testing.assert_allclose(found.pixels * 1.0, expected.pixels * 1.0, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(found.mask, expected.mask)
    for name in ("frame", "colour", "alpha", "nodata"):
        assert getattr(found, name) == getattr(expected, name)


def save_placed(path, pixels, mask=None, **profile):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    tiling = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    with rasterio.open(
        path, "w", "GTiff", dtype=bands.dtype, **shape, **tiling, **PLACE, **profile
    ) as raster:
        raster.write(bands)
        if mask is not None:
            raster.write_mask(mask)
    return path


LAYOUTS = {
    "plain": (GREY, {}, {}),
    "tiled": (GREY, TILED, {}),
    "big-endian": (GREY, {"byteorder": ">"}, {}),
    "big-endian tiles": (GREY, {"byteorder": ">", "tile": (16, 16)}, {}),
    "strips": (GREY, {"rowsperstrip": 7, "compression": "lzw", "predictor": True}, {}),
    "bits": (HOLES, {"rowsperstrip": 7, "compression": "zlib"}, {}),
    "white is zero": (GREY, {**TILED, "photometric": "miniswhite"}, {}),
    "nan": (np.where(HOLES, np.nan, GREY).astype(np.float32), TILED, {}),
    "jpeg": (COLOUR, {"tile": (32, 32), "compression": "jpeg"}, {}),
    "planar": (COLOUR.transpose(2, 0, 1), {**TILED, "photometric": "rgb", "planarconfig": "separate"}, {}),
    "alpha": (np.dstack([COLOUR, ~HOLES * np.uint8(255)]), TILED, {}),
    "four bands": (np.dstack([COLOUR, COLOUR[..., 0]]), TILED, {}),
    "palette": (COLOUR[..., 0], {**TILED, "colormap": PALETTE}, {}),
    "labels": (COLOUR[..., 0], {**TILED, "colormap": PALETTE}, {"labels": True}),
    "ome": (PLANES, {**TILED, "ome": True, "metadata": {"axes": "TCYX"}}, {"page": 1}),
    "imagej": (PLANES, {"imagej": True, "metadata": {"axes": "TCYX"}}, {"page": 1, "channel": 3}),
    "hyperstack": (PLANES, {"imagej": True, "metadata": {"axes": "TCYX"}}, {"page": 1}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_lazy_tiff_is_read_and_written_as_a_small_one_is(tmp_path, shrink, layout):
    pixels, saving, reading = LAYOUTS[layout]
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, **saving)
    expected = read_image(path, **reading)
    shrink()
    image = pickle.loads(pickle.dumps(read_image(path, **reading)))
    for window, stride in ((np.s_[13:70, 31:], 1), (np.s_[5:, 3:111], 7), (np.s_[82:, 116:], 1)):
        part = image.crop(window, stride)
        np.testing.assert_array_equal(part.pixels, expected.pixels[window][::stride, ::stride])
        np.testing.assert_array_equal(part.mask, expected.mask[window][::stride, ::stride])
    write_image(copy := tmp_path / "b.tif", image)
    assert image.lazy
    assert_same(image, expected)
    with tifffile.TiffFile(copy) as file:
        assert file.pages[0].is_tiled != file.is_imagej
    assert_same(read_image(copy, labels="labels" in reading), expected)


def test_a_window_decodes_only_its_own_tiles(tmp_path, shrink, monkeypatch):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, **TILED)
    loaded, load = [], segments._load
    monkeypatch.setattr(segments, "_load", lambda *given: loaded.append(given[-2:]) or load(*given))
    shrink()
    image = read_image(path)
    loaded.clear()
    for _ in range(2):
        image.crop(np.s_[20:40, 40:60])
    assert sorted(loaded) == [(1, 1), (2, 1)]


def test_a_turned_tiff_is_read_whole(tmp_path, shrink):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, extratags=[(274, "H", 1, 3)], **TILED)
    shrink()
    np.testing.assert_array_equal(read_image(path).pixels, GREY[::-1, ::-1])


@pytest.mark.parametrize("gaps", ["none", "nodata", "sparse", "mask", "one band"])
def test_a_geotiff_is_warped_and_written_with_its_place_and_gaps(tmp_path, shrink, gaps):
    pixels = np.dstack([GREY, GREY // 2 + 1])
    if gaps in ("nodata", "sparse", "one band"):
        pixels[30:70, 60:100, : 1 if gaps == "one band" else 2] = 0
    profile = {"none": {}, "mask": {"mask": ~HOLES}, "sparse": {"nodata": 0, "sparse_ok": True}}
    path = save_placed(tmp_path / "a.tif", pixels, **profile.get(gaps, {"nodata": 0}))
    source = read_image(path)
    shift = Planar(translation(-7.25, 3.25), reference=source.frame)
    write_image(tmp_path / "small.tif", warp(source, shift))
    expected = read_image(tmp_path / "small.tif")
    shrink()
    image = read_image(path)
    write_image(tmp_path / "huge.tif", aligned := warp(image, shift))
    assert image.lazy
    assert aligned.lazy
    found = read_image(tmp_path / "huge.tif")
    # Where two valid pixels are equally near a gap, which of them is spread into it depends on the window.
    assert_same(found, expected, 60000 if gaps == "mask" else 1)
    assert np.mean(np.abs(found.pixels * 1.0 - expected.pixels) > 1) < 0.01
    assert found.frame.geo == source.frame.geo
    assert not found.mask[:3].any()


@pytest.mark.parametrize("options", [{}, {"labels": True}, {"interpolation": "cubic"}, {"canvas": "union"}])
def test_a_lazy_warp_has_no_seams(tmp_path, shrink, options):
    tifffile.imwrite(path := tmp_path / "a.tif", COLOUR, **TILED)
    expected = warp(read_image(path), TURN, **options)
    shrink()
    aligned = warp(read_image(path), TURN, **options)
    assert aligned.lazy
    np.testing.assert_array_equal(aligned.validity().pixels, expected.mask * 255)
    assert_same(aligned, expected, 1 + 2 * GRAIN * COLOUR.max())


def test_a_lazy_warp_fills_with_nan_if_a_late_block_holds_one(tmp_path, shrink):
    pixels = GREY.astype(np.float32)
    pixels[-1, -1] = np.nan
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, **TILED)
    shrink()
    aligned = warp(read_image(path), TURN)
    np.testing.assert_array_equal(np.isnan(aligned.pixels), ~aligned.mask)


def test_a_lazy_warp_does_not_follow_later_changes_to_its_source(shrink):
    source = as_image(GREY[:40, :40].copy())
    expected = warp(source, TURN)
    shrink()
    aligned = warp(source, TURN)
    source.pixels[:] = 0
    assert_same(aligned, expected, 1 + 2 * GRAIN * GREY.max())


def test_masks_and_gaps_of_huge_arrays_are_found_by_the_window(shrink):
    pixels, chosen = np.where(HOLES, np.nan, GREY), GREY > 9000
    shrink()
    np.testing.assert_array_equal(as_image(pixels).mask, ~HOLES)
    np.testing.assert_array_equal(as_image(np.ma.MaskedArray(GREY, HOLES)).mask, ~HOLES)
    np.testing.assert_array_equal(as_image(pixels, mask=chosen).mask, chosen & ~HOLES)


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: tifffile.imwrite(path, GREY + 1)])
def test_a_file_that_changes_while_in_use_is_noticed(tmp_path, shrink, harm):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, **TILED)
    shrink()
    image, kept = read_image(path), read_image(path)
    assert kept.pixels.shape == GREY.shape
    harm(path)
    with pytest.raises(InputError, match=r"a\.tif: it was changed or removed while in use"):
        write_image(tmp_path / "b.tif", image)
    assert not (tmp_path / "b.tif").exists()
    np.testing.assert_array_equal(kept.crop(np.s_[:9, :9]).pixels, GREY[:9, :9])


def test_a_damaged_file_gives_one_line(tmp_path, shrink):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, **TILED)
    with tifffile.TiffFile(path) as file:
        at = file.pages[0].dataoffsets[-2]
    data = path.read_bytes()
    shrink()
    path.write_bytes(data[:at])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
    path.write_bytes(data[:at] + bytes(20) + data[at + 20 :])
    with pytest.raises(InputError, match=r"a\.tif: cannot be read as TIFF"):
        regkit.register(path, GREY)


def test_a_lazy_tiff_passes_the_limit_for_whole_images_but_not_one_that_is_given(
    tmp_path, shrink, monkeypatch
):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, **TILED)
    shrink()
    monkeypatch.setattr(header, "MAX_PIXELS", 5000)
    assert read_image(path).frame.shape == GREY.shape
    with pytest.raises(InputError, match="past the limit of 6,000"):
        read_image(path, max_pixels=6000)
    monkeypatch.setattr("regkit.files.write.MAX_PIXELS", 5000)
    with pytest.raises(InputError, match="PNG cannot hold more than 5,000 pixels"):
        write_image(tmp_path / "a.png", read_image(path))


def test_the_commands_never_hold_a_huge_image_whole(tmp_path, monkeypatch):
    pair = two_contrast_pair(256, angle=20, seed=1)
    monkeypatch.chdir(tmp_path)
    for name in ("reference", "moving"):
        tifffile.imwrite(f"{name}.tif", getattr(pair, name), tile=(64, 64))
    monkeypatch.setattr(windows, "HUGE", 250**2)
    monkeypatch.setattr(windows, "BLOCK", (64, 128))
    monkeypatch.setattr(writing, "TILE", 32)
    monkeypatch.setattr("regkit.engine.reduced.LEAST_SIDE", 32)
    with monkeypatch.context() as strict:
        for name in ("pixels", "mask"):
            held = getattr(regkit.Image, name).fget
            refusing = property(
                lambda image, held=held: pytest.fail("read whole") if image.lazy else held(image)
            )
            strict.setattr(regkit.Image, name, refusing)
        outputs = ["-o", "a.tif", "--valid", "valid.tif", "--transform", "t.json"]
        assert main(["register", "reference.tif", "moving.tif", *outputs]) == 0
        assert main(["apply", "t.json", "moving.tif", "-o", "b.tif", "--valid", "valid-b.tif"]) == 0
    expected = warp(pair.moving, regkit.load_transform("t.json"), masked=True)
    for name, valid in (("a.tif", "valid.tif"), ("b.tif", "valid-b.tif")):
        np.testing.assert_allclose(
            tifffile.imread(name) * 1.0, expected.data, atol=1 + 2 * GRAIN * expected.max()
        )
        np.testing.assert_array_equal(tifffile.imread(valid) == 0, expected.mask)
