import pickle
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, StdDevUncertainty
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal

import regkit
import regkit.stack
from regkit import Planar, RegkitWarning, read_image, warp, write_image
from regkit.cli import main
from regkit.files.saved import save_transform
from regkit.files.start import start_from
from regkit.geometry.matrices import resizing, translation
from regkit.warping import at_resolution

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning", "ignore::astropy.wcs.FITSFixedWarning")
NOISE = np.random.default_rng(0).integers(1, 120, (40, 50))
CORNERS = np.array([[0.0, 0], [49, 0], [20, 39]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sky(form="CD", *, x=20.0, y=25.0, angle=0.0, scale=1.0, flip=-1):
    header = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 83.8, "CRVAL2": -5.4})
    header.update(CRPIX1=x + 1, CRPIX2=y + 1)
    step, (c, s) = scale / 3600, (np.cos(np.radians(angle)), np.sin(np.radians(angle)))
    if form == "CROTA":
        header.update(CDELT1=flip * step, CDELT2=step, CROTA2=angle)
    elif form == "PC":
        header.update(CDELT1=flip * step, CDELT2=step, PC1_1=c, PC1_2=s, PC2_1=-s, PC2_2=c)
    else:
        header.update(CD1_1=flip * step * c, CD1_2=-step * s, CD2_1=flip * step * s, CD2_2=step * c)
    if form == "SIP":
        header.update(
            CTYPE1="RA---TAN-SIP", CTYPE2="DEC--TAN-SIP", A_ORDER=2, B_ORDER=2, A_2_0=1e-3, B_1_1=2e-3
        )
    return header


def stars(header, shape=(128, 128), width=2.0):
    """One field of stars, in flux for each pixel, as a camera with this WCS sees it."""
    rng, wcs, (rows, columns) = np.random.default_rng(1), WCS(header), np.indices(shape)
    ra, dec = np.array([[83.8], [-5.4]]) + rng.uniform(-130, 130, (2, 260)) / 3600
    sigma = width / 3600 / np.sqrt(abs(np.linalg.det(wcs.pixel_scale_matrix)))
    spots = zip(*wcs.world_to_pixel_values(ra, dec), rng.uniform(2000, 9000, 260), strict=True)
    glow = sum(f * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)) for x, y, f in spots)
    return (glow / (2 * np.pi * sigma**2)).astype("f4")


def moved(name, matrix, reference=None, **options):
    image = read_image(name)
    frame = read_image(reference).frame if reference else image.frame
    aligned = warp(image, Planar(matrix, reference=frame, moving=image.frame), **options)
    write_image("out.fits", pickle.loads(pickle.dumps(aligned)), overwrite=True)
    return fits.HDUList.fromstring(Path("out.fits").read_bytes())


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("compressed", [False, True])
def test_an_identity_warp_changes_nothing(dtype, compressed):
    header = sky("SIP")
    header.update(
        {"EXPTIME": (30.0, "seconds"), "HIERARCH ESO DET GAIN": 2.5, "DATAMAX": 119, "OBJECT": "x" * 90}
    )
    header.add_history("flat-fielded")
    pixels = NOISE.astype(dtype) + (np.array(0.123, dtype) if "f" in dtype else 0)
    if compressed:
        unit = fits.CompImageHDU(pixels, header, compression_type="GZIP_2", quantize_level=0)
        unit.writeto("a.fits")
        if fits.getdata("a.fits").dtype.kind != pixels.dtype.kind:
            pytest.skip("this astropy reads compressed signed bytes as floats")
    else:
        fits.writeto("a.fits", pixels, header)
    moved("a.fits", np.eye(3))
    difference = fits.FITSDiff("a.fits", "out.fits")
    assert difference.identical, difference.report()


@pytest.mark.parametrize("form", ["CD", "PC", "CROTA", "SIP"])
@pytest.mark.parametrize("own", ["SIP", "PC"])
def test_the_references_wcs_is_written_on_any_canvas(form, own):
    fits.writeto("ref.fits", NOISE, sky(form, angle=30))
    fits.writeto("a.fits", NOISE, sky(own, x=3) + fits.Header({"FILTER": "Ha", "DATAMAX": 119}))
    truth = WCS(fits.getheader("ref.fits")).pixel_to_world_values(*CORNERS.T)
    header = moved("a.fits", translation(-7, -4), "ref.fits", canvas="union")[0].header
    assert_allclose(
        WCS(header).pixel_to_world_values(*(CORNERS + np.array([7, 4])).T), truth, atol=1e-9, rtol=0
    )
    assert header["FILTER"] == "Ha"
    assert "DATAMAX" not in header

    save_transform(
        "T.json", Planar(reference=read_image("ref.fits").frame, moving=read_image("a.fits").frame)
    )
    fits.writeto("large.fits", NOISE.repeat(2, 0).repeat(2, 1) + np.arange(100))
    write_image(
        "twice.fits", warp(read_image("large.fits"), at_resolution(regkit.load_transform("T.json"), 2))
    )
    found = WCS(fits.getheader("twice.fits")).pixel_to_world_values(*(CORNERS * 2 + 0.5).T)
    assert_allclose(found, truth, atol=1e-9, rtol=0)


