import io
import sys
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import regkit
from regkit.base.progress import track
from regkit.cli import main, terminal
from regkit.synthetic import two_contrast_pair


@pytest.mark.parametrize(
    ("watched", "step", "shown"), [(True, 1, True), (True, 0.01, False), (False, 1, False)]
)
def test_progress_shows_only_on_a_terminal_and_only_if_it_lasts(capsys, monkeypatch, watched, step, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=count(0, step).__next__))
    with terminal.showing_progress():
        list(track("grid", range(4)))
    errors = capsys.readouterr().err
    assert ("3/4" in errors and errors.endswith(" \r")) if shown else errors == ""


def test_progress_shows_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=count(0, 20).__next__))
    with terminal.showing_progress():
        list(track("pairs", range(10)))
    assert "3/10, 0:02:20 left" in capsys.readouterr().err


def test_a_name_that_the_output_cannot_encode_is_escaped(folder, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["register", "reference.png", "moving.png", "-o", "\u56f3.png"]) == 0
    assert rb"wrote \u56f3.png" in sys.stdout.buffer.getvalue()


def test_an_answer_that_is_not_trusted_is_an_attempt_with_no_error():
    repeating = np.tile(two_contrast_pair(128).reference[:40, :40], (5, 5))
    said = terminal.summary(
        regkit.register(repeating[:160, :160], repeating[5:165, 9:169], model="translation")
    )
    assert said.startswith("ambiguous")
    assert "best attempt, translation" in said
    assert "error about" not in said
