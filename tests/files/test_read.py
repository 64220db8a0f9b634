import re
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal

from regkit.base.errors import InputError
from regkit.files import faults
from regkit.files.read import as_image, read_image
from regkit.files.start import start_from
from regkit.files.write import write_image
from regkit.geometry.frame import PixelSize

STACK = np.random.default_rng(0).integers(1, 4000, (6, 3, 40, 50), dtype=np.uint16)
GREY, PLANES = STACK[0, 0], STACK[0]
COLOUR = np.moveaxis(PLANES, 0, 2)
BYTES = (COLOUR // 16).astype(np.uint8)


def save_dicom(path, pixels, photometric="MONOCHROME2", **attributes):
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.CTImageStorage
    data.set_pixel_data(pixels, photometric, 12)
    data.update(attributes)
    data.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize(
    ("stored", "options", "colour"),
    [
        (COLOUR, {"photometric": "rgb", "compression": "lzw"}, True),
        (COLOUR, {"photometric": "rgb", "tile": (16, 16), "byteorder": ">"}, True),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}, True),
        (COLOUR, {"photometric": "minisblack", "planarconfig": "contig", "metadata": None}, False),
        (COLOUR, {"photometric": "minisblack", "compression": "zlib"}, False),
        (PLANES, {"imagej": True, "byteorder": ">", "metadata": {"axes": "CYX"}}, False),
        (PLANES, {"ome": True, "compression": "zlib", "metadata": {"axes": "CYX"}}, False),
    ],
)
def test_tiff_layouts_give_the_same_pixels(tmp_path, stored, options, colour):
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    image = read_image(tmp_path / "a.tif")
    assert (image.pixels.dtype, image.colour) == (np.uint16, colour)
    assert_array_equal(image, COLOUR)
    assert_array_equal(read_image(tmp_path / "a.tif", channel=2), PLANES[2])


def save_pages(path):
    for page in STACK[:, 0]:
        tifffile.imwrite(path, page, append=True)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.tif", lambda path: tifffile.imwrite(path, STACK[:, 0])),
        ("a.tif", save_pages),
        ("a.tif", lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True)),
        ("a.tif", lambda path: tifffile.imwrite(path, STACK, imagej=True, compression="zlib")),
        ("a.npy", lambda path: np.save(path, STACK[:, 0])),
        ("a.nii.gz", lambda path: nibabel.Nifti1Image(STACK[:, 0].T, np.eye(4)).to_filename(path)),
        ("a.fits", lambda path: fits.writeto(path, STACK[:, 0])),
        ("IM0001", lambda path: save_dicom(path, STACK[:, 0])),
    ],
)
def test_a_stack_says_how_to_choose(tmp_path, name, save):
    save(path := tmp_path / name)
    with pytest.raises(InputError, match=r"holds 6 .* page=N"):
        read_image(path)
    with pytest.raises(InputError, match=r"there is no \w+ 6"):
        read_image(path, page=6)
    assert_array_equal(read_image(path, page=4, channel=0), STACK[4, 0])


