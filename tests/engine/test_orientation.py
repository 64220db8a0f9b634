import numpy as np

import regkit.testing
from regkit.engine.orientation import Orientation


def test_with_its_density_it_still_turns_and_conforms():
    regkit.testing.assert_conforms(Orientation(density=True))


def test_density_is_what_two_textures_with_one_hole_share():
    random, solid = np.random.default_rng(0), np.indices((128, 128))[1] % 24 > 8
    images = (random.normal(size=solid.shape).astype(np.float32) * solid for _ in range(2))
    first, second = (Orientation(density=True).decompose(image, np.ones_like(solid)) for image in images)
    assert np.corrcoef(first[2].ravel(), second[2].ravel())[0, 1] > 0.8
    assert abs(np.corrcoef(first[1].ravel(), second[1].ravel())[0, 1]) < 0.1
