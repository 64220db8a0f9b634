import numpy as np
import pytest

from regkit import InputError, Planar
from regkit.files.initial import as_initial
from regkit.files.saved import save_transform
from regkit.geometry.frame import Frame

FRAMES = {"reference": Frame((50, 60)), "moving": Frame((40, 30))}
TRUTH = Planar([[0.8, -0.6, 7], [0.6, 0.8, -3]])
POINTS = np.array([[0.0, 0], [20, 3], [5, 30]])


@pytest.mark.parametrize(
    "initial",
    [
        TRUTH,
        TRUTH.matrix,
        TRUTH.matrix[:2].tolist(),
        {"reference": TRUTH(POINTS), "moving": POINTS},
        (POINTS, TRUTH(POINTS)),
        [POINTS[:2].tolist(), TRUTH(POINTS[:2]).tolist()],
        np.stack([POINTS, TRUTH(POINTS)]),
    ],
)
def test_every_form_gives_the_same_start(initial):
    assert np.allclose(as_initial(initial, **FRAMES).matrix, TRUTH.matrix)


def test_a_saved_transform_is_a_start(tmp_path):
    save_transform(tmp_path / "t.json", TRUTH)
    assert np.allclose(as_initial(str(tmp_path / "t.json"), **FRAMES).matrix, TRUTH.matrix)


def test_an_itk_file_is_a_start(tmp_path):
    lines = ["#Insight Transform File V1.0", "Transform: TranslationTransform_double_2_2", "Parameters: 4 -1"]
    (tmp_path / "t.tfm").write_text("\n".join(lines))
    assert np.allclose(as_initial(tmp_path / "t.tfm", **FRAMES)([[4, -1]]), 0)


@pytest.mark.parametrize(
    "initial",
    [
        np.ones((5, 4)),
        np.zeros((3, 3)),
        3,
        {"fixed": POINTS, "moving": POINTS},
        (POINTS, POINTS[:2]),
        "no.json",
    ],
)
def test_anything_else_is_refused(initial):
    with pytest.raises(InputError, match=r"^initial: "):
        as_initial(initial, **FRAMES)