def test_a_page_may_have_several_indices(tmp_path):
    nibabel.Nifti1Image(STACK.T, np.eye(4)).to_filename(tmp_path / "a.nii")
    assert_array_equal(read_image(tmp_path / "a.nii", page=(4, 2)), STACK[4, 2])
    assert_array_equal(read_image(tmp_path / "a.nii", page=14), STACK[4, 2])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_undone(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(BYTES).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", BYTES, extratags=[(274, "H", 1, orientation)])
    with PIL.Image.open(tmp_path / "a.png") as picture:
        expected = np.array(PIL.ImageOps.exif_transpose(picture))
    assert_array_equal(read_image(tmp_path / "a.png"), expected)
    assert_array_equal(read_image(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16", "1"])
def test_a_transparent_key_is_masked(tmp_path, mode):
    picture = PIL.Image.new(mode, (4, 3), "white" if mode != "I;16" else 900)
    picture.putpixel((1, 2), (0, 0, 0) if mode in ("P", "RGB") else 0)
    key = picture.getpixel((1, 2))
    picture.save(tmp_path / "a.png", transparency=key)
    assert np.argwhere(~read_image(tmp_path / "a.png").mask).tolist() == [[2, 1]]


def test_white_is_zero_and_palettes_read_as_they_look(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, photometric="miniswhite")
    assert_array_equal(read_image(tmp_path / "a.tif"), 65535 - GREY)
    picture = PIL.Image.fromarray(BYTES).quantize(16)
    picture.save(tmp_path / "b.tif")
    assert_array_equal(read_image(tmp_path / "b.tif"), picture.convert("RGB"))


def test_dicom_rescale_padding_and_monochrome1(tmp_path):
    stored = GREY.copy()
    stored[0] = 0
    image = read_image(save_dicom(tmp_path / "a", stored, RescaleIntercept=-1024, PixelSpacing=[2, 3]))
    assert_array_equal(image, stored.astype(int) - 1024)
    assert image.frame.pixel_size == PixelSize(x=3, y=2)
    assert_allclose(read_image(save_dicom(tmp_path / "b", stored, RescaleSlope=0.5)), stored / 2)
    assert_array_equal(read_image(save_dicom(tmp_path / "c", stored, "MONOCHROME1")), 4095 - stored)
    data = pydicom.dcmread(tmp_path / "a")
    data.add_new("PixelPaddingValue", "US", 0)
    data.save_as(tmp_path / "d")
    assert_array_equal(read_image(tmp_path / "d").mask, stored > 0)
    assert read_image(tmp_path / "d").nodata == -1024


def test_fits_blanks_are_masked(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.int16([[1, -99], [3, 4]]), fits.Header({"BLANK": -99}))
    assert read_image(tmp_path / "a.fits").mask.tolist() == [[True, False], [True, True]]


def test_print_resolution_is_not_pixel_size(tmp_path):
    for name, dots in {"a.tif": 300, "b.tif": 72}.items():
        tifffile.imwrite(tmp_path / name, GREY, resolution=(dots, dots))
    assert start_from(read_image(tmp_path / "a.tif").frame, read_image(tmp_path / "b.tif").frame) is None


def test_microscopes_state_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, resolution=(2, 4), metadata={"unit": "micron"})
    tifffile.imwrite(tmp_path / "b.ome.tif", GREY, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    for name in ("a.tif", "b.ome.tif"):
        assert read_image(tmp_path / name).frame.pixel_size == PixelSize(5e-4, 2.5e-4)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.npy", "a.nii", "a.nii.gz", "a.fits", "a.dcm"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_truncated_file_is_refused_in_one_line(tmp_path, capfd, name, share):
    path = tmp_path / name
    save_dicom(path, GREY) if name == "a.dcm" else write_image(path, BYTES if name == "a.jpg" else GREY)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=rf"^{re.escape(str(path))}: .*(truncated|empty).*\Z"):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_a_stack_that_lost_its_later_pages_is_not_one_image(tmp_path):
    save_pages(path := tmp_path / "a.tif")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 6 - 1])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_a_huge_header_is_refused(tmp_path):
    write_image(path := tmp_path / "a.png", BYTES)
    data = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", 90000, 90000) + data[24:29]
    path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    with pytest.raises(InputError, match="90000 x 90000 pixels, past the limit of 1,073,741,824"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.tif", "a.npy", "a.nii", "a.fits"])
def test_every_format_keeps_to_the_limit(tmp_path, name):
    write_image(tmp_path / name, GREY)
    with pytest.raises(InputError, match="past the limit"):
        read_image(tmp_path / name, max_pixels=1999)


def test_a_missing_extra_gives_the_install_line(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install pydicom"):
        read_image(save_dicom(tmp_path / "a.dcm", GREY))


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]]))
    with pytest.raises(InputError, match="Python objects"):
        read_image(tmp_path / "a.npy")


def test_masks_of_any_kind_agree(tmp_path):
    keep = GREY > 999
    write_image(tmp_path / "mask.png", np.dstack([keep] * 3) * np.uint8(255))
    image = as_image(GREY)
    for mask in (keep, keep * 1, keep * 255, np.where(keep, 0.5, np.nan), tmp_path / "mask.png"):
        assert_array_equal(as_image(image, mask=mask).mask, keep)
    assert image.mask.all()
    with pytest.raises(InputError, match=r"moving mask: its shape is \(50, 40\)"):
        as_image(GREY, mask=keep.T, role="moving")


def test_an_array_loads_no_file_library():
    code = (
        "import sys, regkit.files.read as r; r.as_image([[1]]); print({'PIL', 'tifffile'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_world_file_places_pixel_centres(tmp_path):
    write_image(tmp_path / "a.tif", GREY)
    (tmp_path / "a.tfw").write_text("2\n0\n0\n-2\n101\n499\n")
    assert_allclose(read_image(tmp_path / "a.tif").frame.geo.matrix @ [0, 0, 1], [101, 499, 1])
