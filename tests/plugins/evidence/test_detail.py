import numpy as np
import pytest

from regkit.plugin import Planar
from regkit.plugins.evidence.detail import Detail
from regkit.plugins.evidence.edges import Edges
from regkit.verdict.facts import THRESHOLDS
from tests.cameras import noisy
from tests.scenes import picture, spots, texture


def significance(evidence, *frames):
    return evidence.gather(*map(picture, frames), Planar()).significance


def test_it_sees_beads_that_the_edges_lose_in_the_noise():
    beads = noisy([20 * spots((256, 256), [(60, 50), (85, 62), (200, 70), (170, 190)], 1.3)] * 2, 1)
    assert significance(Edges(), *beads) < THRESHOLDS.significant
    assert significance(Detail(), *beads) > THRESHOLDS.trusted[1]


def test_one_spot_on_another_counts_for_little():
    own, other = [(60, 50), (85, 162), (200, 70)], [(60, 50), (150, 30), (30, 220)]
    assert significance(Detail(), *noisy([50 * spots((256, 256), at, 2) for at in (own, other)], 1)) < 3


def test_significance_is_in_standard_deviations_for_unrelated_images():
    values = [significance(Detail(), texture((128, 128), i), texture((128, 128), 20 + i)) for i in range(16)]
    assert 0.5 < max(values) < 3.5


def test_inverted_contrast_is_left_to_the_edges():
    assert significance(Detail(), texture((128, 128)), -texture((128, 128))) == pytest.approx(0)
    assert np.isfinite(significance(Detail(), texture((128, 128)), texture((128, 128))))
