"""Evidence plugins, from an installed package to the verdict."""

import sys

import attrs
import pytest

import regkit
from regkit.spec.registry import registry
from tests.scenes import pair, photograph

REFERENCE = photograph(128)
NEAR = "intensity", "ncc", "gauss-newton", "rigid"
PACKAGE = """
import attrs
from regkit.plugin import Findings, Objection, hookimpl

regkit_interface = 2

@attrs.frozen
class Travel:
    most: float = 1.0

    def gather(self, reference, moving, transform):
        far = abs(transform(moving.centre) - reference.centre).max() > self.most
        return Findings(objections=[Objection("The stage cannot move so far.")] * int(far))

@hookimpl
def regkit_evidence():
    return {"travel": Travel}
"""


@pytest.fixture
def _installed(tmp_path, monkeypatch):
    (tmp_path / "lab_stage.py").write_text(PACKAGE)
    (record := tmp_path / "lab_stage-0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: lab-stage\n")
    (record / "entry_points.txt").write_text("[regkit]\nlab = lab_stage\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry.cache_clear()
    yield
    sys.modules.pop("lab_stage", None)
    registry.cache_clear()


@pytest.mark.usefixtures("_installed")
def test_installed_evidence_changes_the_verdict_only_where_a_spec_names_it():
    moving, _ = pair(REFERENCE, shift_x=4)
    assert regkit.register(REFERENCE, moving).ok
    for most, ok in (0.5, False), (9, True):
        spec = {"pipeline": "drift", "evidence": ["edges", {"name": "travel", "most": most}]}
        result = regkit.register(REFERENCE, moving, pipeline=spec)
        assert result.ok == ok == (result.reason != "The stage cannot move so far.")
        assert regkit.load_pipeline(result.spec) == regkit.load_pipeline(spec)


@attrs.frozen
class Faulty:
    def gather(self, reference, moving, transform):
        raise KeyError("lost")


def test_evidence_that_raises_is_named():
    with pytest.raises(regkit.PluginError, match="evidence Faulty raised KeyError"):
        regkit.Pipeline(*NEAR, evidence=[Faulty()]).register(REFERENCE, REFERENCE)


def test_a_cascade_takes_the_evidence_of_all_its_pipelines():
    usual, own = regkit.Pipeline(*NEAR), regkit.Pipeline(*NEAR, evidence=["edges", Faulty()])
    assert regkit.Cascade([usual, own]).evidence == (*usual.evidence, Faulty())
    assert len(regkit.Cascade([usual, own], evidence=["edges"]).evidence) == 1


def test_no_evidence_is_refused():
    with pytest.raises(regkit.SpecError, match="evidence: the list is empty"):
        regkit.Pipeline(*NEAR, evidence=[])