def test_a_wcs_that_no_longer_holds_is_left_out_aloud():
    fits.writeto("ref.fits", NOISE)
    fits.writeto("a.fits", NOISE, sky())
    with pytest.warns(RegkitWarning, match="no WCS"):
        assert "CRPIX1" not in moved("a.fits", translation(1, 2), "ref.fits")[0].header
    with pytest.warns(RegkitWarning, match="cannot hold the WCS"):
        write_image("a.tif", read_image("a.fits"))


def test_a_radio_map_keeps_its_frequency_axis():
    fits.writeto("ref.fits", NOISE, sky())
    spectral = fits.Header(
        {"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CDELT3": 1e6, "CRPIX3": 1.0, "BUNIT": "Jy/beam"}
    )
    fits.writeto("a.fits", NOISE[None, None].astype("f4"), sky("PC", x=3) + spectral)
    unit = moved("a.fits", translation(1, 2), "ref.fits")[0]
    assert unit.shape == (1, 1, 40, 50)
    assert WCS(unit.header).spectral.pixel_to_world_values(2) == 1.402e9
    fits.writeto("cube.fits", np.stack([NOISE] * 3), sky("PC") + spectral)
    write_image("plane.fits", read_image("cube.fits", page=2))
    assert WCS(fits.getheader("plane.fits")).spectral.pixel_to_world_values(0) == 1.402e9


@pytest.mark.parametrize("change", [{"angle": 180}, {"flip": 1, "angle": 40}, {"scale": 0.6, "x": 20}])
def test_two_wcs_give_the_start(change):
    first, true = sky(x=64, y=64), sky(**{"x": 70, "y": 58} | change)
    claimed = true.copy()
    claimed["CRPIX1"] += 3
    fits.writeto("ref.fits", stars(first), first)
    fits.writeto("a.fits", stars(true), claimed)
    result = regkit.register("ref.fits", "a.fits", model="affine", limits={"shift": 8})
    truth = np.transpose(WCS(first).world_to_pixel(WCS(true).pixel_to_world(*(CORNERS + 40).T)))
    assert result.ok
    assert_allclose(result.transform(CORNERS + 40), truth, atol=0.1)


def test_wcs_that_are_far_apart_give_only_the_scale():
    fits.writeto("ref.fits", NOISE, sky())
    fits.writeto("a.fits", NOISE, sky(x=5000, scale=2))
    start = start_from(read_image("ref.fits").frame, read_image("a.fits").frame)
    assert_allclose(start([24.5, 19.5]), [24.5, 19.5])
    assert_allclose(start.matrix.diagonal(), [2, 2, 1])


@pytest.mark.parametrize(
    ("unit", "gain"),
    [("Jy/pixel", 4), ("ELECTRONS/S", 4), ("adu", 4), ("e-/s", 4), ("MJy/sr", 1), ("Jy/beam", 1), ("K", 1)],
)
def test_flux_is_conserved_and_brightness_is_kept(unit, gain):
    units = [fits.PrimaryHDU(np.full((40, 50), 30_000, "u2"), fits.Header({"BUNIT": unit}))]
    units += [fits.ImageHDU(np.full((40, 50), 9.0), name=name) for name in ("ERR", "VAR", "WHT")]
    fits.HDUList(units).writeto("a.fits")
    values = [each.data[5, 5] for each in moved("a.fits", resizing(0.5))]
    noise = gain / 2  # of the sum of four pixels, or of their mean
    assert_allclose(values, [30_000 * gain, 9 * noise, 9 * noise**2, 9 / noise**2], rtol=1e-5)


def test_flux_is_conserved_under_perspective():
    spot = np.exp(-((np.indices((80, 80)) - 30) ** 2).sum(axis=0) / 30)
    fits.writeto("a.fits", spot, fits.Header({"BUNIT": "count"}))
    data = moved("a.fits", [[1.3, 0, 0], [0, 1.2, 0], [3e-3, 0, 1]])[0].data
    assert np.nansum(data) == pytest.approx(spot.sum(), rel=2e-3)


