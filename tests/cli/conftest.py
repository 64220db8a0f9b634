import pytest

from regkit import write_image
from regkit.cli import main
from regkit.synthetic import two_contrast_pair


@pytest.fixture(scope="session")
def pair():
    return two_contrast_pair(96, angle=10, scale=1, shift=(3, -2))


@pytest.fixture
def folder(pair, tmp_path, monkeypatch):
    """A working folder that holds reference.png and moving.png."""
    write_image(tmp_path / "reference.png", pair.reference)
    write_image(tmp_path / "moving.png", pair.moving)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Run a command line, and return its exit status, output and errors."""

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


@pytest.fixture
def refused(command, folder):
    """Run a command line that must get one line of error and change no file, and return that line."""

    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def run(line):
        before = files()
        status, _, errors = command(line)
        assert (status, errors.count("\n")) == (2, 1), errors
        assert files() == before
        return errors

    return run
