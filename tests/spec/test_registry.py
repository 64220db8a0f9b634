import sys
from types import SimpleNamespace

import attrs
import pytest

from regkit.base.errors import PluginError, SpecError
from regkit.plugin import hookimpl
from regkit.spec.registry import KINDS, Registry


@attrs.frozen
class Good:
    def score(self, reference, moving, mask):
        return 0.0


def offering(**measures):
    return lambda: SimpleNamespace(regkit_measures=hookimpl(lambda: measures))


def beside_a_good_one(load):
    registry = Registry(lambda: [("a-broken", load), ("good", offering(good=Good))])
    assert registry.find("measure", "good").value is Good
    assert registry.find("measure", "mi").source == "built-in"
    return registry


@pytest.mark.parametrize("kind", KINDS)
def test_every_built_in_loads(kind):
    registry = Registry(list)
    values = {entry.name: entry.value for entry in registry.entries(kind)}
    assert values
    if kind != "preset":
        assert [registry.name_of(kind, cls) for cls in values.values()] == list(values)


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        (lambda: __import__("no_such_module"), "No module named 'no_such_module'"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: SimpleNamespace(regkit_measures=hookimpl(lambda: 1 / 0)), "ZeroDivisionError"),
        (lambda: SimpleNamespace(regkit_measures=hookimpl(lambda: [Good])), "return a dict"),
        (lambda: SimpleNamespace(regkit_measures=hookimpl(lambda extra: {})), "extra"),
        (lambda: SimpleNamespace(regkit_measure=hookimpl(lambda: None)), "did you mean 'regkit_measures'"),
        (lambda: SimpleNamespace(regkit_measures=dict), "hookimpl"),
        (lambda: SimpleNamespace(regkit_interface=3), "written for plugin interface 3"),
        (offering(**{"two words": Good}), "is no name"),
    ],
)
def test_a_broken_package_harms_only_itself_and_is_shown_where_a_name_is_missed(load, cause):
    registry = beside_a_good_one(load)
    assert [failure.source for failure in registry.failures] == ["a-broken"]
    with pytest.raises(SpecError, match=f"unknown measure 'theirs'.*a-broken.*{cause}"):
        registry.find("measure", "theirs")


@pytest.mark.parametrize(("target", "cause"), [("no_such_module:X", "No module named"), (int, "attrs")])
def test_a_broken_class_fails_only_when_it_is_used(target, cause):
    registry = beside_a_good_one(offering(bad=target, fine=Good))
    assert registry.find("measure", "fine").value is Good
    with pytest.raises(PluginError, match=rf"measure 'bad' \(a-broken\) failed to load: .*{cause}"):
        _ = registry.find("measure", "bad").value


def test_a_built_in_name_cannot_be_taken_over():
    registry = beside_a_good_one(offering(mi=Good))
    assert registry.find("measure", "a-broken:mi").value is Good
    assert "clashes with built-in's" in registry.failures[0].cause


def test_a_name_that_two_packages_claim_is_never_guessed():
    registry = Registry(lambda: [("one", offering(same=Good)), ("two", offering(same=Good))])
    with pytest.raises(SpecError, match="say 'one:same' or 'two:same'"):
        registry.find("measure", "same")
    assert registry.find("measure", "two:same").source == "two"


def test_other_packages_are_scanned_once_and_only_when_needed():
    scans = []
    registry = Registry(lambda: scans.append(1) or [("good", offering(good=Good))])
    registry.find("measure", "mi")
    assert not scans
    registry.find("measure", "good")
    registry.find("measure", "good")
    assert len(scans) == 1


def test_an_installed_package_is_found_by_its_entry_point(tmp_path, monkeypatch):
    record = tmp_path / "lab_tools-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-tools\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[regkit]\nlab = lab_tools\n")
    (tmp_path / "lab_tools.py").write_text(
        "from regkit.plugin import hookimpl\n@hookimpl\ndef regkit_presets():\n    return {'lab': 'lab.toml'}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    entry = Registry().find("preset", "lab")
    assert (entry.source, entry.value.name) == ("lab-tools", "lab.toml")
