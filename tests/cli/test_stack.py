import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from regkit import read_image


@pytest.fixture(autouse=True)
def movie(folder, pair):
    frames = np.array([pair.reference[:80, shift : shift + 80] for shift in (0, 2, 0, 4, 5)])
    frames[2] = 0
    tifffile.imwrite("movie.tif", frames)


def test_it_writes_the_stack_a_table_and_a_plot(command):
    status, output, _ = command("stack movie.tif -o out.tif --reference -1 --fill 7")
    assert (status, output.splitlines()[0]) == (1, "5 frames: 4 aligned to frame 4, 1 flagged")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["frame"] for row in rows if row["status"] != "aligned"] == ["2"]
    assert [float(row["shift_x"]) for row in rows] == pytest.approx([-5, -3, -1, -1, 0], abs=0.05)
    aligned = tifffile.imread("out.tif").astype(int)
    assert aligned[0, 1:-1, :74] == pytest.approx(aligned[4, 1:-1, :74], abs=4)
    assert (aligned[0, :, 76:] == 7).all()
    assert read_image("out.drift.png").pixels.std() > 0


@pytest.mark.parametrize("ending", [".nii.gz", ".ome.tif"])
def test_a_double_ending_is_not_left_in_the_tables_name(command, ending):
    command(f"stack movie.tif -o run.1{ending}")
    assert {path.name for path in Path().glob("run*")} == {
        f"run.1{e}" for e in (ending, ".csv", ".drift.png")
    }


def test_a_fresh_process_writes_the_plot_without_matplotlib():
    code = (
        "import sys; from regkit.cli import main; main(sys.argv[1:]); assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, "stack", "movie.tif", "-o", "out.tif"], check=True)
    assert Path("out.drift.png").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("movie.tif -o movie.tif --overwrite", "is an input"),
        ("movie.tif -o out.png", ".tif, .ome.zarr"),
        ("movie.tif -o out.tif --plot a.doc", "a plot's name"),
        ("movie.tif -o out.tif --fill -1", "cannot hold"),
        ("movie.tif --fill 0", "needs an output"),
        ("movie.tif --reference last", "'previous'"),
        ("movie.tif --axis T", "unknown axis"),
        ("reference.png", "one image"),
    ],
)
def test_a_mistake_is_met_before_any_work(refused, line, cause):
    assert cause in refused(f"stack {line}")


@pytest.mark.parametrize("name", ["aligned.tif", "aligned.ome.tif"])
def test_a_stack_among_its_frames_is_not_taken_for_more_of_them(command, name):
    Path("frames").mkdir()
    for number, frame in enumerate(tifffile.imread("movie.tif")[:2]):
        tifffile.imwrite(f"frames/{number}.tif", frame)
    first, second = (command(f"stack frames -o frames/{name} --overwrite") for _ in range(2))
    assert second[:2] == first[:2]
    assert first[1].startswith("2 frames: 2 aligned")
    assert f"{name} is an aligned stack from an earlier run" in second[2]


def test_a_frame_is_not_taken_for_the_stack_that_was_named_after_it(command, refused):
    Path("frames").mkdir()
    for number, frame in enumerate(tifffile.imread("movie.tif")[:2]):
        tifffile.imwrite(f"frames/{number}.tif", frame)
    assert command("stack frames -o frames/0.npy")[0] == 0
    assert "is an aligned stack from an earlier run; move it away" in refused("stack frames")
