import numpy as np
import pytest

from regkit.geometry.matrices import lattice, translation
from regkit.geometry.transform import Planar
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches
from regkit.verdict.survey import Survey
from tests.scenes import picture, texture

CENTRES = lattice((200, 200), 8)


def matches(offsets):
    return BlockMatches(
        CENTRES, offsets, np.full(64, 0.5), np.tile(np.eye(2) / 2, (64, 1, 1)), np.ones(64, bool), 16
    )


def test_wrong_tiles_do_not_bend_the_fit():
    random = np.random.default_rng(0)
    true = (CENTRES - 100) @ [[0.02, 0.01], [0, -0.01]]
    offsets = true + random.normal(0, 0.1, true.shape)
    offsets[::3] = random.uniform(-7, 7, offsets[::3].shape)
    fit = residuals.fit(matches(offsets), residuals.motions("affine", CENTRES))
    assert np.abs(fit.moves - true).max() < 0.2


@pytest.mark.parametrize(("stretch", "supported"), [(0, False), (0.01, True)])
def test_a_looser_family_wins_only_on_tiles_that_it_was_not_fitted_to(stretch, supported):
    found = matches((CENTRES - 100) * [stretch, 0] + np.random.default_rng(1).normal(0, 0.3, CENTRES.shape))
    stiff, loose = (
        residuals.fit(found, residuals.motions(name, CENTRES)).losses for name in ("similarity", "affine")
    )
    assert residuals.predicts_better(found, loose, stiff) == supported


def test_tiles_find_a_planted_offset():
    scene = texture((260, 260))
    survey = Survey(picture(scene[:256, :256]), picture(scene[4:, 2:258]), Planar(translation(7, 1)))
    assert np.median(survey.matches.offsets, axis=0) / survey.rate == pytest.approx([5, -3], abs=0.2)
    assert survey.matches.agree.mean() < 0.1


def test_significance_is_in_standard_deviations_for_unrelated_images():
    pictures = [picture(texture((128, 128), seed)) for seed in range(8)]
    values = [Survey(a, b, Planar()).significance for i, a in enumerate(pictures) for b in pictures[:i]]
    assert 1 < max(values) < 4
    assert Survey(pictures[0], pictures[0], Planar()).significance > 30
