import json
import os
import shutil
from pathlib import Path

import pytest

from regkit import InputError, register_batch
from regkit.batch import records, work

IMAGE, TRANSFORM = Path("out/aligned/a.png"), Path("out/transforms/a.png.json")
VALID = Path("out/valid/a.png.valid.png")
REPORT, THUMBNAIL = Path("out/reports/a.png.html"), Path("out/reports/a.png.jpg")
SHEET, INDEX, RECORDS = (Path("out", name) for name in ("summary.csv", "index.html", "records.jsonl"))


@pytest.fixture
def pairs(study):
    return [study.scan("a.png", 2)]


def test_a_file_that_was_there_first_is_safe(pairs):
    IMAGE.parent.mkdir(parents=True)
    IMAGE.write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        register_batch(pairs, "out")
    assert IMAGE.read_text() == "mine"
    assert register_batch(pairs, "out", overwrite=True)
    with pytest.raises(InputError, match="is an input"):
        register_batch([("reference.png", IMAGE)], "out", overwrite=True)


@pytest.mark.parametrize("path", [IMAGE, TRANSFORM, SHEET, INDEX, Path(f"{IMAGE}.aux.xml")], ids=str)
def test_a_file_that_the_user_changed_or_added_is_safe(pairs, path):
    register_batch(pairs, "out")
    path.write_text("mine")
    with pytest.raises(InputError, match="pass overwrite=True"):
        register_batch(pairs, "out", model="rigid")
    assert path.read_text() == "mine"
    assert register_batch(pairs, "out", model="rigid", overwrite=True)
    assert not path.exists() or path.read_bytes() != b"mine"


def test_an_image_aligned_by_hand_outlasts_a_pair_that_fails(study):
    pairs = [study.blank("a.png")]
    register_batch(pairs, "out")
    IMAGE.write_text("mine")
    assert register_batch(pairs, "out").resumed == 1
    assert not register_batch(pairs, "out", model="rigid", overwrite=True)
    assert IMAGE.read_text() == "mine"


def test_a_file_that_appears_during_the_run_is_safe(pairs, monkeypatch):
    def slowly(*arguments, prepare=work.prepare):
        IMAGE.write_text("mine")
        return prepare(*arguments)

    monkeypatch.setattr(work, "prepare", slowly)
    (record,) = register_batch(pairs, "out").records
    assert (record.status, IMAGE.read_text()) == ("error", "mine")
    assert "exists already" in record.reason


@pytest.mark.parametrize(
    ("change", "options", "left"),
    [
        (lambda study: study.blank("a.png"), {"valid": True}, [REPORT, THUMBNAIL, TRANSFORM]),
        (lambda _: Path("a.png").write_text("damaged"), {"valid": True}, []),
        (lambda study: study.scan("a.png", 5), {}, [IMAGE, TRANSFORM]),
        (lambda study: study.scan("a.png", 5), {"images": False}, [TRANSFORM]),
    ],
)
def test_no_file_of_an_earlier_answer_stays(study, pairs, change, options, left):
    register_batch(pairs, "out", valid=True)
    change(study)
    register_batch(pairs, "out", **options)
    assert sorted(Path("out").glob("*/*")) == left


def test_a_run_that_stops_before_a_pairs_record_resumes(study, pairs, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(records.Journal, "add", stop)
        with pytest.raises(KeyboardInterrupt):
            register_batch(pairs, "out")
    assert IMAGE.exists()
    assert register_batch(pairs, "out", model="rigid")


def test_a_copied_folder_is_still_the_batchs(pairs):
    register_batch(pairs, "out")
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    assert register_batch(pairs, "copy", model="rigid")


@pytest.fixture
def undigested(pairs):
    """The folder as regkit 0.1.0 left it, a day ago."""
    register_batch(pairs, "out", valid=True)
    header, *events = map(json.loads, RECORDS.read_text().splitlines())
    (pair,) = (event for event in events if "pair" in event)
    del pair["pair"]["digests"]
    claim = {"void": [], "claim": [name for event in events for name in event.get("wrote", ())]}
    RECORDS.write_text("".join(json.dumps(line) + "\n" for line in (header, claim, pair)))
    start = RECORDS.stat().st_mtime - 86_400
    for second, path in enumerate([TRANSFORM, IMAGE, VALID, RECORDS, SHEET, INDEX]):
        os.utime(path, (start + second,) * 2)


def test_records_without_digests_resume(pairs, undigested):
    assert register_batch(pairs, "out", valid=True).resumed == 1
    assert register_batch(pairs, "out", model="rigid")
    assert not VALID.exists()


@pytest.mark.parametrize("path", [IMAGE, TRANSFORM, SHEET], ids=str)
def test_records_without_digests_vouch_for_no_changed_file(pairs, undigested, path):
    path.write_text("mine")
    for _ in range(2):
        with pytest.raises(InputError, match="exists already"):
            register_batch(pairs, "out", model="rigid")
    assert path.read_text() == "mine"
