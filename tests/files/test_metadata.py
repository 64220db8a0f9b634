"""A TIFF keeps what it said of its values through a warp, as tifffile reads both files."""

import pickle

import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import ImageCms

from regkit import Image, Planar, read_image, register_stack, warp, write_image
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.metadata import Metadata

PLANES = np.random.default_rng(0).integers(1, 250, (2, 3, 40, 50), np.uint16)
LUTS = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in np.eye(3, dtype=int)]
REFERENCE = Frame((40, 50), pixel_size=PixelSize(0.002, 0.004))
IMAGEJ = {
    "axes": "TCYX",
    "mode": "composite",
    "unit": "nm",
    "Info": "objective = 40\N{MULTIPLICATION SIGN}",
    "Labels": list("abcdef"),
    "LUTs": LUTS,
    "Ranges": (0.0, 10.0, 1.0, 20.0, 2.0, 30.0),
    "ROI": b"Iout",
    "cf": 0,
    "c0": -5.0,
    "c1": 2.0,
    "vunit": "photons",
}
OME = {
    "axes": "CTYX",
    "Name": "slide 7",
    "AcquisitionDate": "2024-05-17T09:30:00",
    "PhysicalSizeX": 9.0,
    "PhysicalSizeY": 9.0,
    "Channel": {"Name": ['"DAPI"', "<CD8 & \N{MICRO SIGN}>"], "EmissionWavelength": [461.0, 520.0]},
    "Plane": {"ExposureTime": [1.0, 2, 3, 4, 5, 6], "PositionX": [7.0] * 6},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def aligned(name="out.tif", reference=REFERENCE, **reading):
    image = pickle.loads(pickle.dumps(read_image("in.tif", **reading)))
    write_image(name, warp(image, Planar(reference=reference)))
    return tifffile.TiffFile(name)


def ome_image(file):
    return tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]


def test_a_page_of_a_hyperstack_keeps_its_channels_and_takes_the_references_scale():
    tifffile.imwrite("in.tif", PLANES, imagej=True, resolution=(3, 3), metadata=IMAGEJ)
    with aligned(page=1) as file:
        stated = file.imagej_metadata
        assert (file.series[0].axes, stated["Labels"]) == ("CYX", list("def"))
        assert_array_equal(file.asarray(), PLANES[1])
        assert_array_equal(stated["LUTs"], LUTS)
        assert all(stated[key] == IMAGEJ[key] for key in ("mode", "Info", "Ranges", "c0", "c1", "vunit"))
        assert (stated["unit"], "ROI" in stated) == ("nm", False)
        assert file.pages[0].resolution == pytest.approx((5e-4, 2.5e-4))


def test_one_channel_keeps_its_own_display():
    tifffile.imwrite("in.tif", PLANES, imagej=True, metadata=IMAGEJ)
    with aligned(page=0, channel=1) as file:
        assert [file.imagej_metadata[key] for key in ("Labels", "min", "max")] == ["b", 1, 20]
        assert_array_equal(file.pages[0].colormap >> 8, LUTS[1])


def test_what_is_tied_to_the_grid_lasts_until_the_pixels_move():
    tifffile.imwrite("in.tif", PLANES, imagej=True, resolution=(3, 3), metadata=IMAGEJ)
    image = read_image("in.tif", page=0)
    write_image("copy.tif", image)
    write_image("crop.tif", image.crop(np.s_[5:, 5:]))
    with tifffile.TiffFile("copy.tif") as copy, tifffile.TiffFile("crop.tif") as crop:
        assert (copy.imagej_metadata["ROI"], copy.imagej_metadata["unit"]) == (b"Iout", "nm")
        assert copy.pages[0].resolution == (3, 3)
        assert ("ROI" in crop.imagej_metadata, crop.imagej_metadata["vunit"]) == (False, "photons")


def test_an_inverted_display_changes_no_value():
    header = b"ImageJ=1.48v\nunit=\xb5m\nvunit=\xb5g\n"
    tifffile.imwrite("in.tif", PLANES[0, 0], photometric="miniswhite", description=header, metadata=None)
    with aligned() as file:
        assert_array_equal(file.asarray(), PLANES[0, 0])
        assert (file.pages[0].photometric.name, file.imagej_metadata["vunit"]) == ("MINISWHITE", r"\u00B5g")


