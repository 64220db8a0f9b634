import math

import numpy as np
import pytest

from regkit import InputError, Planar
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import scaling, translation
from regkit.metrics import compare, inaccuracy


def test_the_metrics_are_the_thesis_s_over_the_overlap_alone():
    reference, moving = np.random.default_rng(0).integers(0, 256, (2, 20, 30), np.uint8)
    found = compare(reference, moving, Planar(translation(10, 0)))
    r, g = reference[:, 10:].astype(float).ravel(), moving[:, :20].astype(float).ravel()
    mean_square = sum((a - b) ** 2 for a, b in zip(r, g, strict=True)) / 400
    assert found.pixels == 400
    assert found.rmsd == pytest.approx(math.sqrt(mean_square))
    assert found.nrmsd == pytest.approx(found.rmsd / np.ptp(reference))
    assert found.nccc == pytest.approx(np.corrcoef(r, g)[0, 1])
    assert found.prrmse == pytest.approx(math.sqrt(mean_square / r.sum()))


def test_what_is_not_defined_is_nan():
    flat = np.ones((20, 20))
    assert math.isnan(compare(flat, flat).nccc)
    assert math.isnan(compare(flat, flat, Planar(translation(99, 0))).rmsd)


def test_inaccuracy_is_a_mean_distance():
    assert inaccuracy(Planar(scaling(2)), Planar(), [[3, 4], [6, 8]]) == 7.5
    tiny = Planar(translation(-5000, -5000), reference=Frame((40, 40)), moving=Frame((10**4, 10**4)))
    assert inaccuracy(Planar(translation(3, 4)) @ tiny, tiny) == pytest.approx(5)
    with pytest.raises(InputError, match="give the points"):
        inaccuracy(Planar(), Planar())
