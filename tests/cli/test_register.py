import json
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import tifffile

import regkit
from regkit import read_image, write_image

PAIR = "register reference.png moving.png"


def test_command_spec_and_library_agree(folder, command):
    limits = {"angle": (-5, 20), "shift": 9}
    result = regkit.register("reference.png", "moving.png", model="rigid", limits=limits)
    status, output, errors = command(
        f"{PAIR} -o a.png --transform t.json --json --model rigid --limits angle=-5:20,shift=9"
    )
    assert (status, errors, json.loads(output)["ok"]) == (0, "", True)
    assert np.array_equal(read_image("a.png").pixels, result.warp("moving.png"))
    (folder / "s.toml").write_text(
        '[run]\nreference = "reference.png"\nmoving = "moving.png"\nmodel = "rigid"\n'
        "limits = { angle = [-5, 20], shift = 9 }"
    )
    printed = [json.loads(text)["matrix"] for text in (output, command("run s.toml --json")[1])]
    for matrix in (*printed, regkit.load_transform("t.json").matrix):
        assert np.allclose(matrix, result.transform.matrix, rtol=0, atol=1e-6)


def test_an_untrusted_result_writes_no_image_unless_asked(folder, command):
    write_image("moving.png", np.zeros((96, 96), np.uint8), overwrite=True)
    status, output, _ = command(f"{PAIR} -o a.png --transform t.json")
    assert (status, (folder / "a.png").exists(), (folder / "t.json").exists()) == (1, False, True)
    assert "did not write a.png" in output
    assert command(f"{PAIR} -o a.png --force")[0] == 1
    assert (folder / "a.png").exists()


def test_it_fits_on_one_channel_and_warps_all(folder, command, pair):
    noise = np.random.default_rng(0).integers(0, 256, pair.moving.shape, np.uint8)
    write_image("colour.png", np.dstack([noise, noise, pair.moving]))
    line = "register reference.png colour.png --moving-channel 2 -o a.png --fill 1,2,3 --valid v.png"
    assert command(line)[0] == 0
    aligned, valid = read_image("a.png").pixels, read_image("v.png").pixels > 0
    assert (~valid).any()
    assert (aligned[~valid] == [1, 2, 3]).all()
    assert np.abs(aligned[..., 2] - regkit.warp(pair.moving, pair.truth).astype(int))[valid].mean() < 3


def test_a_page_is_chosen_and_never_guessed(folder, command, refused, pair):
    tifffile.imwrite("stack.tif", np.stack([pair.moving * 0] * 4 + [pair.moving]), photometric="minisblack")
    assert "page" in refused("register reference.png stack.tif")
    assert command("register reference.png stack.tif --moving-page 4")[0] == 0


def test_georeferencing_alone_is_corrected(folder, command, pair):
    for name, east in [("r.tif", 5000), ("m.tif", 5013)]:
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, east, 0, -10, 9000)}
        with rasterio.open(name, "w", width=96, height=96, count=1, dtype="uint8", **place) as raster:
            raster.write(pair.reference, 1)
    assert command("register r.tif m.tif -o a.tif --georeferencing-only --model translation")[0] == 0
    with rasterio.open("a.tif") as raster:
        assert (raster.transform.c, raster.transform.f) == pytest.approx((5000, 9000), abs=0.5)
        assert np.array_equal(raster.read(1), pair.reference)