def test_extensions_move_with_the_image():
    flags = np.zeros((40, 50), "u2")
    flags[10, 10], flags[10, 11] = 4, 32768
    table = fits.BinTableHDU.from_columns([fits.Column("T", "E", array=[1.5])], name="LOG")
    first = fits.PrimaryHDU(header=fits.Header({"TELESCOP": "HST"}))
    chips = [
        fits.ImageHDU(data, sky(), name=name, ver=chip)
        for chip in (1, 2)
        for name, data in (("SCI", NOISE.astype("f4")), ("ERR", NOISE / 10), ("DQ", flags))
    ]
    fits.HDUList([first, *chips, table]).writeto("a.fits")
    fits.writeto("ref.fits", NOISE, sky(x=7))
    with pytest.warns(RegkitWarning, match="SCI,2 ERR,2 DQ,2"):
        out = moved("a.fits", translation(2.5, 1), "ref.fits")
    assert [unit.name for unit in out] == ["PRIMARY", "SCI", "ERR", "DQ", "LOG"]
    assert (out[0].header["TELESCOP"], out["LOG"].data["T"][0], out["DQ"].header["CRPIX1"]) == ("HST", 1.5, 8)
    assert_allclose(out["ERR"].data, out["SCI"].data / 10, rtol=1e-5)
    assert out["DQ"].data[11, 11:16].tolist() == [0, 4, 32772, 32768, 0]
    assert np.isnan(out["SCI"].data[0]).all()
    assert out["DQ"].data[0].all()


def test_astropys_ccd_data_comes_back():
    CCDData(NOISE * 1.0, unit="adu", mask=NOISE > 110, uncertainty=StdDevUncertainty(NOISE / 9)).write(
        "a.fits"
    )
    moved("a.fits", translation(2, 0))
    back = CCDData.read("out.fits")
    assert_allclose(back.uncertainty.array[:, 2:], NOISE[:, :-2] / 9)
    assert_array_equal(back.mask[:, 2:], NOISE[:, :-2] > 110)


@pytest.mark.parametrize("dtype", ["i2", "u2", "u1"])
def test_missing_integers_are_blank(dtype):
    fits.writeto("a.fits", NOISE.astype(dtype))
    assert moved("a.fits", translation(3, 0))[0].header["BITPIX"] == 8 * int(dtype[1])
    back = read_image("out.fits")
    assert back.mask[0].tolist() == [False] * 3 + [True] * 47
    assert_array_equal(back.pixels[:, 3:], NOISE[:, :-3])


def test_a_fill_that_was_asked_for_is_written():
    fits.writeto("a.fits", NOISE.astype("f4"))
    assert moved("a.fits", translation(3, 0), fill=-1)[0].data[0, 0] == -1


def test_scaled_integers_keep_their_values_and_blanks():
    unit = fits.PrimaryHDU(NOISE.astype("i2"))
    unit.header.update(BSCALE=0.5, BZERO=10, BLANK=int(NOISE[0, 0]))
    unit.writeto("a.fits")
    assert_array_equal(moved("a.fits", np.eye(3))[0].data, fits.getdata("a.fits"))
    assert not read_image("a.fits").mask[0, 0]


def test_three_planes_are_colours():
    fits.writeto("a.fits", np.stack([NOISE, 2 * NOISE, 3 * NOISE]).astype("f4"))
    assert read_image("a.fits").colour
    assert_array_equal(moved("a.fits", translation(1, 0))[0].data[2, :, 1:], 3 * NOISE[:, :-1])
    assert_array_equal(read_image("a.fits", page=1), 2 * NOISE)


def test_bayer_frames_are_aligned_by_their_scene_and_keep_their_pattern():
    gains = np.tile([[1.0, 0.5], [0.5, 0.2]], (64, 64))
    for name, x, y in (("ref.fits", 64, 64), ("a.fits", 67, 58.6)):
        raw = (stars(sky(x=x, y=y), width=3) + 2000) * gains
        fits.writeto(name, raw.astype("u2"), fits.Header({"BAYERPAT": "RGGB"}))
    assert main(["register", "ref.fits", "a.fits", "--model", "translation", "-o", "out.fits"]) == 0
    out, header = fits.getdata("out.fits", header=True)
    assert header["BAYERPAT"] == "RGGB"
    assert abs(out.astype(float) - fits.getdata("ref.fits"))[10:-10, 10:-10].mean() < 3
    write_image("part.fits", read_image("a.fits").crop((slice(0, 9), slice(3, 9))))
    assert fits.getheader("part.fits")["XBAYROFF"] == 1


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_stack_is_written_as_a_cube(dtype):
    for n in range(3):
        header = sky(x=64 + 2 * n, y=64 - n)
        fits.writeto(f"f{n}.fits", (stars(header) + 40_000).astype(dtype), header + fits.Header({"GAIN": 2}))
    assert main(["stack", "f0.fits", "f1.fits", "f2.fits", "--reference", "1", "-o", "cube.fits"]) == 0
    cube, header = fits.getdata("cube.fits", header=True)
    assert (read_image("cube.fits", page=0).pixels.dtype, header["CRPIX1"], header["GAIN"]) == (dtype, 67, 2)
    assert abs(cube.astype(float) - fits.getdata("f1.fits"))[:, 8:-8, 8:-8].max() < 5
    assert read_image("cube.fits", page=0).mask[5, :3].tolist() == [False, False, True]


