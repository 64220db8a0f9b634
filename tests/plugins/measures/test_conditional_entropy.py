import numpy as np
import pytest

from regkit.plugins.measures.conditional_entropy import ConditionalEntropy

RANDOM = np.random.default_rng(0)
REFERENCE = RANDOM.normal(size=(2, 20, 24)).astype(np.float32)
MOVING = np.float32(-0.7 * REFERENCE + RANDOM.normal(size=REFERENCE.shape))
MASK = np.ones((20, 24), bool)
MASK[:6, :9] = False


def literal(window, alpha):
    """Eq. 3.10-3.18 in each window under the mask: F(i, j), and the information between the images."""
    entropies, informations = [], []
    for first, second in zip(REFERENCE, MOVING, strict=True):
        for row, column in np.ndindex(21 - window, 25 - window):
            box = np.s_[row : row + window, column : column + window]
            if MASK[box].all():
                covariance = np.cov(first[box].ravel(), second[box].ravel(), bias=True)
                joint = np.log((2 * np.pi * np.e) ** 2 * np.linalg.det(covariance)) / 2
                own_r, own_s = (np.log(2 * np.pi * covariance.diagonal()) + 1) / 2
                entropies.append(alpha * (joint - own_s) + (1 - alpha) * (joint - own_r))
                informations.append(own_r + own_s - joint)
    return np.mean(entropies), np.mean(informations)


@pytest.mark.parametrize(("window", "alpha"), [(3, 0.5), (5, 0.2), (7, 1.0)])
def test_both_forms_are_the_thesis_s_formula(window, alpha):
    entropy, information = literal(window, alpha)
    thesis = ConditionalEntropy(window=window, form="thesis", alpha=alpha)
    # The floor and the clamp account for the difference.
    assert thesis.score(REFERENCE, MOVING, MASK) == pytest.approx(-entropy, abs=4e-3)
    assert ConditionalEntropy(window=window).score(REFERENCE, MOVING, MASK) == pytest.approx(
        information, abs=4e-3
    )


@pytest.mark.parametrize("form", ["thesis", "information"])
def test_the_slope_is_the_score_s(form):
    measure = ConditionalEntropy(window=5, form=form)
    score, slope, curvature = measure.terms(REFERENCE, MOVING, MASK)
    nudge = np.float32(0.02 * np.sign(slope))
    rise = measure.score(REFERENCE, MOVING + nudge, MASK) - measure.score(REFERENCE, MOVING - nudge, MASK)
    assert score == measure.score(REFERENCE, MOVING, MASK)
    assert rise / 2 == pytest.approx((slope * nudge).sum(), rel=0.02)
    assert curvature.min() >= 0


def test_a_flat_image_tells_nothing_and_a_copy_does_not_diverge():
    measure = ConditionalEntropy()
    assert measure.score(REFERENCE, np.zeros_like(MOVING), MASK) == pytest.approx(0, abs=1e-6)
    assert 2 < measure.score(REFERENCE, REFERENCE, MASK) < 3


def test_alpha_is_not_silently_ignored():
    with pytest.raises(ValueError, match="alpha"):
        ConditionalEntropy(alpha=0.2)


@pytest.mark.parametrize("window", [3, 5])
def test_a_volume_s_windows_are_cubes(window):
    random = np.random.default_rng(1)
    reference = random.normal(size=(1, 9, 10, 11)).astype(np.float32)
    moving = np.float32(0.7 * reference + random.normal(size=reference.shape))
    mask = np.ones((9, 10, 11), bool)
    mask[:3, :4, :2] = False
    cubes = [
        np.lib.stride_tricks.sliding_window_view(each, (window,) * 3).reshape(-1, window**3)
        for each in (reference[0], moving[0], mask)
    ]
    rho = np.array([np.corrcoef(a, b)[0, 1] for a, b, valid in zip(*cubes, strict=True) if valid.all()])
    measure = ConditionalEntropy(window=window).for_dimension(3)
    score, slope, _ = measure.terms(reference, moving, mask)
    assert score == pytest.approx(-np.log(1 - rho**2).mean() / 2, abs=3e-3)
    nudge = np.float32(0.02 * np.sign(slope))
    rise = measure.score(reference, moving + nudge, mask) - measure.score(reference, moving - nudge, mask)
    assert rise / 2 == pytest.approx((slope * nudge).sum(), rel=0.02)
    assert not slope[:, ~mask].any()