@pytest.mark.parametrize("channel", [None, 1])
def test_ome_keeps_its_channels_and_exposures_but_not_its_old_place(channel):
    tifffile.imwrite("in.tif", PLANES, ome=True, photometric="minisblack", metadata=OME)
    # Not every tifffile escapes a quotation mark.
    tifffile.tiffcomment("in.tif", tifffile.tiffcomment("in.tif").replace('""DAPI""', "'\"DAPI\"'").encode())
    with aligned(page=2, channel=channel) as file:
        image, chosen = ome_image(file), slice(channel, None)
        assert_array_equal(file.asarray(), PLANES[chosen, 2].squeeze())
    pixels = image["Pixels"]
    channels, planes = (np.ravel(pixels[key]) for key in ("Channel", "Plane"))
    assert [image[key] for key in ("Name", "AcquisitionDate")] == ["slide 7", OME["AcquisitionDate"]]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeY"]) == (2, 4)
    assert all([each[key] for each in channels] == value[chosen] for key, value in OME["Channel"].items())
    assert [(each["ExposureTime"], "PositionX" in each) for each in planes] == [(3, False), (6, False)][
        chosen
    ]


def test_each_ome_series_has_its_own_metadata():
    with tifffile.TiffWriter("in.tif", ome=True) as file:
        for size in (2, 5):
            file.write(
                PLANES[0, 0], metadata={"PhysicalSizeX": size, "PhysicalSizeY": size, "Name": f"s{size}"}
            )
    assert read_image("in.tif", page=1).frame.pixel_size == PixelSize(0.005, 0.005)
    with aligned(page=1) as file:
        assert ome_image(file)["Name"] == "s5"


@pytest.mark.parametrize("channel", [None, 0])
def test_a_photograph_keeps_its_credits_and_while_in_colour_its_profile(channel):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    texts = {"artist": "A. Person", "copyright": "CC0", "description": "a harbour"}
    picture = PIL.Image.fromarray(PLANES[0].transpose(1, 2, 0).astype(np.uint8))
    picture.save("in.tif", icc_profile=profile, compression="tiff_lzw", **texts)
    with aligned(reference=Frame((40, 50)), channel=channel) as file:
        page = file.pages[0]
        assert [page.tags[name].value for name in ("Artist", "Copyright", "ImageDescription")] == [
            *texts.values()
        ]
        assert (page.iccprofile, page.compression.name) == (
            profile if channel is None else None,
            "LZW",
        )


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (PLANES[0], {"photometric": "rgb", "planarconfig": "separate"}),
        (PLANES[0], {"photometric": "minisblack", "metadata": {"axes": "CYX", "run": 7}}),
        (PLANES[0, 0].astype(np.uint8), {"colormap": LUTS[0].astype(np.uint16) * 257}),
    ],
)
def test_a_plain_tiff_keeps_its_layout(pixels, options):
    tifffile.imwrite("in.tif", pixels, **options)
    with aligned(reference=Frame((40, 50)), labels=True) as file:
        assert_array_equal(file.asarray(), pixels)
        assert_array_equal(file.pages[0].colormap, options.get("colormap"))
        assert "metadata" not in options or file.shaped_metadata[0]["run"] == 7


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_any_pixels_keep_their_size(name, count, dtype):
    pixels = PLANES.reshape(6, 40, 50)[:count].transpose(1, 2, 0).squeeze().astype(dtype)
    write_image(name, Image.of(pixels, REFERENCE, colour=count >= 3, alpha=count == 4))
    image = read_image(name)
    assert_array_equal(image.pixels, pixels, strict=dtype != "?")
    assert (image.frame.pixel_size, image.colour, image.alpha) == (
        REFERENCE.pixel_size,
        count >= 3,
        count == 4,
    )


def test_only_shared_keys_pass_from_one_format_to_another():
    channels = ({"name": "red", "OME": {"Fluor": "not OME's"}}, {"name": "nir"})
    metadata = Metadata("FITS", {"codec": (5, False)}, channels)
    write_image("a.tif", Image.of(PLANES[0, :2].transpose(1, 2, 0), metadata=metadata))
    with tifffile.TiffFile("a.tif") as file:
        assert [each["Name"] for each in ome_image(file)["Pixels"]["Channel"]] == ["red", "nir"]
        assert (file.pages[0].compression, "Fluor" in file.ome_metadata) == (1, False)


def test_a_stack_of_files_keeps_their_channels():
    names = [f"t{number}.tif" for number in range(3)]
    for name in names:
        tifffile.imwrite(
            name, PLANES[0], imagej=True, metadata={"axes": "CYX", "LUTs": LUTS, "Labels": [name]}
        )
    register_stack(names, fallback=None).write(names, "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, "Labels" in file.imagej_metadata) == ("TCYX", False)
        assert_array_equal(file.imagej_metadata["LUTs"], LUTS)


def test_a_plain_tiff_keeps_its_tiles_and_gains_no_software():
    tifffile.imwrite("in.tif", PLANES[0, 0], tile=(16, 16), software=False, metadata=None)
    with aligned(reference=Frame((40, 50))) as file:
        assert (file.pages[0].is_tiled, file.pages[0].software) == (True, "")
        assert_array_equal(file.asarray(), PLANES[0, 0])
