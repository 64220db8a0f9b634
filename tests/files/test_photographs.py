"""What a camera or an editor said of a picture lasts through a warp, as Pillow reads both files."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import ImageCms, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from regkit import InputError, Planar, RegkitWarning, read_image, warp, write_image
from regkit.cli import main
from regkit.files.formats.tiff import writing
from regkit.files.saved import save_transform
from regkit.geometry.frame import Frame

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 50, 4), np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6" dc:rights="CC0"/></x:xmpmeta>'
NOTE = b"a maker's note, which may point into itself"
SHIFT = Planar([[1, 0, 2], [0, 1, 0]], reference=Frame((30, 36)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photograph(name):
    exif = PIL.Image.Exif()
    exif.update({Base.Model: "Camera 7", Base.Copyright: "\N{COPYRIGHT SIGN} 2024".encode()})
    exif[Base.Orientation] = 6
    exif[IFD.Exif] = {Base.ExposureTime: 0.125, Base.ExifImageWidth: 50, Base.MakerNote: NOTE}
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 8.0, 30.0)}
    picture, text = PIL.Image.fromarray(PIXELS[..., :3]), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    tags = {"tiffinfo": {**exif, 700: XMP}} if name.endswith(".tif") else {"exif": exif}
    picture.save(name, **tags, icc_profile=PROFILE, xmp=XMP, pnginfo=text, dpi=(300, 300))
    return name


def moved(source, output, **reading):
    write_image(output, warp(read_image(source, **reading), SHIFT))
    return PIL.Image.open(output)


def check_the_photograph(picture):
    exif = picture.getexif()
    shot, place = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    assert (exif[Base.Model], exif.get(Base.Orientation, 1)) == ("Camera 7", 1)
    assert exif[Base.Copyright].encode("latin-1").decode() == "\N{COPYRIGHT SIGN} 2024"
    assert [shot[tag] for tag in (Base.ExposureTime, Base.ExifImageWidth, Base.MakerNote)] == [
        0.125,
        36,
        NOTE,
    ]
    assert place[GPS.GPSLatitude] == (48, 8, 30)
    assert picture.info["icc_profile"] == PROFILE
    assert picture.info["xmp"] == XMP.replace(b'"6"', b'"1"')
    assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)


@pytest.mark.parametrize("output", ["out.jpg", "out.png", "out.tif"])
@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.tif"])
def test_a_photograph_keeps_what_its_camera_said(source, output):
    with moved(photograph(source), output) as picture:
        check_the_photograph(picture)


def test_a_bigtiff_keeps_it_too(monkeypatch):
    monkeypatch.setattr(writing, "BIGTIFF_BYTES", 0)
    with moved(photograph("in.jpg"), "out.tif") as picture, tifffile.TiffFile("out.tif") as file:
        assert file.is_bigtiff
        check_the_photograph(picture)


def test_a_makers_note_stays_at_its_offset():
    with PIL.Image.open(photograph("in.jpg")) as before, moved("in.jpg", "out.jpg") as after:
        assert after.info["exif"].index(NOTE) == before.info["exif"].index(NOTE)


def test_what_a_format_cannot_hold_is_said():
    image = read_image(photograph("in.jpg"))
    with pytest.warns(
        RegkitWarning, match=r"a\.npy is written without its input's colour profile, EXIF and XMP"
    ):
        write_image("a.npy", image)
    with pytest.warns(RegkitWarning, match="colour profile .it is for other channels"):
        write_image("a.png", image.channel("green"))


def test_a_jpeg_keeps_its_captions_and_is_never_coarser():
    iptc = b"\x1c\x02\x78\x00\x09a harbour"
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(iptc)) + iptc
    extra = b"\xff\xed" + struct.pack(">H", len(block) + 2) + block
    PIL.Image.fromarray(PIXELS[..., :3]).save("in.jpg", quality=99, comment="dusk", extra=extra)
    with PIL.Image.open("in.jpg") as before, moved("in.jpg", "out.jpg") as after:
        assert (after.info["comment"], after.info["photoshop"]) == (b"dusk", {0x404: iptc})
        assert [after.quantization[n] for n in (0, 1)] == [before.quantization[n] for n in (0, 1)]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_png_keeps_its_chunks_at_any_depth(dtype, channels):
    pixels = (PIXELS[..., :channels].astype(dtype) * (np.iinfo(dtype).max // 255) | 1).squeeze()
    bare = imagecodecs.png_encode(pixels)
    with Path("in.png").open("wb") as file:
        file.write(bare[:33])
        PngImagePlugin.putchunk(file, b"gAMA", struct.pack(">I", 45455))
        PngImagePlugin.putchunk(file, b"tEXt", b"Author\0Zo\xeb")
        file.write(bare[33:])
    with moved("in.png", "out.png") as picture:
        assert (picture.info["gamma"], picture.text) == (0.45455, {"Author": "Zo\xeb"})
    assert_array_equal(imagecodecs.imread("out.png")[:, 2:], pixels[:30, :34], strict=True)


def applied(source, output):
    save_transform("shift.json", SHIFT, overwrite=True)
    assert main(["apply", "shift.json", source, "-o", output]) == 0
    return PIL.Image.open(output)


@pytest.mark.parametrize("ending", ["tif", "jpg"])
def test_inks_stay_inks_in_their_own_format(ending):
    PIL.Image.frombytes("CMYK", (50, 40), PIXELS.tobytes()).save(f"in.{ending}", quality=100)
    with applied(f"in.{ending}", f"out.{ending}") as picture:
        assert picture.mode == "CMYK"
        assert abs(np.array(picture, float)[:, 2:] - PIXELS[:30, :34]).max() <= (ending == "jpg") * 4
    colours = read_image(f"in.{ending}")
    with pytest.warns(RegkitWarning, match="without its input's inks"):
        write_image("colours.png", read_image(f"in.{ending}", as_stored=True))
    assert abs(read_image("colours.png").pixels.astype(int) - colours.pixels).max() <= 1


def test_a_palette_stays_a_palette_with_its_transparency():
    picture = PIL.Image.fromarray(PIXELS[..., 0] % 3)
    picture.putpalette([255, 0, 0, 0, 255, 0, 0, 0, 255])
    picture.save("in.png", transparency=b"\xff\x80\x00")
    with applied("in.png", "out.png") as after:
        assert (after.getpalette(), after.info["transparency"]) == (picture.getpalette(), b"\xff\x80\x00")
        assert_array_equal(
            np.array(after), np.pad(np.array(picture)[:30, :34], [(0, 0), (2, 0)], constant_values=2)
        )


def test_a_jpeg_of_12_bits_is_read_unless_it_is_cut_short():
    pixels = PIXELS[..., 0] * np.uint16(16)
    data = imagecodecs.jpeg8_encode(pixels, level=100, bitspersample=12)
    Path("deep.jpg").write_bytes(data)
    assert abs(read_image("deep.jpg").pixels.astype(int) - pixels).max() <= 2
    Path("deep.jpg").write_bytes(data[:-500])
    with pytest.raises(InputError, match="truncated"):
        read_image("deep.jpg")


def test_a_compression_with_no_decoder_is_not_called_damage():
    tifffile.imwrite("in.tif", PIXELS[..., 0], compression="zlib")
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    with pytest.raises(InputError, match=r"in\.tif: there is no decoder for its compression, JBIG"):
        read_image("in.tif")
