import sys

import numpy as np
import pytest

from regkit.base.errors import SpecError
from regkit.plugins.decompositions import dual_tree
from regkit.plugins.decompositions.dtcwt import Dtcwt

IMAGE = np.random.default_rng(0).normal(size=(48, 80)).astype(np.float32)
EVERYWHERE = np.ones(IMAGE.shape, bool)


@pytest.fixture
def package(monkeypatch):
    """The `dtcwt` package, with the two functions that it needs and numpy 2 dropped."""
    monkeypatch.setattr(np, "asfarray", lambda x, dtype=float: np.asarray(x, dtype), raising=False)
    monkeypatch.setattr(np, "issubsctype", np.issubdtype, raising=False)
    return pytest.importorskip("dtcwt")


@pytest.mark.parametrize(
    ("biort", "qshift"),
    [
        ("near_sym_a", "qshift_06"),
        ("near_sym_a", "qshift_a"),
        ("near_sym_b", "qshift_b"),
        ("near_sym_b_bp", "qshift_b_bp"),
        ("antonini", "qshift_c"),
        ("legall", "qshift_d"),
        ("legall", "qshift_32"),
    ],
)
def test_coefficients_equal_the_packages(package, biort, qshift):
    expected = package.Transform2d(biort, qshift).forward(IMAGE.astype(float), nlevels=4).highpasses
    for levels in ([1, 2, 3, 4], [4, 2], [3], [4]):
        for level, found in zip(levels, dual_tree.coefficients(IMAGE, levels, biort, qshift), strict=True):
            np.testing.assert_allclose(found, np.moveaxis(expected[level - 1], 2, 0), atol=1e-5)


@pytest.mark.parametrize(("biort", "qshift"), [("near_sym_a", "qshift_06"), ("near_sym_b", "qshift_b")])
def test_a_volumes_coefficients_equal_the_packages(package, biort, qshift):
    volume = np.random.default_rng(1).normal(size=(16, 24, 32)).astype(np.float32)
    expected = package.Transform3d(biort, qshift).forward(volume.astype(float), nlevels=3).highpasses
    for levels in ([1, 2, 3], [3]):
        for level, found in zip(levels, dual_tree.coefficients(volume, levels, biort, qshift), strict=True):
            np.testing.assert_allclose(found, np.moveaxis(expected[level - 1], 3, 0), atol=1e-5)


def test_a_stride_gives_the_coefficients_of_shifted_images():
    bands = Dtcwt(levels=[1, 2], stride=2).decompose(IMAGE, EVERYWHERE)
    np.testing.assert_array_equal(bands[:6], Dtcwt(levels=[1]).decompose(IMAGE, EVERYWHERE))
    for first in 1, 2:  # a block of 2 has its centre where a block of 4 that starts a pixel earlier does
        shifted = Dtcwt().decompose(np.roll(IMAGE, 1 - 2 * first, (0, 1)), EVERYWHERE)
        found = bands[6:, first::2, first::2]
        np.testing.assert_allclose(found[:, 3:8, 3:16], shifted[:, 3:8, 3:16], atol=1e-5)


@pytest.mark.parametrize("stride", [0, 1, 3, 8])
def test_a_stride_must_divide_the_finest_level(stride):
    with pytest.raises(SpecError, match=r"stride must be one of \[2, 4\]"):
        Dtcwt(stride=stride)


def test_each_band_answers_most_to_its_own_orientation():
    y, x = np.mgrid[:64, :64] - 31.5
    edges = [np.float32(np.tanh(x * np.sin(a) + y * np.cos(a))) for a in np.radians(range(15, 180, 30))]
    answers = [Dtcwt().decompose(edge, np.ones(edge.shape, bool))[:, 2:-2, 2:-2] for edge in edges]
    assert np.sum(answers, axis=(2, 3)).argmax(axis=0).tolist() == list(range(6))


def test_coarser_levels_are_repeated_on_the_finest_grid():
    both = Dtcwt(levels=[3, 1])
    bands = both.decompose(IMAGE, EVERYWHERE)
    assert (both.step, both.margin) == (2, 4)
    np.testing.assert_array_equal(bands[6:], Dtcwt(levels=[1]).decompose(IMAGE, EVERYWHERE))
    coarse = Dtcwt(levels=[3]).decompose(IMAGE, EVERYWHERE)
    np.testing.assert_array_equal(bands[:6], np.kron(coarse, np.ones((4, 4))))


def test_other_filters_name_the_extra_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "dtcwt", None)
    dual_tree.bank.cache_clear()
    assert Dtcwt().decompose(IMAGE, EVERYWHERE).shape == (6, 12, 20)
    with pytest.raises(SpecError, match='pip install "dtcwt<'):
        Dtcwt(qshift="qshift_b")


def test_a_band_pass_bank_needs_its_partner(package):
    with pytest.raises(SpecError, match="do not go together"):
        Dtcwt(biort="near_sym_b_bp")
    with pytest.raises(SpecError, match="images only"):
        Dtcwt(biort="near_sym_b_bp", qshift="qshift_b_bp").for_dimension(3)


@pytest.mark.parametrize("levels", [[], [0], [2, 2], [9], [1.5]])
def test_levels_that_do_not_exist_are_refused(levels):
    with pytest.raises(SpecError, match="levels must be"):
        Dtcwt(levels=levels)
