import pytest

from regkit.base.errors import InputError
from regkit.files.atomic import atomic_write, check_outputs, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with atomic_write(path, overwrite=True) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    def raced():
        with atomic_write(tmp_path / "a") as draft:
            draft.write_text("ours")
            (tmp_path / "a").write_text("theirs")

    with pytest.raises(InputError, match="exists already"):
        raced()
    assert (tmp_path / "a").read_text() == "theirs"


def test_overwriting_keeps_a_private_file_private(tmp_path):
    (path := tmp_path / "a").touch(0o600)
    write_text(path, "new", overwrite=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["input"], "is an input"),
        (["soft"], "is an input"),
        (["hard"], "is an input"),
        (["new", None, "./new"], "two outputs"),
        (["absent/new"], "does not exist"),
        (["."], "is a folder"),
    ],
)
def test_outputs_are_checked_even_with_overwrite(tmp_path, monkeypatch, outputs, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input").touch()
    (tmp_path / "soft").symlink_to("input")
    (tmp_path / "hard").hardlink_to("input")
    with pytest.raises(InputError, match=cause):
        check_outputs(outputs, inputs=["input"], overwrite=True)
