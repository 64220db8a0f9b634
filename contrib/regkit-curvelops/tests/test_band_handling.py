"""The adapter's own work, against a stand-in that has curvelops's layout and none of its curvelets."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from regkit_curvelops import curvelab

import regkit
from regkit import testing


class StandIn:
    """One flat complex vector, which `struct` cuts into [scale][wedge]: transposed bands of unequal sizes."""

    def __init__(self, dims, *, nbscales, nbangles_coarse, dtype):
        if not np.issubdtype(dtype, np.complexfloating):
            raise NotImplementedError
        flat = 1 / (3 * 2 ** (nbscales - 1))
        down, across = np.meshgrid(*map(np.fft.fftfreq, dims), indexing="ij")
        radius, angle = np.hypot(down, across) / flat, np.arctan2(down, across)
        low = np.prod(np.cos(np.pi / 2 * np.clip(np.abs([down, across]) / flat - 1, 0, 1)), axis=0)
        ring = radius**2 * np.exp(-(radius**2) / 2)
        directions = 2 * np.pi * np.arange(nbangles_coarse) / nbangles_coarse
        size = 2 * (2 * flat * np.array(dims)).astype(int) + 1
        wedges = [
            (ring * np.exp(8 * (np.cos(angle - direction) - 1)), size + np.array([index % 4, 2]))
            for index, direction in enumerate(directions)
        ]
        self.scales = [[(low, size)], wedges]

    def __matmul__(self, image):
        spectrum, bands = np.fft.fft2(image, norm="ortho"), []
        for window, size in (band for scale in self.scales for band in scale):
            wrapped = np.zeros(size, complex)
            places = (
                np.rint(np.fft.fftfreq(n) * n).astype(int) % m for n, m in zip(image.shape, size, strict=True)
            )
            np.add.at(wrapped, np.ix_(*places), spectrum * window)
            bands.append(np.fft.ifft2(wrapped, norm="ortho").T.ravel())
        return np.concatenate(bands)

    def struct(self, vector):
        sizes = [size for scale in self.scales for _, size in scale]
        pieces = iter(np.split(vector, np.cumsum(np.prod(sizes, axis=1))))
        return [[next(pieces).reshape(size[::-1]) for _, size in scale] for scale in self.scales]


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "curvelops", SimpleNamespace(FDCT2D=StandIn))
    curvelab._operator.cache_clear()
    yield
    curvelab._operator.cache_clear()


@pytest.mark.parametrize("options", [{}, {"scales": 4}, {"bands": "wedges", "angles": 8}])
def test_conforms(options):
    testing.assert_conforms({"name": "curvelab", **options})


def test_a_slow_wave_keeps_its_place_and_height():
    def wave(rows, columns):
        return np.cos(np.pi * (rows + 0.5) / 16) + 2 * np.cos(np.pi * (columns + 0.5) / 8)

    image = wave(*np.indices((64, 96))).astype(np.float32)
    (band,) = curvelab.CurveLab().decompose(image, np.ones(image.shape, bool))
    np.testing.assert_allclose(band, wave(*(2 * np.indices((32, 48)) + 0.5)), atol=1e-4)


def test_without_curvelops_the_error_says_what_is_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "curvelops", None)
    with pytest.raises(regkit.RegkitError, match="your own CurveLab"):
        regkit.Pipeline("curvelab", "ncc", "grid", "rigid")
