"""OME-Zarr, HDF5 and CZI, written and read back by their own libraries, and a LIF."""

import pickle
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from pylibCZIrw import czi

from regkit import Image, InputError, Planar, RegkitWarning, read_image, register_batch, warp, write_image
from regkit.cli import main
from regkit.geometry.frame import Frame, Physical, PixelSize
from regkit.images import windows
from regkit.synthetic import two_contrast_pair

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")

SCENE = two_contrast_pair(112, angle=0, scale=1, shift=(0, 0)).reference.astype(np.uint16)
MOVIE = np.array([[[SCENE[:80, t : t + 96] * (c + 1)] for c in range(2)] for t in range(3)])  # TCZYX
UNITS = {"t": ("time", "minute"), "c": ("channel", None)} | dict.fromkeys("zyx", ("space", "nanometer"))
AXES = [{"name": n, "type": kind} | ({"unit": unit} if unit else {}) for n, (kind, unit) in UNITS.items()]
WINDOW = {"min": 0, "max": 4095, "start": 5, "end": 600}
CHANNELS = [{"label": n, "color": c, "window": WINDOW} for n, c in (("DAPI", "0000FF"), ("CD8", "FF8000"))]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ome_zarr(name, pixels=MOVIE, version=2, **more):
    group, datasets = zarr.create_group(name, zarr_format=version), []
    for path, factor in (("full", 1), ("quarter", 4)):
        level = pixels[..., ::factor, ::factor]
        group.create_array(path, shape=level.shape, dtype=level.dtype)[:] = level
        moves = [
            {"type": "scale", "scale": [2, 1, 900, 250 * factor, 500 * factor]},
            {"type": "translation", "translation": [0, 0, 0, 7000, 9000]},
        ]
        datasets.append({"path": path, "coordinateTransformations": moves})
    stated = {"multiscales": [{"name": "well 7", "axes": AXES, "datasets": datasets}], **more}
    stated["omero"] = {"channels": CHANNELS}
    group.attrs.update(stated if version == 2 else {"ome": stated | {"version": "0.5"}})
    return name


