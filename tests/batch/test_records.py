import shutil
from pathlib import Path

import pytest

from regkit import InputError
from regkit.batch.records import Record, opened

SAMPLE = Path(__file__).parents[1] / "data" / "batch-version-1.jsonl"


def test_version_1_still_loads(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "records.jsonl")
    (tmp_path / "moving").write_text("abc")
    with opened(tmp_path) as journal:
        assert {name: record.status for name, record in journal.records.items()} == {
            "a.png": "aligned",
            "b.png": "error",
        }
        assert "aligned/c.png" in journal.claimed
        record = journal.records["a.png"]
    assert (record.matrix[0][2], record.written["output"]) == (5.0, "aligned/a.png")
    assert record.inputs["moving"].fits(tmp_path / "moving")


def test_a_line_that_was_cut_short_harms_no_other(tmp_path):
    (tmp_path / "records.jsonl").write_bytes(SAMPLE.read_bytes() + b'{"pair": {"name": "d.pn')
    with opened(tmp_path) as journal:
        journal.add(Record(name="e.png", status="failed", reason="blank"))
    with opened(tmp_path) as journal:
        assert list(journal.records) == ["a.png", "b.png", "e.png"]


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": "regkit-batch", "version": 2}\n', "upgrade"), ("mine", "not a batch's")]
)
def test_other_files_are_refused_and_left_alone(tmp_path, text, cause):
    (tmp_path / "records.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause), opened(tmp_path):
        pass
    assert (tmp_path / "records.jsonl").read_text() == text


def test_two_runs_cannot_share_a_folder(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="another batch is running"), opened(tmp_path):
        pass