def test_a_mask_and_a_start_reach_the_search(folder, command, pair):
    write_image("half.png", np.repeat([[0, 255]], 48, axis=1).repeat(96, axis=0).astype(np.uint8))
    command(f"{PAIR} --transform t.json")
    output = command(f"{PAIR} --json --initial t.json --limits angle=0,shift=0 --model rigid")[1]
    assert np.allclose(json.loads(output)["matrix"], pair.truth.matrix, atol=0.5)
    masked = regkit.register("reference.png", "moving.png", moving_mask="half.png")
    assert json.loads(command(f"{PAIR} --json --moving-mask half.png")[1])["score"] == masked.score


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("regster", "register"),
        ("register reference.png", "MOVING"),
        ("register reference.png absent.png -o a.png", "absent.png: no such file"),
        ("register reference.png broken.png -o a.png", "broken.png: "),
        ("register reference.png float.npy -o a.png --transform t.json", "PNG cannot hold float32"),
        (f"{PAIR} --modle rigid", "--model"),
        (f"{PAIR} --model rigd", "did you mean 'rigid'?"),
        (f"{PAIR} --pipeline alan", "did you mean 'alam'?"),
        (f"{PAIR} --limits angle", "angle=10,scale=0.9:1.1"),
        (f"{PAIR} --limits angle=1,angle=2", "twice"),
        (f"{PAIR} --limits angel=3", "did you mean 'angle'?"),
        (f"{PAIR} --seed 1.5", "--seed"),
        (f"{PAIR} --channel 2", "reference.png: there is no channel 2"),
        (f"{PAIR} --moving-mask float.npy", "shape"),
        (f"{PAIR} --labels", "needs an output"),
        (f"{PAIR} -o a.png --transform t.json --fill 300", "cannot hold"),
        (f"{PAIR} -o a.png --transform t.json --valid v.jpg", "lossy"),
        (f"{PAIR} -o a.tif --transform t.json --georeferencing-only", "georeferenc"),
        (f"{PAIR} -o a.tif --georeferencing-only --labels", "changes no pixel"),
        (f"{PAIR} -o moving.png --overwrite", "is an input"),
        (f"{PAIR} -o float.npy --reference-mask float.npy --overwrite", "is an input"),
        (f"{PAIR} -o broken.png", "--overwrite"),
        (f"{PAIR} -o a.png --transform absent/t.json", "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(folder, refused, line, cause):
    (folder / "broken.png").write_bytes((folder / "moving.png").read_bytes()[:200])
    np.save("float.npy", np.ones((40, 40), np.float32))
    assert cause in refused(line)


def test_a_fresh_process_aligns_two_pngs_without_heavy_libraries(folder):
    heavy = {"scipy", "matplotlib", "rich", "tifffile", "pywt", "curvelets", "rasterio", "cattrs"}
    heavy |= {"jinja2", "importlib.metadata", "regkit.report", "regkit.stack", "regkit.exports"}
    heavy |= {"numpy.ma", "regkit.files.saved", "regkit.cascade.bending"}
    code = (
        f"import sys; from regkit.cli import main; assert main({f'{PAIR} -o a.png'.split()}) == 0;"
        f"print('loaded:', sorted({heavy} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("loaded: []\n")


@pytest.mark.parametrize("name", ["t.png", "t.TIF", "t.tfm", "t.csv"])
def test_a_transform_does_not_take_another_kind_of_name(refused, name):
    assert "end the name with .json" in refused(f"register reference.png moving.png --transform {name}")


def test_advice_names_the_flag(refused, pair):
    np.save("movie.npy", [pair.moving] * 6)
    assert "with --page N, or align them all with `regkit stack`" in refused(
        "register reference.png movie.npy"
    )


def test_a_thin_volume_is_not_taken_for_channels(refused, command, pair):
    np.save("slab.npy", np.dstack([pair.moving] * 6))
    assert "give --channel-axis -1" in refused("register reference.png slab.npy")
    assert command("register reference.png slab.npy --channel-axis -1")[0] == 0
    with pytest.raises(regkit.InputError, match="give channel_axis=-1"):
        regkit.register(pair.reference, np.load("slab.npy"))


def test_a_channel_is_chosen_by_name(refused, command, pair):
    regkit.write_image("rgb.png", np.dstack([pair.moving * 0, pair.moving, pair.moving * 0]))
    assert command("register reference.png rgb.png --moving-channel Green")[0] == 0
    assert command("register reference.png rgb.png --moving-channel red")[0] == 1
    assert "it has 0 'red', 1 'green'" in refused("register reference.png rgb.png --moving-channel DAPI")
    assert "have no names" in refused("register reference.png rgb.png --channel green")


def test_a_channel_axis_that_no_image_needs_is_said_to_go_unused(folder):
    with pytest.warns(regkit.RegkitWarning, match="channel_axis is not used"):
        regkit.register("reference.png", "moving.png", channel_axis=0)


def test_a_model_takes_options_and_a_table_gives_landmarks(folder, command):
    marks = np.array([[20.0, 20], [70, 25], [30, 75], [72, 70]])
    places = regkit.register("reference.png", "moving.png").transform(marks)
    rows = "".join(f"{x},{y},{u},{v}\n" for (x, y), (u, v) in zip(places, marks, strict=True))
    (folder / "l.csv").write_text(f"reference_x,reference_y,moving_x,moving_y\n{rows}")
    assert (
        command(f"{PAIR} --model deformable,stiffness=10,reach=0 --initial l.csv --transform t.json")[0] == 0
    )
    model = {"name": "deformable", "stiffness": 10, "reach": 0}
    result = regkit.register("reference.png", "moving.png", model=model, initial=(marks, places))
    np.testing.assert_allclose(regkit.load_transform("t.json").shifts, result.transform.shifts, atol=0.01)
    for options, words in ("stiffness", "stiffness=10"), ("stifness=1", "did you mean"):
        status, _, errors = command(f"{PAIR} --model deformable,{options}")
        assert (status, words in errors) == (2, True)


def test_a_file_that_a_plugin_left_open_is_flushed_as_the_program_exits(folder):
    (folder / "logs.py").write_text("log = open('log.txt', 'w')\ndef note(): log.write('kept')\nnote()")
    code = "from regkit import cli; cli.main = lambda: __import__('logs'); cli.program()"
    subprocess.run([sys.executable, "-c", code, *PAIR.split()], check=True)
    assert (folder / "log.txt").read_text() == "kept"
