"""The keywords, the flags and the [run] keys are held to the fields of `Options`."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np
import pytest

import regkit
from regkit.cli import main
from regkit.prepared import Prepared
from regkit.spec.options import Options

VALUES = {
    "model": "affine",
    "limits": {"angle": 7},
    "initial": "start.json",
    "mirror": True,
    "seed": 3,
    "tolerance": 2.5,
    "channel_axis": 0,
}
FLAGS = {name: f"--{name.replace('_', '-')} {value}" for name, value in VALUES.items()}
FLAGS |= {"limits": "--limits angle=7", "mirror": "--mirror"}
FOR_STACKS = [name for name in VALUES if name not in ("initial", "mirror")]  # A neighbour gives the start.
FOR_TRIALS = ["model", "limits", "seed"]
PAIR = "a.npy", "b.npy"


class Reached(Exception):
    """Stops a call once its options have reached the engine."""


@pytest.fixture
def reached(tmp_path, monkeypatch):
    def run(self, moving, options, mask=None):
        axis = self.channel_axis if options.channel_axis is None else options.channel_axis
        seen.append(attrs.evolve(options, channel_axis=axis))
        raise Reached

    seen = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Prepared, "run", run)
    monkeypatch.setattr("regkit.cli.batch.Workers.forked", ThreadPoolExecutor)
    Path("start.json").touch()
    for name in PAIR:
        np.save(name, np.random.default_rng(0).random((2, 40, 40)))
    return seen


def spec(values):
    lines = (f"{name} = {json.dumps(value).replace(':', ' =')}" for name, value in values.items())
    Path("s.toml").write_text("\n".join(["[run]", 'reference = "a.npy"', 'moving = "b.npy"', *lines]))
    return "s.toml"


def command(line):
    return lambda values: main(" ".join([line, *map(FLAGS.get, values)]).split())


CALLS = {
    "register": (VALUES, lambda values: regkit.register(*PAIR, **values)),
    "register_batch": (VALUES, lambda values: regkit.register_batch([PAIR], "out", **values)),
    "register_stack": (FOR_STACKS, lambda values: regkit.register_stack(PAIR, **values)),
    "evaluate": (FOR_TRIALS, lambda values: regkit.evaluate(["a.npy"], **values)),
    "regkit register": (VALUES, command("register a.npy b.npy")),
    "regkit batch": (VALUES, command("batch a.npy b.npy -o out")),
    "regkit stack": (FOR_STACKS, command("stack a.npy b.npy")),
    "regkit evaluate": (FOR_TRIALS, command("evaluate a.npy")),
    "[run]": (VALUES, lambda values: main(["run", spec(values)])),
}


def test_every_option_is_tried_here():
    assert VALUES.keys() == attrs.fields_dict(Options).keys()


@pytest.mark.parametrize("way", CALLS)
def test_every_option_reaches_the_engine(way, reached):
    names, call = CALLS[way]
    values = {name: VALUES[name] for name in names}
    with suppress(Reached):
        call(values)
    found, expected = reached[0], Options(**values)
    for name in values.keys() - {"initial"}:
        assert getattr(found, name) == getattr(expected, name), name
    assert "initial" not in values or Path(found.initial).name == values["initial"]


@pytest.mark.parametrize("function", [regkit.register, regkit.register_stack, regkit.evaluate])
def test_keywords_have_the_options_defaults(function):
    keywords, fields = inspect.signature(function).parameters, attrs.fields_dict(Options)
    assert all(keywords[name].default == fields[name].default for name in keywords.keys() & fields.keys())
