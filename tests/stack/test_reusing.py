"""Joining files, cropping, and moving one stack as another was moved."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from regkit import Image, InputError, Planar, register_stack, warp
from regkit.cli import main
from regkit.geometry.frame import Frame
from regkit.stack import apply_table
from regkit.stack.cropping import shared_window

OFFSETS = [(0, 0), (2, 1), (4, -3), (-1, 2), (3, 3), (5, 0)]


@pytest.mark.parametrize("given", ["run_1.tif run_2.tif run_10.tif", "run_*.tif"])
def test_a_movie_that_is_split_across_files_is_one_stack(film, given):
    movie = np.stack([film(OFFSETS), film(OFFSETS) // 2], axis=1)
    for number, part in ((1, slice(3)), (2, slice(3, 5)), (10, slice(5, 6))):
        labels = [f"{t}{c}" for t in range(6)[part] for c in "ab"]
        stated = {"axes": "TCYX", "finterval": 30, "Labels": labels}
        tifffile.imwrite(f"run_{number}.tif", movie[part], imagej=True, metadata=stated)
    assert main(f"stack {given} -o out.tif --model translation".split()) == 0
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["finterval"]) == ("TCYX", 30)
        assert file.imagej_metadata["Labels"] == [f"{t}{c}" for t in range(6) for c in "ab"]
        assert abs(file.asarray() - movie[0].astype(float))[..., 8:-8, 8:-8].mean() < 20


def test_each_file_may_be_one_frame_of_many_planes(film, shifts):
    names = [f"t{n}.tif" for n in range(3)]
    for name, frame in zip(names, film(OFFSETS), strict=False):
        tifffile.imwrite(name, np.array([frame] * 5), imagej=True, metadata={"axes": "ZYX", "spacing": 3})
    results = register_stack(names, axis="file")
    assert_allclose(shifts(results), OFFSETS[:3], atol=0.05)
    results.write(names, "out.tif")
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.series[0].shape[:2]) == ("TZYX", (3, 5))
        assert file.imagej_metadata["spacing"] == 3


def test_the_files_of_one_ome_set_are_taken_once_and_never_overwritten(film, shifts):
    names, movie = ["a.ome.tif", "b.ome.tif"], film(OFFSETS)
    data = "".join(
        f'<TiffData FirstT="{3 * n}" PlaneCount="3"><UUID FileName="{name}">urn:uuid:{n}</UUID></TiffData>'
        for n, name in enumerate(names)
    )
    for n, name in enumerate(names):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{n}">'
            '<Image><Pixels DimensionOrder="XYCZT" Type="uint16" '
            'SizeX="96" SizeY="80" SizeC="1" SizeZ="1" SizeT="6">'
            f'<Channel SamplesPerPixel="1"/>{data}</Pixels></Image></OME>'
        )
        tifffile.imwrite(name, movie[3 * n :][:3], photometric="minisblack", description=xml, metadata=None)
    results = register_stack(names)
    assert_allclose(shifts(results), OFFSETS, atol=0.05)
    with pytest.raises(InputError, match="is an input"):
        results.write(names[0], names[1], overwrite=True)


def test_parts_of_two_sizes_are_refused(film):
    np.save("a.npy", film(OFFSETS))
    np.save("b.npy", film(OFFSETS)[:, :70])
    with pytest.raises(InputError, match=r"b\.npy: its frames have another size"):
        register_stack(["a.npy", "b.npy"])


def test_a_cropped_stack_has_data_everywhere(film):
    movie = film(OFFSETS)
    tifffile.imwrite("in.tif", movie, imagej=True, resolution=(2, 2), metadata={"axes": "TYX", "unit": "um"})
    assert main(["stack", "in.tif", "-o", "out.tif", "--crop"]) == 0
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].shape, file.pages[0].resolution) == ((6, 74, 90), (2, 2))
        assert abs(file.asarray() - movie[0, 3:-3, 5:-1].astype(float)).max() < 150


@pytest.mark.parametrize("seed", range(5))
def test_the_crop_is_the_largest_rectangle_that_all_cover(seed):
    random, grid = np.random.default_rng(seed), Frame((24, 30))
    matrices = np.eye(2, 3) + random.normal(size=(3, 2, 3)) * (0.1, 0.1, 2)
    transforms = [Planar(matrix, reference=grid, moving=grid) for matrix in matrices]
    covered = np.all([warp(Image.of(np.ones(grid.shape)), each).mask for each in transforms], axis=0)
    widest = (
        (bottom - top) * max(map(len, covered[top:bottom].all(axis=0).tobytes().split(b"\0")))
        for bottom in range(25)
        for top in range(bottom)
    )
    found = covered[shared_window(transforms, grid.shape)]
    assert found.all()
    assert found.size >= max(widest) - 30  # A row or column that only grazes a frame's edge is left out.


def test_frames_that_share_nothing_cannot_be_cropped():
    with pytest.raises(InputError, match="no pixel is in every frame"):
        shared_window([Planar(), Planar([[1, 0, 40], [0, 1, 0]])], (24, 30))


@pytest.fixture
def aligned(film):
    movie = film(OFFSETS)
    movie[4] = 0
    np.save("movie.npy", movie)
    assert main(["stack", "movie.npy", "-o", "first.npy", "--crop"]) == 1
    return np.load("first.npy")


def test_a_table_moves_another_stack_just_as_it_moved_its_own(aligned, capsys):
    header, *rows = csv.reader(Path("first.csv").read_text().splitlines())
    with Path("sorted.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [[c.replace(".", ",") for c in row] for row in (header, *rows[::-1])]
        )
    assert main(["stack", "movie.npy", "--transforms", "sorted.csv", "-o", "second.npy", "--crop"]) == 1
    assert "flags 1 of the frames: 4" in capsys.readouterr().out
    assert_array_equal(np.load("second.npy"), aligned)
    assert apply_table("first.csv", np.load("movie.npy") // 3000 * 7, "labels.npy", labels=True) == [4]
    assert not (np.load("labels.npy") % 7).any()


def test_a_table_for_another_stack_is_refused(aligned, capsys):
    movie, text = np.load("movie.npy"), Path("first.csv").read_text()
    for frames, table, cause in [
        (movie[:5], text, "it is for 6 frames, but this stack has 5"),
        (movie[:, :70], text, "frames of 96 x 80, not 96 x 70"),
        (movie, text.replace("\n3,", "\n2,"), "line 5: the frames must be numbered"),
        (movie, text.replace("rigid", "bspline"), "only the nearest affine"),
    ]:
        Path("table.csv").write_text(table)
        with pytest.raises(InputError, match=cause):
            apply_table("table.csv", frames, "out.npy")
    assert main(["stack", "movie.npy", "--transforms", "first.csv", "-o", "out.npy", "--model", "rigid"]) == 2
    assert "--model has no effect" in capsys.readouterr().err
    assert not Path("out.npy").exists()


def test_one_transform_moves_every_plane_of_a_hyperstack(film, capsys):
    for name, frame, step in zip(("a.tif", "b.tif"), film([(0, 0), (4, 3)]), (2, 3), strict=True):
        stated = {"axes": "ZCYX", "unit": "um", "spacing": step}
        planes = np.array([[frame + z, frame // 2] for z in range(3)])
        tifffile.imwrite(name, planes, imagej=True, resolution=(2, 2), metadata=stated)
    assert main(["register", "a.tif", "b.tif", "--page", "1", "--transform", "t.json"]) == 0
    assert main(["apply", "t.json", "b.tif", "-o", "out.tif"]) == 0
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZCYX", 3)
        assert file.pages[0].resolution == (2, 2)
        assert abs(file.asarray() - tifffile.imread("a.tif").astype(float))[..., 8:-8, 8:-8].mean() < 20
    assert main(["apply", "t.json", "b.tif", "-o", "out.png"]) == 2
    assert "--page N" in capsys.readouterr().err
