import numpy as np
import pytest

from regkit.plugins.measures.ncc import Ncc

RANDOM = np.random.default_rng(0)
REFERENCE = np.float32(RANDOM.normal(size=(3, 20, 24)) + np.arange(3)[:, None, None])
MOVING = np.float32(2 * REFERENCE + RANDOM.normal(size=REFERENCE.shape))
MASK = RANDOM.random((20, 24)) < 0.7


def test_the_score_is_the_thesis_s_formula():
    first, second = (bands[:, MASK] - bands[:, MASK].mean(1, keepdims=True) for bands in (REFERENCE, MOVING))
    literal = (first * second).sum() / np.sqrt((first**2).sum() * (second**2).sum())
    assert Ncc().score(REFERENCE, MOVING, MASK) == pytest.approx(literal, abs=1e-6)


def test_the_features_multiply_to_the_score():
    product = (Ncc().features(REFERENCE, MASK) * Ncc().features(MOVING, MASK)).sum() / MASK.sum()
    assert product == pytest.approx(Ncc().score(REFERENCE, MOVING, MASK), abs=1e-5)


def test_the_slope_is_the_score_s():
    _, slope, _ = Ncc().terms(REFERENCE, MOVING, MASK)
    nudge = np.float32(0.02 * np.sign(slope))
    rise = Ncc().score(REFERENCE, MOVING + nudge, MASK) - Ncc().score(REFERENCE, MOVING - nudge, MASK)
    assert rise / 2 == pytest.approx((slope * nudge).sum(), rel=0.01)
