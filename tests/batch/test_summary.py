"""A batch's index, and the reports that it leads to."""

from pathlib import Path

import pytest

from regkit import register_batch
from regkit.batch import Pair
from regkit.cli import main


def reported(folder="out/reports"):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_pair_that_is_not_trusted_leads_to_its_report(study, any_page):
    long = "well-" * 30 + "#1.png"
    pairs = [
        study.scan("a/reference.png", 2),
        study.blank(long),
        ("a/reference.png", long),
        ("reference.png", "lost.png"),
    ]
    any_page.goto(register_batch(pairs, "out", force=True).index.resolve().as_uri())
    assert any_page.evaluate("document.documentElement.scrollWidth") <= any_page.viewport_size["width"]
    failed = any_page.locator("tr.failed")
    assert sorted(failed.locator("bdi").all_inner_texts()) == ["a/reference.png", "reference.png", long, long]
    assert failed.first.locator("a").all_inner_texts() == ["", "report", "forced output", "transform"]
    assert any_page.locator("tr.aligned a").all_inner_texts() == ["aligned", "transform"]
    failed.first.locator("img").scroll_into_view_if_needed()
    assert failed.first.locator("img").evaluate("image => image.naturalWidth") == 260
    failed.first.locator("img").click()
    assert any_page.inner_text("h1") == "Failed"


def test_a_report_goes_when_its_pair_is_mended_and_comes_back_if_it_is_lost(study):
    pairs = [study.blank("1.png")]
    register_batch(pairs, "out")
    Path("out/reports/1.png.html").unlink()
    assert register_batch(pairs, "out").resumed == 0
    assert (reported(), study.summary()[0]["report"]) == (["1.png.html", "1.png.jpg"], "reports/1.png.html")
    study.scan("1.png", 1)
    assert register_batch(pairs, "out").ok
    assert reported() == []


@pytest.mark.parametrize(
    ("arguments", "folder"), [("reference.png 1.png --report", "out/reports"), ("study.toml", "pages")]
)
def test_every_pair_can_have_a_report(study, page, arguments, folder):
    study.scan("1.png", 1)
    Path("study.toml").write_text('[run]\nreference = "reference.png"\nmoving = ["1.png"]\nreport = "pages"')
    assert main(["batch", *arguments.split(), "-o", "out", "-j", "1"]) == 0
    assert reported(folder) == ["1.png.html", "1.png.jpg"]
    page.goto(Path("out/index.html").resolve().as_uri())
    page.get_by_role("link", name="report", exact=True).click()
    assert page.title() == "Aligned: 1.png to reference.png"


def test_a_reports_title_tells_two_files_of_one_name_apart(study):
    (_, one), (_, other) = study.scan("plate/day1/B04.png", 0), study.scan("plate/day2/B04.png", 3)
    register_batch([Pair(one, other, moving_channel=0)], "out", report=True)
    page = Path("out/reports/B04.png.html").read_text(encoding="utf-8")
    assert "<title>Aligned: day2/B04.png, channel 0 to day1/B04.png</title>" in page


def test_a_batch_names_files_only_as_they_were_given(study, tmp_path):
    Path("scans").mkdir()
    Path("link").symlink_to("scans")
    Path("scans/bad.png").write_text("not a picture")
    pairs = [
        ("reference.png", "lost.png"),
        ("reference.png", "link/bad.png"),
        Pair(*study.scan("1.png", 1), moving_mask="scans/../mask.png"),
    ]
    batch = register_batch(pairs, "out")
    named = [record.reason.partition(":")[0] for record in batch.records]
    assert named == ["lost.png", "link/bad.png", "scans/../mask.png"]
    for path in batch.index, batch.summary, Path("out/records.jsonl"):
        assert tmp_path.name not in path.read_text(encoding="utf-8")


def test_the_index_does_not_spell_out_a_tables_tilde(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("pairs.csv").write_text("reference,moving\n~/reference.png,~/lost.png")
    page = register_batch("pairs.csv", "out").index.read_text(encoding="utf-8")
    assert "~/lost.png: no such file" in page
    assert tmp_path.name not in page
