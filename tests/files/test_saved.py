import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from numpy.testing import assert_allclose

from regkit.base.errors import InputError
from regkit.files.saved import load_record, load_transform, save_transform
from regkit.geometry.frame import Frame, Physical, PixelSize
from regkit.geometry.transform import Planar

# Never edit this file: every later release must read it.
FROZEN = Path(__file__).parents[1] / "data" / "transform-version-1.json"


def test_version_1_is_read_and_written_as_it_was_frozen(tmp_path):
    transform = load_transform(FROZEN)
    assert_allclose(transform([1, 2]), [3.5, -1])
    assert transform.moving.pixel_size == PixelSize(0.5, 0.25)
    save_transform(tmp_path / "t.json", transform, record=load_record(FROZEN))
    ours, frozen = (json.loads(path.read_text()) for path in (tmp_path / "t.json", FROZEN))
    assert ours.pop("versions").keys() == frozen.pop("versions").keys()
    assert ours == frozen


def test_the_json_is_strict(tmp_path):
    save_transform(tmp_path / "t.json", Planar(), record={"error": np.inf, "shift": np.float32([1, 2])})
    assert json.loads((tmp_path / "t.json").read_text(), parse_constant=pytest.fail)["record"]["shift"] == [
        1,
        2,
    ]


def test_it_is_resized_for_resized_images():
    transform = load_transform(FROZEN, reference=Frame((442, 514)), moving=Frame((100, 120)))
    assert_allclose(transform([1, 2]), [7.5, -1.5])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ('"regkit-transform"', '"other"', "not a transform saved by regkit"),
        ('"chain"', '"knot"', "unknown kind of mapping"),
        ('"steps"', '"stairs"', "lacks its 'steps'"),
        ("7.0", "NaN", "finite"),
        ("[221, 257]", "[221]", "a shape is"),
        ("true", "tru", "line 22"),
    ],
)
def test_a_damaged_file_names_the_cause(tmp_path, old, new, cause):
    (tmp_path / "t.json").write_text(FROZEN.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_transform(tmp_path / "t.json")


EULER = SimpleITK.Euler2DTransform((5, 6), 0.3, (1, -2))
SIMILARITY = SimpleITK.Similarity2DTransform(1.2, -0.4, (3, 1), (9, 2))


@pytest.mark.parametrize(
    "theirs",
    [
        EULER,
        SIMILARITY,
        SimpleITK.AffineTransform((1.1, 0.2, -0.1, 0.9), (4, 5), (7, 8)),
        SimpleITK.TranslationTransform(2, (3, 4)),
        SimpleITK.ScaleTransform(2, (2, 3)),
        SimpleITK.CompositeTransform([EULER, SIMILARITY]),
    ],
)
def test_a_tfm_maps_as_itk_does(tmp_path, theirs):
    SimpleITK.WriteTransform(theirs, tmp_path / "t.tfm")
    moving = Frame((9, 9), physical=Physical((2, 0, 10, 0, 4, 0)))
    ours = load_transform(tmp_path / "t.tfm", reference=Frame((9, 9)), moving=moving)
    x, y = theirs.TransformPoint((11, 13))
    assert_allclose(ours([(x - 10) / 2, y / 4]), [11, 13])


def test_a_3d_tfm_is_refused(tmp_path):
    SimpleITK.WriteTransform(SimpleITK.AffineTransform(3), tmp_path / "t.tfm")
    with pytest.raises(InputError, match="not a linear 2-D transform"):
        load_transform(tmp_path / "t.tfm", reference=Frame((9, 9)), moving=Frame((9, 9)))
