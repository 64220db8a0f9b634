import json
import shutil

import numpy as np
import pytest
from PIL import Image

from regkit import load_transform, read_image


def spec(folder, lines):
    (folder / "s.toml").write_text(f'[run]\nreference = "reference.png"\n{lines}')


def scans(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(folder / "moving.png").save(folder / name)


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_inputs_with_one_base_name_never_share_an_output(folder, command, pair, monkeypatch):
    scans(folder, "scans/a/1.png", "scans/b/1.png", "scans/b/1.bmp")
    spec(folder, 'moving = "scans/**/1.*"\noutput = "aligned"\ntransform = "maps"')
    monkeypatch.chdir(folder / "scans")
    assert command("run ../s.toml")[0] == 0
    assert written(folder / "aligned") == ["a/1.png", "b/1.bmp.tif", "b/1.png"]
    assert written(folder / "maps") == ["a/1.png.json", "b/1.bmp.json", "b/1.png.json"]
    assert np.allclose(load_transform(folder / "maps/a/1.png.json").matrix, pair.truth.matrix, atol=0.5)


def test_a_second_run_needs_overwrite_and_does_not_take_outputs_for_inputs(folder, command, refused):
    spec(folder, 'moving = "**/mov*.png"\noutput = "aligned"')
    assert command("run s.toml")[0] == 0
    assert "--overwrite" in refused("run s.toml")
    assert command("run s.toml --overwrite")[0] == 0
    assert written(folder / "aligned") == ["moving.png"]


def test_a_broken_file_does_not_stop_the_others(folder, command):
    (folder / "broken.png").write_text("not an image")
    shutil.copy("moving.png", "scan[1].png")
    spec(folder, 'moving = ["broken.png", "scan[1].png"]\noutput = "aligned"')
    status, output, errors = command("run s.toml --json")
    assert (status, json.loads(output)["moving"]) == (2, "scan[1].png")
    assert errors.startswith("regkit: broken.png: ")
    assert written(folder / "aligned") == ["scan[1].png"]


def test_one_path_may_go_to_one_file_with_any_option(folder, command, pair):
    np.save("moving.npy", pair.moving.astype(np.float32))
    spec(
        folder, f'moving = "moving.npy"\noutput = "a.tif"\nfill = nan\ninitial = {pair.truth.matrix.tolist()}'
    )
    assert command("run s.toml")[0] == 0
    assert np.isnan(read_image("a.tif").pixels[0, 0])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "s.toml: run: 'moving' is missing"),
        ('moving = "*.png"\nouput = "a"', "run: unknown option 'ouput'; did you mean 'output'?"),
        ('moving = "*.png"\nmirror = "false"', "run.mirror: expected true or false"),
        ('moving = "*.png"\nmodel = "rigd"', "run.model: unknown model 'rigd'"),
        ('moving = "*.png"\npipeline = "alam"', "belongs at the top"),
        ('moving = "*.jpg"', "no file matches"),
        ("moving = []", "the list is empty"),
        ('moving = "*.png"\noutput = "a.png"', "it is a folder"),
        ('moving = "*.png"\noutput = "."\noverwrite = true', "is an input"),
        ('moving = "moving.png"\ntransform = "s.toml"\noverwrite = true', "is an input"),
    ],
)
def test_a_mistake_is_met_before_any_work(folder, refused, lines, cause):
    spec(folder, lines)
    assert cause in refused("run s.toml")
