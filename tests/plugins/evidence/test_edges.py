import numpy as np
import pytest

from regkit.geometry.matrices import translation
from regkit.plugin import Planar
from regkit.plugins.evidence.edges import Edges
from tests.scenes import picture, texture


def test_tiles_find_a_planted_offset():
    scene = texture((260, 260))
    found = Edges().gather(picture(scene[:256, :256]), picture(scene[4:, 2:258]), Planar(translation(7, 1)))
    tiles = found.closer().tiles
    assert np.median(tiles.offsets, axis=0) == pytest.approx([5, -3], abs=0.2)
    assert tiles.agree.mean() < 0.1


def test_significance_is_in_standard_deviations_for_unrelated_images():
    pictures = [picture(texture((128, 128), seed)) for seed in range(8)]
    values = [
        Edges().gather(a, b, Planar()).significance for i, a in enumerate(pictures) for b in pictures[:i]
    ]
    assert 1 < max(values) < 4
    assert Edges().gather(pictures[0], pictures[0], Planar()).significance > 30
