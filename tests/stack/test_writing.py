from pathlib import Path

import numpy as np
import pytest
import tifffile

from regkit import InputError, read_image, register_stack, write_image
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image

TRUTH = [(0, 0), (3, 1), (5, 2)]
SIZES = {"Z": 2, "C": 2, "Q": 2, "S": 3}


@pytest.fixture
def hyperstack(film):
    """A stack with these axes, whose planes and channels all show different textures, and its still twin."""

    def make(axes):
        others = [axis for axis in axes if axis not in "TYX"]
        shape, order = [SIZES[axis] for axis in others], [[*others, *"TYX"].index(axis) for axis in axes]
        films = np.array([film(TRUTH, seed=seed) for seed in range(int(np.prod(shape)))])
        moving = films.reshape(*shape, *films.shape[1:])
        moving = (moving // 200).astype(np.uint8) if "S" in axes else moving
        still = np.broadcast_to(moving[..., :1, :, :], moving.shape).copy()
        for frame, (x, y) in enumerate(TRUTH):
            still[..., frame, :y, :] = still[..., frame, :, :x] = 0
        return moving.transpose(order), still.transpose(order)

    return make


def aligned(source, output="out.tif", **options):
    register_stack(source, model="translation", **options).write(source, output, interpolation="nearest")


@pytest.mark.parametrize("axes", ["TYX", "TZCYX", "TYXS"])
def test_imagej_axes_and_metadata_are_kept(hyperstack, axes):
    moving, still = hyperstack(axes)
    metadata = {
        "axes": axes,
        "unit": "um",
        "finterval": 2.5,
        "spacing": 0.7,
        "Info": "a = 1",
        "Labels": ["a"],
    }
    tifffile.imwrite("in.tif", moving, imagej=True, resolution=(4, 5), metadata=metadata)
    aligned("in.tif")
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        assert (after.series[0].axes, after.imagej_metadata) == (axes, before.imagej_metadata)
        assert np.array_equal(after.asarray(), still)
    assert read_image("out.tif", page=0).frame.pixel_size == PixelSize(1e-3 / 4, 1e-3 / 5)


@pytest.mark.parametrize("axes", ["TCYX", "CZTYX"])
def test_ome_axes_and_metadata_are_kept(hyperstack, axes):
    moving, still = hyperstack(axes)
    metadata = {
        "axes": axes,
        "PhysicalSizeX": 0.25,
        "PhysicalSizeY": 250.0,
        "PhysicalSizeYUnit": "nm",
        "TimeIncrement": 2.5,
        "Channel": {"Name": ["DAPI", "&lt;GFP &amp; µ&gt;"]},
        "Plane": {"DeltaT": list(range(moving[..., 0, 0].size))},
    }
    tifffile.imwrite("in.ome.tif", moving, metadata=metadata, compression="zlib")
    aligned("in.ome.tif", channel=1)
    with tifffile.TiffFile("in.ome.tif") as before, tifffile.TiffFile("out.tif") as after:
        old, new = (
            tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"] for file in (before, after)
        )
        assert (after.series[0].axes, new) == (axes, old)
        assert np.array_equal(after.asarray(), still)


@pytest.mark.parametrize("axes", ["TYX", "TQYX", "TYXS"])
def test_a_plain_tiff_and_an_array_keep_their_shape(hyperstack, axes):
    moving, still = hyperstack(axes)
    tifffile.imwrite("in.tif", moving, photometric="rgb" if "S" in axes else "minisblack")
    aligned("in.tif", channel=0)
    aligned(moving, "out.npy")
    assert np.array_equal(tifffile.imread("out.tif"), still)
    assert np.array_equal(np.load("out.npy"), still)


@pytest.mark.parametrize("dtype", ["uint16", "float64"])
def test_files_become_one_stack_with_their_pixel_size(hyperstack, dtype):
    moving, still = hyperstack("TYXC")
    frame = Frame((80, 96), pixel_size=PixelSize(0.002, 0.002))
    for number, pixels in enumerate(moving):
        write_image(f"t{number}.tif", Image.of(pixels.astype(dtype), frame))
    aligned("t*.tif")
    last = read_image("out.tif", page=2)
    assert (last.frame.pixel_size, last.pixels.dtype) == (frame.pixel_size, dtype)
    assert np.array_equal(last.pixels, still[2])


def test_three_frames_that_tifffile_took_for_colour(hyperstack):
    moving, still = hyperstack("TYX")
    tifffile.imwrite("in.tif", moving, photometric="rgb", planarconfig="separate")
    aligned("in.tif")
    assert np.array_equal(tifffile.imread("out.tif"), still)


def test_another_axis_may_hold_the_frames(hyperstack):
    moving, still = hyperstack("ZTYX")
    tifffile.imwrite("in.tif", moving, imagej=True, metadata={"axes": "TZYX"})
    aligned("in.tif", axis="z")
    assert np.array_equal(tifffile.imread("out.tif"), still)


def test_a_refused_write_leaves_nothing(film):
    frames = film(TRUTH)
    np.save("in.npy", frames)
    results = register_stack(frames)
    for source, name, cause in [
        ("in.npy", "in.npy", "is an input"),
        (frames, "out.png", r"\.tif, \.ome\.zarr"),
        (frames[:2], "out.tif", "3 were aligned"),
        ([*frames[:2], frames[2] / 2], "out.tif", "cannot hold both"),
        (frames[:, :50], "out.tif", "the transform is for"),
    ]:
        with pytest.raises(InputError, match=cause):
            results.write(source, name, overwrite=True)
    assert list(Path().iterdir()) == [Path("in.npy")]
