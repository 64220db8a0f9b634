import attrs
import pytest

import regkit
from regkit.evaluation import Attempt, Evaluation, Sample, Summary
from regkit.geometry.matrices import lattice
from regkit.synthetic import two_contrast_pair

PAIR = two_contrast_pair(96, angle=10, scale=1, shift=(3, -2))
STILL = regkit.Pipeline("intensity", "ncc", "gauss-newton", "translation", limits={"shift": 0})


def test_a_pipeline_that_cannot_move_misses_by_the_distortion():
    shift = {"shift_x": (3, 3), "shift_y": (4, 4)}
    found = regkit.evaluate([PAIR.reference], {"still": STILL, "auto": "auto"}, distortion=shift, trials=1)
    assert [each.inaccuracy for each in found.attempts] == pytest.approx([5, 0], abs=0.05)


def test_landmarks_follow_the_distortion_and_all_levels_share_it():
    points = lattice((96, 96), 3)
    sample = Sample(PAIR.reference, PAIR.moving, (points, PAIR.truth(points)))
    clean, noisy = regkit.evaluate([sample], noise=[0, 0.2], trials=1, model="similarity").attempts
    assert clean.distortion == noisy.distortion
    assert abs(clean.distortion["angle"]) > 1
    assert clean.inaccuracy != noisy.inaccuracy
    assert max(clean.inaccuracy, noisy.inaccuracy) < 0.5


def test_trust_is_counted_apart_from_success():
    base = Attempt("a", "s", 0, "aligned", 0.2, 1.0, "", {}, None)
    others = [("aligned", 2), ("aligned", 9), ("failed", 0.4), ("failed", 9)]
    attempts = (base, *(attrs.evolve(base, status=s, inaccuracy=miss) for s, miss in others))
    assert Evaluation(attempts, 1).summaries() == [Summary("a", 0, 5, 2, pytest.approx(0.3), 1, 1, 0, 1.0)]


def test_unequal_images_need_landmarks():
    with pytest.raises(regkit.InputError, match="need landmarks"):
        regkit.evaluate([Sample(PAIR.reference, PAIR.moving[:50])])