def test_a_folder_of_frames_becomes_a_folder_of_frames(capsys):
    Path("lights").mkdir()
    views = [sky(x=64, y=64), sky(x=70, y=55), sky(x=50, y=60, angle=180)]
    for n, header in enumerate(views):
        units = [fits.PrimaryHDU(stars(header), header + fits.Header({"EXPTIME": n}))]
        fits.HDUList([*units, fits.ImageHDU(stars(header) / 10, name="ERR")]).writeto(f"lights/{n}.fits")
    fits.writeto("lights/3.fits", np.random.default_rng(0).normal(size=(128, 128)).astype("f4"), views[2])
    assert main(["stack", "lights", "-o", "aligned", "--fallback", "none"]) == 1
    assert "not trusted: 3.fits" in capsys.readouterr().err
    assert sorted(path.name for path in Path("aligned").iterdir()) == ["0.fits", "1.fits", "2.fits"]
    for n in range(3):
        data, header = fits.getdata(f"aligned/{n}.fits", header=True)
        assert (header["EXPTIME"], header["CRPIX1"]) == (n, 65)
        assert np.nanmax(abs(data - stars(views[0]))[30:-30, 30:-30]) < 8
        assert_allclose(fits.getdata(f"aligned/{n}.fits", "ERR"), data / 10, atol=0.1)
    for again in (["-o", "aligned"], ["-o", "lights", "--overwrite"]):
        assert main(["stack", "lights", *again]) == 2


def identities(count):
    rows = "".join(f"{n},1,0,{n},0,1,0,0,0,1\n" for n in range(count))
    Path("t.csv").write_text("frame,m00,m01,m02,m10,m11,m12,m20,m21,m22\n" + rows)
    return "t.csv"


@pytest.mark.parametrize("output", ["aligned", "cube.fits"])
def test_blank_is_a_dark_value_that_no_valid_pixel_has(output):
    pixels = NOISE.astype("u2") + 500
    pixels[5, 5:8] = 0, 1, 65535
    for name in ("a.fits", "b.fits"):
        fits.writeto(name, pixels)
    assert main(["stack", "a.fits", "b.fits", "--transforms", identities(2), "-o", output]) == 0
    back = read_image("aligned/b.fits") if output == "aligned" else read_image(output, page=1)
    assert (back.nodata, back.mask[:, 0].any(), back.mask[:, 1:].all()) == (2, False, True)
    assert_array_equal(back.pixels[:, 1:], pixels[:, :-1])


@pytest.mark.parametrize("primary", [False, True])
def test_a_cube_keeps_its_errors_flags_and_tables(primary):
    cube = np.stack([NOISE] * 5).astype("f4")
    first = [] if primary else [fits.PrimaryHDU(header=fits.Header({"TELESCOP": "VLT"}))]
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.5])], name="CAT")
    science = (fits.PrimaryHDU if primary else fits.ImageHDU)(cube, sky())
    rest = [fits.ImageHDU(cube / 2, name="STAT"), table, fits.ImageHDU(cube.astype("u2"), name="DQ")]
    fits.HDUList([*first, science, *rest]).writeto("a.fits")
    regkit.stack.apply_table(identities(5), "a.fits", "out.fits")
    with fits.open("a.fits") as old, fits.open("out.fits") as new:
        new.verify("exception")
        assert [(type(unit), unit.name) for unit in new] == [(type(unit), unit.name) for unit in old]
        assert (new[0].header.get("TELESCOP"), new["CAT"].data["flux"]) == (
            old[0].header.get("TELESCOP"),
            1.5,
        )
        for name in (len(first), "STAT", "DQ"):
            assert_array_equal(new[name].data[3, :, 3:], old[name].data[3, :, :-3])


@pytest.mark.parametrize("output", ["out.fits", "out.tif", "out.npy"])
def test_a_stack_of_counts_is_in_floats_if_any_frame_is_resized(output):
    for name in ("a.fits", "b.fits"):
        fits.writeto(name, np.full((40, 50), 101, "i2"), fits.Header({"BUNIT": "count"}))
    Path("t.csv").write_text(
        "frame,m00,m01,m02,m10,m11,m12,m20,m21,m22\n0,1,0,0,0,1,0,0,0,1\n1,2,0,0,0,2,0,0,0,1"
    )
    assert main(["stack", "a.fits", "b.fits", "--transforms", "t.csv", "-o", output]) == 0
    assert [read_image(output, page=page).pixels[9, 9] for page in (0, 1)] == [101, 25.25]
