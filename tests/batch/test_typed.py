from pathlib import Path

import pytest

from regkit.batch.typed import as_typed


@pytest.mark.parametrize(
    ("given", "said", "due"),
    [
        ("a/1.hdr", "{here}/a/1.hdr: no '{here}/a/1.img'", "a/1.hdr: no 'a/1.img'"),
        ("out", "cannot write {here}/out/aligned/1.png.", "cannot write out/aligned/1.png."),
        ("../1.png", "{here}/../1.png is {above}/1.png", "../1.png is ../1.png"),
        ("1.png", "{here}-2/1.png, 1/2", "{here}-2/1.png, 1/2"),
        ("1.png", "{here}.old/1.png", "{here}.old/1.png"),
        ("{here}/1.png", "{here}/1.png: no such file", "{here}/1.png: no such file"),
    ],
)
def test_a_path_and_its_neighbours_are_named_as_it_was(given, said, due, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, said, due = (text.format(here=tmp_path, above=tmp_path.parent) for text in (given, said, due))
    assert as_typed(said, [Path(given)]) == due
