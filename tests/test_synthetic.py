import numpy as np

from regkit import warp
from regkit.synthetic import two_contrast_pair


def edges(pixels):
    return np.hypot(*np.gradient(pixels.astype(float)))[24:-24, 24:-24].ravel()


def test_the_truth_lines_up_edges_but_not_brightness():
    pair = two_contrast_pair(128, angle=20, scale=1.1, shift=(3, -2))
    aligned = warp(pair.moving, pair.truth)
    assert np.corrcoef(edges(pair.reference), edges(aligned))[0, 1] > 0.4
    assert np.corrcoef(edges(pair.reference), edges(pair.moving))[0, 1] < 0.2
    assert abs(np.corrcoef(pair.reference.ravel(), aligned.ravel())[0, 1]) < 0.4


def test_the_truth_has_the_parameters_asked_for():
    found = two_contrast_pair(64, angle=20, scale=1.1, shift=(3, -2)).truth.parameters
    assert np.allclose([found[name] for name in ("angle", "scale_x", "shift_x", "shift_y")], [20, 1.1, 3, -2])
