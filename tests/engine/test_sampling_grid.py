import numpy as np

from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.matrices import translation
from regkit.plugin import Orientation, Planar
from tests.scenes import photograph, picture


def test_a_pose_that_has_run_away_past_its_horizon_has_no_samples():
    image, middle = picture(photograph()), translation(128, 128)
    pose = middle @ np.array([[0.01, 0, 0], [0, 0.01, 0], [0.02, 0, 1]]) @ np.linalg.inv(middle)
    assert not SamplingGrid(image, image, Orientation(), 32, Planar(pose), whole=True).windows


def test_a_strong_perspective_has_samples():
    image, pose = picture(photograph()), Planar(np.array([[1, 0, 0], [0, 1, 0], [-0.003, 0, 1]]))
    assert SamplingGrid(image, image, Orientation(), 32, pose, whole=True).windows
