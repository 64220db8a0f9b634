import numpy as np
import pytest

from regkit.geometry.families import Family
from regkit.geometry.matrices import lattice
from regkit.verdict import residuals
from regkit.verdict.block_matching import BlockMatches

CENTRES = lattice((200, 200), 8)


def matches(offsets):
    return BlockMatches(
        CENTRES, offsets, np.full(64, 0.5), np.tile(np.eye(2), (64, 1, 1)), np.ones(64, bool), 16, 1
    )


def test_wrong_tiles_do_not_bend_the_fit():
    random = np.random.default_rng(0)
    true = (CENTRES - 100) @ [[0.02, 0.01], [0, -0.01]]
    offsets = true + random.normal(0, 0.1, true.shape)
    offsets[::3] = random.uniform(-7, 7, offsets[::3].shape)
    fit = residuals.fit(matches(offsets), Family("affine").motions(CENTRES))
    assert np.abs(fit.moves - true).max() < 0.2


@pytest.mark.parametrize(("stretch", "supported"), [(0, False), (0.01, True)])
def test_a_looser_family_wins_only_on_tiles_that_it_was_not_fitted_to(stretch, supported):
    found = matches((CENTRES - 100) * [stretch, 0] + np.random.default_rng(1).normal(0, 0.3, CENTRES.shape))
    stiff, loose = (
        residuals.fit(found, Family(name).motions(CENTRES)).losses for name in ("similarity", "affine")
    )
    assert residuals.predicts_better(found, loose, stiff) == supported
