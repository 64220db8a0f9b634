"""The two measures that are built on the joint histogram."""

import numpy as np
import pytest
from scipy.signal import convolve2d

from regkit.plugins.measures.joint_entropy import JointEntropy
from regkit.plugins.measures.mi import MutualInformation

MASK = np.random.default_rng(0).random((24, 30)) < 0.8
both_measures = pytest.mark.parametrize("measure", [MutualInformation(), JointEntropy()], ids=repr)


def related_pair():
    rng = np.random.default_rng(1)
    reference = rng.random((2, *MASK.shape))
    return reference, np.clip(0.2 + 2.4 * (reference - 0.5) ** 2 + rng.normal(0, 0.05, reference.shape), 0, 1)


def literal_joint(reference, moving, bins):
    counts = np.zeros((bins, bins))
    for pair in zip(reference[MASK], moving[MASK], strict=True):
        counts += np.outer(*(np.maximum(1 - abs(np.arange(bins) - value * (bins - 1)), 0) for value in pair))
    blurred = convolve2d(counts, np.outer([1, 2, 1], [1, 2, 1]))
    return blurred / blurred.sum()


def test_scores_follow_their_formulas():
    reference, moving = related_pair()
    reference[:, 0], reference[:, 1] = 0, 1
    information, entropy = [], []
    for p in (literal_joint(*pair, bins=12) for pair in zip(reference, moving, strict=True)):
        apart, filled = np.outer(p.sum(axis=1), p.sum(axis=0)), p > 0
        information.append(np.sum(p[filled] * np.log(p[filled] / apart[filled])))
        entropy.append(-np.sum(p[filled] * np.log(p[filled])))
    assert MutualInformation(bins=12).score(reference, moving, MASK) == pytest.approx(np.mean(information))
    assert JointEntropy(bins=12).score(reference, moving, MASK) == pytest.approx(-np.mean(entropy))


@both_measures
def test_the_slope_matches_finite_differences(measure):
    reference, moving = related_pair()
    score, slope, curvature = measure.terms(reference, moving, MASK)
    assert score == pytest.approx(measure.score(reference, moving, MASK))
    for nudge in np.random.default_rng(2).normal(0, 1e-7, (5, *moving.shape)):
        up, down = (measure.score(reference, moving + sign * nudge, MASK) for sign in (1, -1))
        assert (slope * nudge).sum() == pytest.approx((up - down) / 2, rel=1e-3)
    assert (curvature[:, MASK] > 0).all()
    assert not slope[:, ~MASK].any()
    assert not curvature[:, ~MASK].any()


def test_a_newton_step_undoes_most_of_a_small_shift():
    y, x = np.mgrid[:64, :64]

    def scene(shift):
        return (0.5 + 0.25 * np.sin((x + shift) / 5) + 0.2 * np.sin(y / 7 + (x + shift) / 11))[None]

    moving, gradient = 1 - scene(0.5), (scene(0.49) - scene(0.51)) / 0.02
    _, slope, curvature = MutualInformation().terms(scene(0) ** 2, moving, np.ones(x.shape, bool))
    assert -0.6 < (slope * gradient).sum() / (curvature * gradient**2).sum() < -0.3


@both_measures
@pytest.mark.parametrize("side", [8, 20, 60])
def test_chance_is_the_score_of_unrelated_bands(measure, side):
    reference, moving = np.random.default_rng(3).beta(2, 4, (2, 20, side, side)).astype(np.float32)
    pair = reference, moving, np.ones((side, side), bool)
    spurious = MutualInformation().score(*pair)
    assert measure.chance(*pair) == pytest.approx(measure.score(*pair), abs=0.25 * spurious)


@both_measures
def test_gain_offset_and_one_wild_sample_change_little(measure):
    def score(*pair):
        return measure.score(*(measure.fit(bands, MASK)(bands) for bands in pair), MASK)

    reference, moving = related_pair()
    wild = 3 - 50 * moving
    wild[:, *np.argwhere(MASK)[0]] = 1e6
    assert score(reference, wild) == pytest.approx(score(reference, moving), abs=0.05)


@both_measures
@pytest.mark.parametrize("mask", [MASK, np.arange(MASK.size).reshape(MASK.shape) == 0], ids=["many", "one"])
def test_flat_bands_score_as_chance(measure, mask):
    flat = np.full((1, *MASK.shape), 0.3, np.float32)
    flat = measure.fit(flat, mask)(flat)
    assert measure.score(flat, flat, mask) == pytest.approx(measure.chance(flat, flat, mask), abs=0.06)


def test_a_tiny_object_on_an_empty_background_is_not_an_outlier():
    bands = np.zeros((1, 100, 100), np.float32)
    bands[0, 0, :3] = 1, 2, 4
    encode = MutualInformation().fit(bands, np.ones((100, 100), bool))
    np.testing.assert_allclose(encode(bands), bands / 4)
