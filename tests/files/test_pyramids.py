"""Pyramids, and what else a slide's TIFF keeps."""

from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal

from regkit import Image, Planar, RegkitWarning, read_image, register_stack, warp, write_image
from regkit.geometry.frame import Frame, PixelSize
from regkit.images import windows

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")

PLANES = np.random.default_rng(0).integers(0, 256, (3, 600, 1100), np.uint8)
SHIFT = Planar([[1, 0, 0], [0, 1, 1]])
MOVED = np.pad(PLANES[:, :-1], [(0, 0), (1, 0), (0, 0)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def means(planes, factor):
    return np.rint(planes.reshape(-1, 600 // factor, factor, 1100 // factor, factor).mean(axis=(2, 4)))


def levels_of(name):
    with tifffile.TiffFile(name) as file:
        order = file.series[0].axes.replace("S", "C").find("C")
        return [np.moveaxis(level.asarray(), max(order, 0), 0) for level in file.series[0].levels]


@pytest.mark.parametrize(
    ("name", "options", "below"),
    [
        ("a.ome.tif", {"photometric": "minisblack", "metadata": {"axes": "CYX"}}, True),
        ("a.ome.tif", {"photometric": "rgb", "planarconfig": "contig", "compression": "zstd"}, True),
        ("a.tif", {"photometric": "rgb", "planarconfig": "contig", "metadata": None}, False),
        ("a.tif", {"photometric": "rgb", "planarconfig": "separate", "metadata": None}, True),
    ],
)
def test_a_pyramid_keeps_its_levels_and_its_form(name, options, below):
    with tifffile.TiffWriter(name) as file:
        for factor in (1, 2, 4):
            level = PLANES[:, ::factor, ::factor]
            level = level.transpose(1, 2, 0) if options.get("planarconfig") == "contig" else level
            file.write(
                level, tile=(64, 64), subifds=2 * (below and factor == 1), subfiletype=factor > 1, **options
            )
    write_image(f"out-{name}", warp(read_image(name), SHIFT))
    for level, factor in zip(levels_of(f"out-{name}"), (1, 2, 4), strict=True):
        assert_array_equal(level, means(MOVED, factor))
    with tifffile.TiffFile(f"out-{name}") as after, tifffile.TiffFile(name) as before:
        assert (bool(after.pages[0].subifds), after.pages[0].compression) == (
            below,
            before.pages[0].compression,
        )


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
@pytest.mark.parametrize("labels", [False, True])
def test_a_huge_lazy_image_gets_a_pyramid_and_each_pixel_is_drawn_once(monkeypatch, name, labels):
    monkeypatch.setattr(windows, "HUGE", 600_000)
    drawn = np.zeros((600, 1100), int)

    def draw(window):
        drawn[window] += 1
        return Image.of(PLANES[:2].transpose(1, 2, 0)[window])

    image = Image.lazily(draw, Frame(drawn.shape))
    drawn[:] = 0
    write_image(name, image, labels=labels)
    levels = levels_of(name) if name.endswith("tif") else [zarr.open_group(name)[n][:] for n in "012"]
    for level, factor in zip(levels, (1, 2, 4), strict=True):
        assert_array_equal(level, PLANES[:2, ::factor, ::factor] if labels else means(PLANES[:2], factor))
    assert image.lazy
    assert (drawn == 1).all()


def test_an_aperio_slide_keeps_its_scale_and_says_that_its_label_is_left():
    rgb, text = (
        PLANES.transpose(1, 2, 0),
        "Aperio Image Library v12\n1100x600 (256x256) |AppMag = 20|MPP = 0.499",
    )
    with tifffile.TiffWriter("a.svs") as file:
        for step, more in ((1, {"tile": (256, 256)}), (8, {}), (4, {"tile": (256, 256)})):
            file.write(rgb[::step, ::step], description=text, metadata=None, **more)
        file.write(
            rgb[:50, :50], description="Aperio Image Library v12\nlabel 50x50", metadata=None, subfiletype=1
        )
    with pytest.warns(RegkitWarning, match=r"side pictures \(label\)"):
        write_image("out.tif", warp(read_image("a.svs"), SHIFT))
    assert (read_image("out.tif").frame.pixel_size, len(levels_of("out.tif"))) == (
        PixelSize(0.499e-3, 0.499e-3),
        2,
    )
    assert "AppMag = 20" in tifffile.tiffcomment("out.tif")


DOCUMENT = """<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">
<Dataset ID="Dataset:0"><ImageRef ID="Image:4"/><ImageRef ID="Image:5"/></Dataset>
<Instrument ID="Instrument:0"><Detector ID="Detector:0"/>
<Objective ID="Objective:0" LensNA="1.4"/></Instrument>
<Image ID="Image:4"><InstrumentRef ID="Instrument:0"/><ObjectiveSettings ID="Objective:0"/>
<Pixels ID="Pixels:4" DimensionOrder="XYCZT" Type="uint8" SizeX="1100" SizeY="600" SizeC="3"
 SizeZ="1" SizeT="1"
 PhysicalSizeX="325" PhysicalSizeXUnit="nm" PhysicalSizeY="325" PhysicalSizeYUnit="nm">
<Channel ID="Channel:0"/><Channel ID="Channel:1"><DetectorSettings ID="Detector:0" Gain="7"/></Channel>
<Channel ID="Channel:2"/><TiffData/>
<Plane TheC="1" TheZ="0" TheT="0" ExposureTime="3" PositionX="9"/></Pixels>
<ROIRef ID="ROI:0"/><AnnotationRef ID="Annotation:0"/></Image>
<StructuredAnnotations><XMLAnnotation ID="Annotation:0"><Value><run xmlns="">7</run></Value></XMLAnnotation>
</StructuredAnnotations><ROI ID="ROI:0"><Union><Point ID="Shape:0" X="1" Y="2"/></Union></ROI></OME>"""


@pytest.mark.parametrize("channel", [None, 1])
def test_ome_keeps_its_instrument_and_annotations_and_says_what_it_drops(channel):
    tifffile.imwrite("a.tif", PLANES, photometric="minisblack", description=DOCUMENT, metadata=None)
    with pytest.warns(RegkitWarning, match="without its input's stage positions and regions"):
        write_image("out.tif", warp(read_image("a.tif", channel=channel), SHIFT))
    root = ElementTree.fromstring(tifffile.tiffcomment("out.tif"))

    def values(tag, name):
        return [each.get(name) for each in root.iterfind(f".//{{*}}{tag}") if name in each.attrib]

    assert (values("Objective", "LensNA"), values("DetectorSettings", "Gain")) == (["1.4"], ["7"])
    assert values("ImageRef", "ID") == values("Image", "ID") == ["Image:4"]
    assert (values("Pixels", "PhysicalSizeX"), values("Pixels", "PhysicalSizeXUnit")) == (["325.0"], ["nm"])
    assert (values("Plane", "ExposureTime"), values("Plane", "PositionX")) == (["3"], [])
    assert (root.findtext(".//run"), values("ROI", "ID"), values("ROIRef", "ID")) == ("7", [], [])
    assert_array_equal(tifffile.imread("out.tif"), MOVED if channel is None else MOVED[1])


@pytest.mark.parametrize("dtype", ["?", "u1", "u2"])
def test_white_stays_zero(dtype):
    stored = (PLANES[0, :40, :50] % 7).astype(dtype)
    tifffile.imwrite(
        "a.tif", stored, photometric="miniswhite", resolution=(120, 120), resolutionunit="centimeter"
    )
    write_image("out.tif", warp(read_image("a.tif"), SHIFT))
    with tifffile.TiffFile("out.tif") as file:
        page = file.pages[0]
        assert (page.photometric.name, page.resolution, page.resolutionunit) == ("MINISWHITE", (120, 120), 3)
        assert_array_equal(page.asarray()[1:], stored[:-1], strict=True)


def test_a_scale_that_the_reference_lacks_is_said_to_be_lost():
    tifffile.imwrite("a.tif", PLANES[0], imagej=True, resolution=(2, 2), metadata={"unit": "um", "cf": 0})
    with pytest.warns(RegkitWarning, match=r"pixel size \(the reference states none\)"):
        write_image("out.tif", warp(read_image("a.tif"), Planar(reference=Frame((50, 50)))))
    with pytest.warns(RegkitWarning, match="calibration of values"):
        write_image("out.ome.tif", read_image("a.tif"))


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TCYX"}},
        {"ome": True, "metadata": {"axes": "CTYX"}, "photometric": "minisblack"},
    ],
)
def test_a_compressed_stack_stays_compressed(options):
    movie = (
        np.broadcast_to(PLANES[0, :64, :64] // 64, (2, 2, 64, 64))
        * np.uint8([[1, 2], [3, 4]])[..., None, None]
    )
    tifffile.imwrite("a.tif", movie, compression="lzw", **options)
    register_stack("a.tif", model="translation").write("a.tif", "out.tif", labels=True)
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.pages[3].compression.name) == (options["metadata"]["axes"], "LZW")
        assert_array_equal(file.asarray(), movie)
