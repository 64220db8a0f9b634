"""No command leaves an earlier run's output beside a new one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from regkit import write_image

OUTPUTS = "-o a.png --valid v.png --transform t.json --report r.html --overwrite"


def blank(name):
    write_image(name, np.zeros((96, 96), np.uint8), overwrite=True)


def test_a_failed_registration_removes_the_old_images(folder, command):
    assert command(f"register reference.png moving.png {OUTPUTS}")[0] == 0
    Path("a.png.aux.xml").touch()
    blank("moving.png")
    status, output, _ = command(f"register reference.png moving.png {OUTPUTS}")
    assert (status, "removed the earlier a.png" in output) == (1, True)
    assert {path.name for path in folder.iterdir()} == {"moving.png", "r.html", "reference.png", "t.json"}


def test_an_error_while_writing_changes_nothing(folder, command, refused, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    command(f"register reference.png moving.png {OUTPUTS}")
    monkeypatch.setattr("regkit.files.formats.pictures.write", full)
    errors = refused(f"register reference.png moving.png --model affine {OUTPUTS}")
    assert errors == "regkit: a.png: cannot be written: No space left on device\n"


@pytest.mark.parametrize(
    "line", ["apply t.json moving.png -o a.png --valid a.v.png", "export t.json --to itk -o a.tfm"]
)
def test_an_untrusted_transform_removes_what_the_last_one_gave(folder, command, line):
    command("register reference.png moving.png --transform t.json")
    assert command(line)[0] == 0
    blank("blank.png")
    command("register reference.png blank.png --transform t.json --overwrite")
    assert command(line)[0] == 2
    assert list(folder.glob("a.*"))
    assert command(f"{line} --overwrite")[0] == 1
    assert not list(folder.glob("a.*"))


def test_a_spec_removes_the_outputs_of_files_that_now_fail_or_err(folder, command):
    for number in range(3):
        shutil.copy("moving.png", f"m{number}.png")
    keys = 'reference = "reference.png"\nmoving = "m?.png"\noutput = "a"\ntransform = "t"'
    Path("s.toml").write_text(f"[run]\n{keys}")
    assert command("run s.toml")[0] == 0
    blank("m1.png")
    Path("m2.png").write_text("damaged")
    assert command("run s.toml --overwrite")[0] == 2
    assert sorted(map(Path.as_posix, Path().glob("*/*"))) == ["a/m0.png", "t/m0.png.json", "t/m1.png.json"]


def test_a_stack_that_cannot_be_written_keeps_its_old_table(folder, command, refused, pair):
    for shift in range(3):
        np.save(f"t{shift}.npy", pair.reference[:80, shift : shift + 80])
    assert command("stack t?.npy -o a.tif")[0] == 0
    np.save("t2.npy", pair.reference[:80, 5:85] / 2)
    assert "cannot hold both" in refused("stack t?.npy -o a.tif --overwrite")
