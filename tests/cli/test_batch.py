import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from regkit import read_image
from regkit.files.saved import load_record


@pytest.fixture(autouse=True)
def scans(folder, monkeypatch):
    """Two scans of one name. Threads stand in for processes, which are slow to start and tested apart."""
    monkeypatch.setattr("regkit.cli.batch.Workers.forked", ThreadPoolExecutor)
    for name in "ab":
        Path("scans", name).mkdir(parents=True)
        shutil.copy("moving.png", f"scans/{name}/1.png")
    Path("pairs.csv").write_text("reference,moving\nreference.png,moving.png\nreference.png,gone.png")
    Path("s.toml").write_text(
        '[run]\nreference = "reference.png"\nmoving = "scans/*/1.png"\nmodel = "affine"'
    )


def test_a_pattern_does_not_take_the_last_runs_outputs_for_inputs(command):
    assert command("batch reference.png **/1.png -o . --valid")[0] == 0
    assert all(Path(name).is_file() for name in ("aligned/scans/a/1.png", "valid/scans/b/1.png.valid.png"))
    assert command("batch reference.png **/1.png -o . --valid")[1].startswith("2 pairs: 2 aligned (2 done")


def test_an_error_is_named_and_sets_the_exit_status(command):
    status, output, errors = command("batch pairs.csv -o out")
    assert (status, output.splitlines()[0]) == (2, "2 pairs: 1 aligned, 1 error")
    assert errors.startswith("regkit: gone.png: ")
    assert errors.count("gone.png") == 1


def test_flags_replace_a_specs_values(command):
    assert command("batch s.toml -o out --model rigid")[0] == 0
    assert load_record("out/transforms/b/1.png.json")["model"] == "rigid"


def test_a_flag_at_its_default_value_replaces_a_specs_too(command):
    Path("s.toml").write_text(Path("s.toml").read_text() + '\nseed = 5\ncanvas = "union"')
    assert command("batch s.toml -o out --seed 0 --canvas reference")[0] == 0
    assert load_record("out/transforms/b/1.png.json")["spec"]["run"].get("seed", 0) == 0
    assert read_image("out/aligned/b/1.png").frame.shape == read_image("reference.png").frame.shape


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pairs.csv", "with -o"),
        ("s.toml", "with -o"),
        ("reference.png -o out", "name the moving files"),
        ("reference.png *.jpg -o out", "no file matches"),
        ("pairs.csv -o out --jobs 0", "1 or more"),
        ("pairs.csv -o out --jobs 2 --scheduler tcp://127.0.0.1:1", "no effect"),
        ("s.toml -o out --pipeline alam", "no effect"),
        ("pairs.csv -o out --no-images --fill 3", "no effect with --no-images"),
        ("pairs.csv -o moving.png", "cannot be made"),
    ],
)
def test_a_mistake_is_met_before_any_work(refused, line, cause):
    assert cause in refused(f"batch {line}")


def test_an_unreadable_file_in_a_subfolder_is_named_once(command):
    Path("scans/b/junk.png").write_text("no image")
    assert command("batch reference.png scans/**/*.png -o out")[2].count("junk.png") == 1
