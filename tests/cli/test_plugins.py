import re
from types import SimpleNamespace

import attrs
import pytest

import regkit
from regkit.plugin import hookimpl
from regkit.spec.registry import Registry


def test_the_list_shows_sources_options_fast_paths_and_failures(command, monkeypatch):
    lazy = SimpleNamespace(regkit_measures=hookimpl(lambda: {"late": "no_such_module:Late"}))
    registry = Registry(lambda: [("lazy", lambda: lazy), ("early", lambda: 1 / 0)])
    monkeypatch.setattr("regkit.cli.plugins.registry", lambda: registry)
    status, output, _ = command("plugins")
    assert status == 0
    for text in (
        "mi (built-in)",
        "bins = ",
        "all shifts by FFT",
        "no_such_module",
        "early: ZeroDivisionError",
    ):
        assert text in output


@pytest.mark.parametrize("flag", ["", "--expanded"])
def test_a_preset_prints_as_a_spec(folder, command, flag):
    (folder / "mine.toml").write_text(command(f"plugins auto {flag}")[1], encoding="utf-8")
    assert regkit.load_pipeline("mine.toml") == regkit.load_pipeline("auto")


def test_one_plugin_is_shown_and_a_wrong_name_is_refused(command, refused):
    assert command("plugins mi")[1].startswith("measure mi (built-in)")
    assert "did you mean 'annealing'?" in refused("plugins anealing")
    assert "preset" in refused("plugins mi --expanded")


def test_a_plugin_is_checked_with_its_options(command):
    status, output, _ = command("plugins check mi --options bins=16")
    assert status == 0
    assert output.startswith('measure { name = "mi", bins = 16 }')
    assert "FAILED" not in output


def test_a_spec_is_checked_part_by_part(folder, command):
    pipeline = regkit.Pipeline("dwt", "ncc", "gauss-newton", "rigid")
    (folder / "mine.toml").write_text(regkit.Cascade([pipeline, pipeline]).to_toml(), encoding="utf-8")
    status, output, _ = command("plugins check mine.toml")
    kinds = [line.split()[0] for line in output.splitlines() if "name = " in line]
    assert (status, kinds[:5]) == (0, ["decomposition", "measure", "optimizer", "model", "evidence"])


@attrs.frozen
class Cost:
    def score(self, reference, moving, mask):
        return float(abs(reference - moving)[:, mask].mean())


def test_a_package_that_fails_is_told_what_to_change(command, monkeypatch):
    hooks = SimpleNamespace(regkit_measures=hookimpl(lambda: {"cost": Cost}))
    registry = Registry(lambda: [("lab-tools", lambda: hooks)])
    for module in "regkit.cli.plugins", "regkit.spec.parts":
        monkeypatch.setattr(f"{module}.registry", lambda: registry)
    status, output, _ = command("plugins check lab-tools")
    assert status == 1
    assert re.search("FAILED +peak .* negate a distance", output)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nc", "did you mean 'ncc'?"),
        ("mi --options bin=16", "did you mean 'bins'?"),
        ("mi --options 16", "expected TOML"),
        ("mi --options name='ncc'", "not an option"),
        ("auto --options bins=16", "one plugin"),
    ],
)
def test_a_check_that_cannot_run_is_refused(refused, arguments, cause):
    assert cause in refused(f"plugins check {arguments}")
