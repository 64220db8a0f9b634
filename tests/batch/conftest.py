import csv
import os
import time
from pathlib import Path

import numpy as np
import pytest

from regkit import write_image
from regkit.synthetic import two_contrast_pair


@pytest.fixture(scope="session")
def scene():
    return two_contrast_pair(128, angle=0, scale=1, shift=(0, 0)).reference


class Study:
    """A working folder with reference.png, where scans are made and a batch's files are read."""

    def __init__(self, scene):
        self._scene = scene
        write_image("reference.png", scene[:96, :96])

    def scan(self, name, shift):
        """Write a scan that lies `shift` pixels to the right of the reference."""
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write_image(name, self._scene[:96, shift : shift + 96], overwrite=True)
        return "reference.png", name

    def blank(self, name):
        write_image(name, np.zeros((96, 96), np.uint8), overwrite=True)
        return "reference.png", name

    def table(self, count):
        """Write pairs.csv, for scans 0.png, 1.png and so on, each shifted by its number."""
        pairs = [self.scan(f"{shift}.png", shift) for shift in range(count)]
        Path("pairs.csv").write_text("\n".join(map(",".join, [("reference", "moving"), *pairs])))
        return pairs

    def summary(self, folder="out"):
        with Path(folder, "summary.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def stall(self, name):
        """Make this scan a pipe, at which the worker that reads it stops."""
        Path(name).rename("held.png")
        os.mkfifo(name)

    def stalled(self, name):
        """Wait until a worker has stopped at the pipe, and return the end that holds it there."""
        deadline = time.monotonic() + 120
        while True:
            try:
                return os.fdopen(os.open(name, os.O_WRONLY | os.O_NONBLOCK), "wb")
            except OSError:
                assert time.monotonic() < deadline, "no worker came"
                time.sleep(0.02)

    def mend(self, name):
        Path("held.png").replace(name)


@pytest.fixture
def study(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study(scene)
