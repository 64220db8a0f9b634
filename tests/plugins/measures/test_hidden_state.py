import numpy as np
import pytest
from scipy.stats import lognorm

from regkit.plugins.measures.hidden_state import HiddenState

MEASURE, ROBUST = HiddenState(), HiddenState(form="robust")
MASK = np.random.default_rng(0).random((40, 50)) < 0.8


def magnitudes(seed, noise_seed=0):
    """Three layers, each drawn from two log-normals."""
    large = np.random.default_rng(seed).random((3, *MASK.shape)) < np.reshape([0.2, 0.4, 0.6], (3, 1, 1))
    noise = np.random.default_rng([1, noise_seed]).normal(size=large.shape).clip(-2.5, 2.5)
    return np.exp(np.where(large, 1.2 + 0.55 * noise, 0.45 * noise)).astype(np.float32)


def encoded(bands):
    return MEASURE.fit(bands, MASK)(bands)


def literal_states(layer):
    """Eq. 3-4 and 8-11, started from the mean."""
    large = layer > layer.mean()
    while True:
        small_density, large_density = (
            lognorm.pdf(layer, np.log(layer[state]).std(), scale=np.exp(np.log(layer[state]).mean()))
            for state in (~large, large)
        )
        before, large = large, large_density > small_density
        if (before == large).all():
            return large


def test_training_and_score_follow_the_paper():
    reference, moving = magnitudes(1), magnitudes(1, noise_seed=1)
    states = [np.array([literal_states(layer[MASK]) for layer in bands]) for bands in (reference, moving)]
    np.testing.assert_array_equal(encoded(reference)[:, MASK] > 0, states[0])
    probability = np.prod((states[0] == states[1]).mean(axis=1))
    assert MEASURE.score(encoded(reference), encoded(moving), MASK) ** 3 == pytest.approx(probability)


def test_chance_is_the_score_of_unrelated_layers():
    pair = encoded(magnitudes(1)), encoded(magnitudes(2, noise_seed=1))
    assert MEASURE.chance(*pair, MASK) == pytest.approx(MEASURE.score(*pair, MASK), abs=0.015)
    assert MEASURE.score(pair[0], pair[0], MASK) == 1


def test_features_correlate_as_agreement_beyond_chance():
    reference = encoded(magnitudes(1))[:1]
    moving = encoded(magnitudes(1, noise_seed=1))[:1]
    features = [MEASURE.features(bands, MASK) for bands in (reference, moving)]
    beyond_chance = MEASURE.score(reference, moving, MASK) - MEASURE.chance(reference, moving, MASK)
    spreads = reference[:, MASK].std() * moving[:, MASK].std()
    assert (features[0] * features[1])[:, MASK].mean() == pytest.approx(2 * beyond_chance / spreads, rel=1e-4)
    assert not features[0][:, ~MASK].any()


def test_features_discount_an_outline_that_all_layers_share():
    states = encoded(magnitudes(1))
    states[:, :10], states[:, 10:20] = 1, -1
    energy = np.square(MEASURE.features(states, MASK)).sum(axis=0)
    assert energy[MASK].mean() == pytest.approx(1, rel=1e-4)
    assert energy[:20].sum() < energy[20:].sum() / 4


def test_states_do_not_depend_on_gain_or_on_masked_samples():
    bands = magnitudes(1)
    np.testing.assert_array_equal(encoded(np.where(MASK, 8 * bands, 1e6))[:, MASK], encoded(bands)[:, MASK])


def test_a_larger_magnitude_is_never_in_a_smaller_state():
    encode = MEASURE.fit(magnitudes(1), MASK)
    states = encode(np.tile(np.float32([0, *np.geomspace(1e-9, 1e9, 99)]), (3, 1, 1)))
    assert (np.diff(states) >= 0).all()
    assert (states[..., [0, -1]] == [-1, 1]).all()


def test_a_few_marks_on_an_empty_layer_are_large():
    bands = np.zeros((1, *MASK.shape), np.float32)
    bands[:, 10:13, 10:13] = 1
    np.testing.assert_array_equal(encoded(bands) > 0, bands > 0)


def test_an_empty_background_does_not_become_the_small_class():
    scene = magnitudes(1)
    framed = np.pad(scene, ((0, 0), (0, 20), (0, 0)), constant_values=0.001)
    states = MEASURE.fit(framed, np.pad(MASK, ((0, 20), (0, 0)), constant_values=True))(framed)
    assert (states[:, 40:] == -1).all()
    assert (states[:, :40] == encoded(scene)).mean() > 0.95


@pytest.mark.parametrize("value", [0, 0.3])
def test_flat_layers_agree_only_by_chance(value):
    flat = encoded(np.full((2, *MASK.shape), value, np.float32))
    assert MEASURE.score(flat, flat, MASK) == MEASURE.chance(flat, flat, MASK) == 1
    assert not MEASURE.features(flat, MASK).any()


def test_total_disagreement_has_a_score():
    states = encoded(magnitudes(1))
    assert 0 < MEASURE.score(states, -states, MASK) < 0.001


def test_the_robust_form_keeps_most_of_pure_noise_small():
    noise = np.random.default_rng(0).rayleigh(size=(3, *MASK.shape)).astype(np.float32)
    assert (encoded(noise) > 0).mean() > 0.5
    assert (ROBUST.fit(noise, MASK)(noise) > 0).mean() < 0.4


def test_the_robust_score_is_agreement_beyond_that_with_neighbours():
    reference, moving = (ROBUST.fit(bands, MASK)(bands) for bands in (magnitudes(1), magnitudes(1, 1)))
    own, total = reference - 0.96 * reference.mean(axis=0), 0
    for y, x in np.argwhere(MASK):
        near = np.zeros_like(MASK)
        near[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5] = True
        total += (moving[:, y, x] @ (own[:, y, x, None] - own[:, near & MASK])).sum() / 81
    assert ROBUST.score(reference, moving, MASK) == pytest.approx(total / 2 / 3 / MASK.sum(), rel=1e-4)
    assert ROBUST.score(reference, np.ones_like(moving), MASK) == pytest.approx(0, abs=1e-6)
