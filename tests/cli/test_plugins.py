from types import SimpleNamespace

import pytest

import regkit
from regkit.plugin import hookimpl
from regkit.registry import Registry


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
