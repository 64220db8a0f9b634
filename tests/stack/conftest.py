import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def film():
    """Frames cut from one texture at these (x, y) offsets, which are then their true shifts."""

    def cut(offsets, *, noise=0.0, seed=0):
        random = np.random.default_rng(seed)
        world = cv2.GaussianBlur(random.normal(size=(200, 200)), (0, 0), 2)
        frames = np.array([world[50 + y : 130 + y, 50 + x : 146 + x] for x, y in offsets]) / world.std()
        return np.rint(20_000 + 2000 * random.normal(frames, noise)).astype(np.uint16)

    return cut


@pytest.fixture(scope="session")
def shifts():
    return lambda results: np.array([[r.transform.parameters[f"shift_{a}"] for a in "xy"] for r in results])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
