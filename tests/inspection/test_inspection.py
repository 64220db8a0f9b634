import numpy as np
import pytest

from regkit import Linear, RegkitError
from regkit.geometry.matrices import translation
from regkit.inspection import hidden_states, landscape, normality
from regkit.synthetic import two_contrast_pair
from tests.volumes import RIGID, scans, truth

PAIR = two_contrast_pair(96, angle=10, scale=1, shift=(4, -2))


def test_the_landscape_peaks_at_the_truth():
    held = {"angle": (10, 10), "shift": 6}
    sweep = landscape(PAIR.reference, PAIR.moving, held, pipeline="alam", steps=7)
    assert sweep.best == {"shift_x": 4, "shift_y": -2}
    assert sweep.figure().axes[0].get_ylabel() == "shift_y (px)"
    around = landscape(PAIR.reference, PAIR.moving, {"angle": 20}, initial=PAIR.truth, steps=9)
    assert around.best == {"angle": 0}


def test_the_landscape_of_two_volumes_peaks_at_the_truth():
    off = Linear.from_world(
        translation(0, 0, 4) @ truth().world, reference=scans()[0].frame, moving=scans()[1].frame
    )
    sweep = landscape(*scans(), {"angle_y": 10, "shift_z": 8}, pipeline=RIGID, initial=off, steps=5)
    assert sweep.best == {"angle_y": 0, "shift_z": -4}
    assert sweep.figure().axes[0].get_ylabel() == "shift_z (mm)"
    with pytest.raises(RegkitError, match="three axes"):
        landscape(*scans(), {"angle": 10})


@pytest.mark.parametrize(
    ("over", "cause"),
    [
        ({"shift_z": 5}, "has no z"),
        ({"angle": 5, "shift": 5}, "one or two"),
        ({"shift_x": (500, 600)}, "overlap"),
    ],
)
def test_a_landscape_that_cannot_be_drawn_is_refused(over, cause):
    with pytest.raises(RegkitError, match=cause):
        landscape(PAIR.reference, PAIR.moving, over, steps=3)


def test_normal_noise_fits_and_two_valued_noise_does_not():
    noise = np.random.default_rng(0).normal(size=(2, 128, 128))
    spikes = (noise > 2.5) + 0.01 * noise[:, ::-1]
    normal, other = (normality(*images, decomposition="dwt", window=7) for images in (noise, spikes))
    assert normal.error < 0.02
    assert other.error > 0.1
    assert normal.distances.sum() == pytest.approx(2 * 48)  # as in any window of 49 samples
    assert "squared error" in normal.figure().axes[0].get_title()


def test_states_agree_more_once_aligned():
    before, after = (hidden_states(PAIR.reference, PAIR.moving, t) for t in (None, PAIR.truth))
    assert after.agreement.mean() > before.agreement.mean() + 0.05
    assert len(after.figure().axes) == 18
