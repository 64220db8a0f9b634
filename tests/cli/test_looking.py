import numpy as np
import PIL.Image
import pytest

import regkit
from regkit.job.fitness import affine_only

PAIR = "reference.png moving.png"


def test_a_report_is_written_whatever_the_verdict(folder, command):
    regkit.write_image("blank.png", np.zeros((96, 96), np.uint8))
    (folder / "s.toml").write_text(
        '[run]\nreference = "reference.png"\nmoving = ["blank.png"]\nreport = "pages"'
    )
    assert command(f"run {folder / 's.toml'}")[0] == 1
    page = (folder / "pages/blank.png.html").read_text(encoding="utf-8")
    assert "Failed: blank.png to reference.png" in page
    assert str(folder) not in page


def test_palette_labels_stay_labels(folder, command, pair):
    picture = PIL.Image.fromarray(pair.moving // 16)
    picture.putpalette([value for index in range(16) for value in (16 * index, 8 * index, 9)])
    picture.save("labels.png")
    command("register reference.png labels.png -o a.png --labels --force")
    expected = regkit.register("reference.png", "labels.png").warp("labels.png", labels=True)
    assert expected.ndim == 2
    assert np.array_equal(regkit.read_image("a.png", labels=True).pixels, expected)


def test_georeferencing_leaves_the_default_no_homography():
    stages = affine_only(regkit.load_pipeline("auto").stages, None)
    names = {type(model).__name__ for stage in stages for model in stage.models}
    assert "Affine" in names
    assert "Homography" not in names


def test_landscape_and_evaluate_write_their_plots(folder, command):
    status, output, _ = command(
        f"landscape {PAIR} --over angle=20,shift_x=3:3,shift_y=-2:-2 --steps 5 -o l.svg"
    )
    assert (status, output.splitlines()[0]) == (0, "best at angle 10")
    (folder / "marks.csv").write_text("Moving_X;moving_y;reference_x;reference_y\r\n47,5;47,5;50,5;45,5\r\n")
    (folder / "pairs.csv").write_text("reference,moving,landmarks\nreference.png,moving.png,marks.csv\n")
    status, output, _ = command("evaluate pairs.csv --trials 1 --noise 0,0.1 --plot e.svg --rows rows.csv")
    assert (status, output.count("1/1")) == (0, 2)
    assert len((folder / "rows.csv").read_text(encoding="utf-8").splitlines()) == 3
    assert all("<svg" in (folder / name).read_text(encoding="utf-8") for name in ("l.svg", "e.svg"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"register {PAIR} --report r.png --transform t.json", ".html"),
        (f"register {PAIR} --channel-axis 0", ".npy"),
        (f"register {PAIR} -o a.tif --georeferencing-only --model homography", "the model homography"),
        ("apply t.json moving.png -o a.png --page 1.5", "--page"),
        ("apply t.json moving.png -o a.png --channel-axis 1.5", "--channel-axis"),
        ("apply t.json moving.png -o a.png --channel-axis 0", ".npy"),
        (f"landscape {PAIR} --over angle=5 -o moving.png --overwrite", "is an input"),
        (f"landscape {PAIR} --over angle=5 -o l.png --stage serch", "did you mean 'search'"),
        ("evaluate reference.png --trials 0", "1 or more"),
        ("evaluate reference.png absent.png", "no such file"),
    ],
)
def test_bad_input_gets_one_line(refused, line, cause):
    assert cause in refused(line)
