"""The choice of a model, when the caller names none."""

import numpy as np
import pytest

import regkit
from regkit.cascade.examiner import Examiner
from regkit.cascade.models import ModelChooser
from regkit.cascade.plan import Plan
from regkit.cascade.ranking import CandidateRanker
from regkit.engine.runner import Runner
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import indices, project
from regkit.plugin import BlockMatches, Planar
from regkit.plugins.models.affine import Affine
from regkit.plugins.models.homography import Homography
from regkit.spec.reading import load
from tests.scenes import error, photograph, picture, seen, texture

PERSPECTIVE = np.array([[1, 0, 0], [0, 1, 0], [2e-4, 0, 1]])


@pytest.mark.parametrize(("rim_only", "expected"), [(False, Homography()), (True, Affine())])
def test_a_looser_model_needs_the_tiles_inside_the_rim(rim_only, expected):
    centres = indices((8, 8)) * 32.0 + 15.5
    rim = np.abs(centres - 127.5).max(1) > 100
    offsets = project(PERSPECTIVE, centres - 127.5) - (centres - 127.5)
    offsets = offsets * (rim[:, None] if rim_only else 1) + np.random.default_rng(0).normal(0, 0.5, (64, 2))
    precisions, agree = np.tile(np.eye(2) / 4, (64, 1, 1)), np.ones(64, bool)
    tiles = BlockMatches(centres, offsets, np.where(rim, 0.7, 0.4), precisions, agree, 32, 2)
    runner = Runner(*[picture(texture((256, 256)))] * 2)
    examiner, plan = Examiner(runner, []), Plan.of(load("auto").for_dimension(2).stages, None)
    chooser = ModelChooser(plan, runner, examiner, CandidateRanker(runner, examiner))
    assert chooser._simplest(Planar(), tiles, [Affine(), Homography()], Limits()) == expected


def test_a_slight_perspective_is_still_found():
    result = regkit.register(photograph(), seen(photograph(), PERSPECTIVE))
    assert result.model == "homography"
    assert error(result, PERSPECTIVE) < 0.1