def stated_by(name):
    attributes = zarr.open_group(name, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_keeps_its_axes_channels_and_levels_and_takes_the_references_place(version):
    image = read_image(ome_zarr("in.zarr", MOVIE[:1], version, lab={"run": 7}))
    assert image.frame.pixel_size == PixelSize(500 * 1e-6, 250 * 1e-6)
    grid = Frame((80, 96), pixel_size=PixelSize(1e-3, 1e-3), physical=Physical((1e-3, 0, 2, 0, 1e-3, 3)))
    write_image("out.zarr", warp(image, Planar(reference=grid)))
    group, stated = zarr.open_group("out.zarr", mode="r"), stated_by("out.zarr")
    (scales,) = stated["multiscales"]
    assert (group.metadata.zarr_format, scales["name"], scales["axes"]) == (version, "well 7", AXES)
    assert (stated["omero"]["channels"], stated["lab"]) == (CHANNELS, {"run": 7})
    assert [
        [move[move["type"]] for move in each["coordinateTransformations"]] for each in scales["datasets"]
    ] == [
        [[2, 1, 900, 1000, 1000], [0, 0, 0, 3e6, 2e6]],
        [[2, 1, 900, 4000, 4000], [0, 0, 0, 3e6 + 1500, 2e6 + 1500]],
    ]
    assert_array_equal(group["0"], MOVIE[:1], strict=True)
    assert_array_equal(group["1"], np.rint(MOVIE[:1].reshape(1, 2, 1, 20, 4, 24, 4).mean(axis=(4, 6))))


@pytest.mark.parametrize("output", ["out.ome.zarr", "out.ome.tif", "out.tif"])
@pytest.mark.parametrize("axis", ["T", "Z"])
def test_a_stack_in_a_store_is_aligned_along_its_own_axis(output, axis):
    ome_zarr("in.zarr", MOVIE if axis == "T" else MOVIE.swapaxes(0, 2))
    assert main(["stack", "in.zarr", "--channel", "cd8", "--model", "translation", "-o", output]) == 0
    if output.endswith("zarr"):
        aligned = np.moveaxis(zarr.open_group(output)["0"][:], "TCZ".index(axis), 0).squeeze()
    else:
        with tifffile.TiffFile(output) as file:
            aligned, pixels = file.asarray(), tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
            assert (file.series[0].axes, len(file.series[0].levels)) == (f"{axis}CYX", 2)
        assert [(each["Name"], each["Color"]) for each in pixels["Channel"]] == [
            ("DAPI", 65535),
            ("CD8", -8388353),
        ]
        assert [pixels[key] for key in ("PhysicalSizeX", "PhysicalSizeZ", "TimeIncrement")] == [0.5, 0.9, 120]
    assert abs(aligned - MOVIE[0, :, 0].astype(float))[..., 4:-4, 4:-4].mean() < 1


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_any_image_comes_back_from_a_store(channels):
    pixels = np.dstack([SCENE + n for n in range(channels)]).squeeze()
    write_image("a.zarr", Image.of(pixels, colour=channels > 2, alpha=channels == 4))
    image = read_image("a.zarr")
    assert_array_equal(image.pixels, pixels, strict=True)
    assert (image.colour, image.alpha, image.frame.pixel_size) == (channels > 2, channels == 4, None)


def test_a_stores_labels_are_not_blended_nor_left_behind_in_silence():
    ome_zarr("in.zarr", MOVIE[:1])
    zarr.open_group("in.zarr").create_group("labels")
    ome_zarr("in.zarr/labels/cells", MOVIE[:1] // 50 * 50, **{"image-label": {"version": "0.4"}})
    with pytest.warns(RegkitWarning, match="without its input's labels"):
        write_image("out.zarr", read_image("in.zarr"))
    write_image("cells.zarr", warp(read_image("in.zarr/labels/cells"), Planar([[1, 0, 0.5], [0, 1, 0]])))
    assert "image-label" in stated_by("cells.zarr")
    assert not any((zarr.open_group("cells.zarr")[level][:] % 50).any() for level in "01")


def test_a_store_is_replaced_like_a_file_and_no_other_folder_is(capsys):
    write_image("a.zarr", SCENE)
    with pytest.raises(InputError, match="exists already"):
        write_image("a.zarr", SCENE)
    write_image("a.zarr", SCENE[:50], overwrite=True)
    assert read_image("a.zarr").frame.shape == (50, 112)
    write_image("a.zarr/inner.zarr", SCENE)
    assert main(["register", "a.zarr/inner.zarr", "a.zarr/inner.zarr", "-o", "a.zarr", "--overwrite"]) == 2
    assert "holds the input" in capsys.readouterr().err
    Path("mine.zarr/notes").mkdir(parents=True)
    with pytest.raises(InputError, match="is a folder"):
        write_image("mine.zarr", SCENE, overwrite=True)
    assert sorted(path.name for path in Path().iterdir()) == ["a.zarr", "mine.zarr"]


def test_a_plate_names_an_image_to_choose():
    zarr.create_group("p.zarr", attributes={"ome": {"plate": {"wells": [{"path": "B/3"}]}}})
    with pytest.raises(InputError, match=r"such as p\.zarr/B/3/0"):
        read_image("p.zarr")


@pytest.mark.filterwarnings("ignore::regkit.RegkitWarning")
def test_a_batch_takes_stores_and_datasets_and_notices_their_changes():
    with h5py.File("r.h5", "w") as file:
        file["raw"], file["other"] = MOVIE[0, 0, 0], MOVIE[1, 0, 0]
    write_image("m.zarr", MOVIE[2, 0, 0])

    def run():
        batch = register_batch([("r.h5/raw", "m.zarr")], "out", model="translation")
        return round(batch.records[0].matrix[0][2]), batch.resumed

    assert [run(), run()] == [(2, 0), (2, 1)]
    zarr.open_group("m.zarr")["0"][:] = MOVIE[1, 0, 0]
    assert run() == (1, 0)
    assert abs(read_image("out/aligned/m.zarr").pixels - MOVIE[0, 0, 0].astype(float))[4:-4, 4:-4].mean() < 1


def test_hdf5_goes_by_its_axes_names_or_else_by_its_shape():
    with h5py.File("a.h5", "w") as file:
        file["fiji/t0"], file["bare"], file["times"] = MOVIE[:, :, 0], MOVIE[:, 0, 0], [1, 2, 3]
        file["fiji/t0"].attrs["element_size_um"] = 2, 0.25, 0.5
        for dimension, label in zip(file["fiji/t0"].dims, "czyx", strict=True):
            dimension.label = label
    image = read_image("a.h5/fiji", page=1)
    assert_array_equal(image.pixels, MOVIE[:, 1, 0].transpose(1, 2, 0))
    assert image.frame.pixel_size == PixelSize(0.0005, 0.00025)
    assert_array_equal(read_image("a.h5/bare", page=2).pixels, MOVIE[2, 0, 0])
    assert main(["stack", "a.h5/bare", "-o", "out.npy"]) == 0
    assert np.load("out.npy").shape == (3, 80, 96)
    for name in ("a.h5", "a.h5/raw"):
        with pytest.raises(InputError, match=r"as in a\.h5/bare; there are /bare, /fiji/t0"):
            read_image(name)


def zeiss(name, planes, **metadata):
    with czi.create_czi(name) as file:
        for where, pixels in planes:
            file.write(np.atleast_3d(pixels).copy(), **where)
        file.write_metadata(scale_x=5e-7, scale_y=2.5e-7, **metadata)
    return name


def test_a_czi_gives_its_channels_names_and_scale_to_an_ome_tiff(capsys):
    planes = [({"plane": {"T": t, "C": c}}, MOVIE[t, c, 0]) for t, c in np.ndindex(3, 2)]
    zeiss("a.czi", planes, channel_names={0: "DAPI", 1: "CD8"})
    image = read_image("a.czi", page=2, channel="CD8")
    assert_array_equal(image.pixels, MOVIE[2, 1, 0], strict=True)
    assert (image.frame.pixel_size.x, image.frame.pixel_size.y) == pytest.approx((5e-4, 2.5e-4))
    assert main(["stack", "a.czi", "-o", "out.tif"]) == 0
    assert "without its input's other CZI metadata" in capsys.readouterr().err
    assert read_image("out.tif", page=1).channel_names == ["DAPI", "CD8"]


def test_a_czis_scenes_are_pages_and_its_colours_come_red_first():
    colours = [np.dstack([SCENE, SCENE // 2, SCENE // 3 + n]).astype(np.uint8) for n in range(2)]
    zeiss("a.czi", [({"scene": n, "location": (200 * n, 0)}, colours[n][..., ::-1]) for n in range(2)])
    image = read_image("a.czi", page=1)
    assert image.colour
    assert_array_equal(image.pixels, colours[1])


def leica(name, movie):
    """A LIF is its XML and then each image's memory. `movie` is (time, channel, y, x), in 16 bits."""
    steps, lengths = movie.strides, {1: 5e-7 * (movie.shape[3] - 1), 2: 5e-7 * (movie.shape[2] - 1), 4: 20}
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
        f'NameOfMeasuredQuantity="" Unit="" LUTName="{lut}" '
        f'BytesInc="{number * steps[1]}" BitInc="0" IsLUTInverted="0"/>'
        for number, lut in enumerate(("Blue", "Green"))
    )
    axes = "".join(
        f'<DimensionDescription DimID="{key}" NumberOfElements="{movie.shape[axis]}" Origin="0" BitInc="0" '
        f'Length="{lengths[key]}" Unit="{unit}" BytesInc="{steps[axis]}"/>'
        for key, axis, unit in ((1, 3, "m"), (2, 2, "m"), (4, 0, "s"))
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="cells"><Data><Image>'
        f"<ImageDescription><Channels>{channels}</Channels><Dimensions>{axes}</Dimensions></ImageDescription>"
        f'</Image></Data><Memory Size="{movie.nbytes}" MemoryBlockID="M1"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 18, 0x2A, movie.nbytes, 0x2A, 2) + "M1".encode("utf-16-le")
    Path(name).write_bytes(head + block + movie.tobytes())
    return name


def test_a_lif_comes_through_bioio():
    image = read_image(leica("a.lif", MOVIE[:, :, 0].copy()), page=2, channel="Green")
    assert_array_equal(image.pixels, MOVIE[2, 1, 0], strict=True)
    assert image.frame.pixel_size.x == pytest.approx(5e-4)
    assert main(["stack", "a.lif", "-o", "out.ome.zarr"]) == 0
    assert zarr.open_group("out.ome.zarr")["0"].shape == (3, 2, 80, 96)


def test_a_huge_page_is_read_a_window_at_a_time(monkeypatch):
    with h5py.File("a.h5", "w") as file:
        file["raw"] = MOVIE[0, 0, 0]
    names = ["a.h5", ome_zarr("a.zarr", MOVIE[:1]), zeiss("a.czi", [({}, MOVIE[0, 0, 0])])]
    names.append(leica("a.lif", MOVIE[:2, :, 0].copy()))
    monkeypatch.setattr(windows, "HUGE", 1000)
    for name in names:
        image = pickle.loads(pickle.dumps(read_image(name, page=0, channel=0)))
        assert_array_equal(image.crop(np.s_[10:30, 40:70]).pixels, MOVIE[0, 0, 0, 10:30, 40:70])
        assert image.lazy


@pytest.mark.parametrize("name", ["a.czi", "a.h5"])
def test_a_file_that_is_cut_short_gets_one_line(name):
    zeiss("a.czi", [({}, SCENE)])
    with h5py.File("a.h5", "w") as file:
        file["raw"] = SCENE
    Path(name).write_bytes(Path(name).read_bytes()[:3000])
    with pytest.raises(InputError, match=r"^[^\n]*truncated[^\n]*$"):
        read_image(name)
