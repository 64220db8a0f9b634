import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regkit import Cascade, Pipeline, SpecError, load_pipeline
from regkit.protocols import is_curved
from regkit.spec import parts
from regkit.spec.registry import registry

FROZEN = Path(__file__).parents[1] / "data" / "version-1.toml"
PARTS = 'decomposition = "dtcwt"\nmeasure = "mi"\noptimizer = "grid"\n'
WHOLE = f'{PARTS}model = "rigid"\n'
STAGE = f"[[stage]]\n{WHOLE}"


def test_a_version_1_spec_keeps_its_meaning():
    measure = {"name": "conditional-entropy", "window": 5}
    settings = {"limits": {"angle": (-10, 10)}, "resolution": 48, "keep": 6, "overlap": 0.3}
    stages = [
        Pipeline("dtcwt", "ncc", "grid", "similarity", name="search", **settings),
        Pipeline("intensity", measure, "gauss-newton", ["similarity", "affine"], name="polish", keep=1),
        Pipeline("curvelet", "mi", "annealing", "rigid", when="doubt", then=["polish"]),
    ]
    limits = {"angle": (-20, 20), "scale": (0.9, 1.1), "shift": (-5, 40)}
    assert load_pipeline(FROZEN) == Cascade(stages, limits=limits)


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_text(FROZEN.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_pipeline(tmp_path / "a.toml") == load_pipeline(FROZEN)


@pytest.mark.parametrize("name", ["auto", "calnegru", "alam"])
def test_a_preset_can_be_written_out_and_read_back(name):
    preset = load_pipeline(name)
    again = load_pipeline(tomllib.loads(preset.to_toml()))
    assert (again.stages, again.limits) == (preset.stages, preset.limits)


def test_a_spec_may_name_a_preset_or_leave_it_to_auto():
    assert load_pipeline({"run": {}}) == load_pipeline("auto")
    limited = load_pipeline({"pipeline": "alam", "limits": {"angle": 3}})
    assert limited.stages == load_pipeline("alam").stages
    assert limited.limits["angle"] == (-3, 3)
    assert load_pipeline("alam").limits.get("angle") != (-3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'decomposition' is missing"),
        (PARTS, "'model' is missing"),
        (f"{WHOLE}optimiser = 1", "unknown key 'optimiser'; did you mean 'optimizer'?"),
        (
            WHOLE.replace("dtcwt", "DTCWT"),
            "decomposition 'DTCWT'; did you mean 'dtcwt'?",
        ),
        (WHOLE.replace('"mi"', '"os:system"'), "measure: unknown measure 'os:system'"),
        (WHOLE.replace('"mi"', "3"), "measure: expected a name, or a table"),
        (WHOLE.replace('"mi"', "{ bins = 3 }"), "measure: the table must say which measure"),
        (
            STAGE + STAGE.replace('"mi"', '{ name = "mi", bin = 8 }'),
            "stage[1].measure: unknown option 'bin'; did you mean 'bins'?",
        ),
        (f'{STAGE}[[stage]]\n{PARTS}model = ["rigid", "afine"]', "stage[1].model[1]: unknown model 'afine'"),
        (f"{STAGE}limits = {{ angel = 3 }}", "stage[0].limits: unknown limit 'angel'; did you mean 'angle'?"),
        (f"{STAGE}keep = 2.5", "stage[0].keep: expected a whole number, not 2.5"),
        (f"{STAGE}keep = 0", "stage[0].keep: expected 1 or more"),
        (f"{STAGE}overlap = 20", "stage[0].overlap: expected a share"),
        (f"{STAGE}resolution = 2", "stage[0].resolution: expected 8 samples or more"),
        (f'{STAGE}when = "doubt"', "stage[0].when: a first stage cannot"),
        (f'{STAGE}{STAGE}when = "dout"', "stage[1].when: unknown value 'dout'; did you mean 'doubt'?"),
        (f'{STAGE}name = "a"\n{STAGE}then = ["a"]', 'stage[1].then: only a "doubt", '),
        (
            f'{STAGE}{STAGE}when = "doubt"\nthen = "b"\n{STAGE}name = "b"',
            "stage[1].then: unknown earlier stage",
        ),
        (f'{STAGE}{STAGE}when = "doubt"\nunless = "b"', "stage[1].unless: unknown earlier stage"),
        (f'{STAGE}name = "a"\n{STAGE}when = "doubt"\nunless = "a"', "stage[1].unless: 'a' always runs"),
        (f'{STAGE}{STAGE}when = "doubt"\nneeds = "bspline"', "stage[1].needs: expected a linear model"),
        (f'{STAGE}{STAGE}needs = "affine"', 'stage[1].needs: only a "doubt", '),
        (f'{STAGE}{STAGE}when = "doubt"\nneeds = "afine"', "stage[1].needs: unknown model 'afine'"),
        (f'{STAGE}name = "a"\n{STAGE}name = "a"', "stage[1].name: an earlier stage is already called 'a'"),
        (f"[stage]\n{WHOLE}", "stage: expected one table for each stage"),
        ("stage = []", "a cascade needs at least one stage"),
        (f'measure = "mi"\n{STAGE}', "measure: it cannot stand beside 'stage'"),
        ('pipeline = "auto"\nmodel = "rigid"', "model: it cannot stand beside 'pipeline'; put it in [run]"),
        ('pipeline = "alan"', "pipeline: unknown preset 'alan'; did you mean 'alam'?"),
        ("version = 2\nnovelty = 1", "version: this regkit reads version 1, not 2; upgrade"),
        ("measure = mi", "not valid TOML: Invalid value (at line 1, column 11)"),
        ('[run]\nmoving = "C:\\Users\\a.png"', "'single quotes'"),
        ("#" * 2_000_000, "too large"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_gives_its_place_and_cause(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(SpecError) as caught:
        load_pipeline(tmp_path / "a.toml")
    assert str(caught.value).startswith(f"{tmp_path / 'a.toml'}: ")
    assert message in str(caught.value)


def test_a_missing_or_utf16_file_is_named(tmp_path):
    with pytest.raises(SpecError, match=r"a\.toml: cannot read"):
        load_pipeline(tmp_path / "a.toml")
    (tmp_path / "a.toml").write_text(WHOLE, encoding="utf-16")
    with pytest.raises(SpecError, match="UTF-8"):
        load_pipeline(tmp_path / "a.toml")


def names(kind):
    return st.sampled_from([entry.name for entry in registry().entries(kind) if entry.source == "built-in"])


ranges = st.lists(st.floats(0.01, 1e6), min_size=2, max_size=2).map(sorted)
limits = st.dictionaries(st.sampled_from(["angle", "scale", "shear_x", "shift_y"]), ranges)
planar = names("model").filter(lambda name: not is_curved(parts.build("model", name)))
pipelines = st.builds(
    Pipeline,
    names("decomposition"),
    names("measure") | st.fixed_dictionaries({"name": st.just("mi"), "bins": st.integers(8, 64)}),
    names("optimizer"),
    planar | st.lists(planar, min_size=1, max_size=3),
    limits=limits,
    resolution=st.none() | st.integers(8, 4096),
    keep=st.integers(1, 99),
    overlap=st.floats(0.001, 1),
    name=st.text(max_size=8),
)
cascades = st.builds(
    Cascade, st.lists(pipelines, min_size=1, max_size=3, unique_by=lambda p: p.stage.name), limits=limits
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(pipelines | cascades)
def test_any_pipeline_survives_toml_and_json(pipeline):
    for spec in (
        tomllib.loads(pipeline.to_toml()),
        json.loads(json.dumps(pipeline.to_dict(), allow_nan=False)),
    ):
        again = load_pipeline(spec)
        assert spec["version"] == 1
        assert (again.stages, again.limits) == (pipeline.stages, pipeline.limits)


@pytest.mark.parametrize("part", ["k", '"k"', " 'a.b' "])
@pytest.mark.parametrize("form", ["[{}]", "{} = 1", "a = {{ {} = 1 }}"])
def test_a_key_of_endless_parts_is_refused(tmp_path, part, form):
    (tmp_path / "a.toml").write_text("version = 1\n" + form.format(".".join([part] * 500)))
    with pytest.raises(SpecError, match="line 2: a key has more than 100 parts"):
        load_pipeline(tmp_path / "a.toml")
