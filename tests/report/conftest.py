import attrs
import numpy as np
import pytest

from regkit import Image, Planar, Result, Transform
from regkit.geometry.matrices import translation
from regkit.synthetic import two_contrast_pair
from regkit.verdict.verdict import Rival, Tiles, Verdict


@attrs.frozen(eq=False)
class Wave(Transform):
    height: float

    def _map(self, points):
        return points + np.outer(np.sin(points[:, 0] / 12), [0, self.height])

    @property
    def inverse(self):
        return Wave(-self.height, reference=self.moving, moving=self.reference)


@pytest.fixture(scope="session")
def result():
    pair = two_contrast_pair(96, angle=10, scale=0.8, shift=(3, -2))
    tiles = Tiles(np.array([[30.0, 30], [60, 60]]), np.array([[0, 0], [9.0, 0]]), np.array([True, False]), 24)
    rival = Rival(Planar(translation(20, 0)) @ pair.truth, 0.93)
    return Result(
        transform=pair.truth,
        verdict=Verdict(
            status="ambiguous", reason="Two answers fit <equally>.", tiles=tiles, rivals=(rival,)
        ),
        model="similarity",
        score=1.0,
        describe=lambda: {"measure": "ncc"},
        reference=Image.of(pair.reference),
        moving=Image.of(pair.moving),
    )


@pytest.fixture(scope="session")
def curved(result):
    return attrs.evolve(
        result, transform=Wave(4, reference=result.reference.frame, moving=result.moving.frame)
    )
