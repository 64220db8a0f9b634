import json
import pickle

import attrs
import numpy as np
import pytest

import regkit
from regkit.geometry.transform import Chain
from regkit.synthetic import two_contrast_pair

PAIR = two_contrast_pair(96, angle=10, scale=1, shift=(3, -2))


@pytest.fixture(scope="module")
def result():
    return regkit.register(PAIR.reference, PAIR.moving, model="rigid", seed=4)


def test_it_says_what_was_found_and_how(result):
    assert (result.ok, result.status, result.model) == (True, "aligned", "rigid")
    assert result.spec["run"] == {"model": {"name": "rigid"}, "mirror": False, "seed": 4}
    assert regkit.load_pipeline(result.spec).stages == regkit.load_pipeline("auto").stages
    assert repr(result).startswith("<Result aligned: rigid, confidence ")


def test_warp_keeps_dtype_and_layout_and_takes_paths(result, tmp_path):
    expected = regkit.warp(PAIR.moving, result.transform)
    planes = result.warp(np.stack([PAIR.moving] * 3))
    assert planes.dtype == np.uint8
    assert np.array_equal(planes, [expected] * 3)
    regkit.write_image(tmp_path / "m.png", PAIR.moving)
    assert np.array_equal(result.warp(tmp_path / "m.png"), expected)
    assert result.warp(PAIR.moving, fill=7)[0, 0] == 7


def test_save_keeps_the_transform_verdict_and_spec_and_loses_nothing(result, tmp_path):
    result.save(tmp_path / "t.json")
    assert np.array_equal(regkit.load_transform(tmp_path / "t.json").matrix, result.transform.matrix)
    record = json.loads((tmp_path / "t.json").read_text())["record"]
    assert (record["status"], record["spec"]) == ("aligned", result.spec)
    with pytest.raises(regkit.InputError, match="exists"):
        result.save(tmp_path / "t.json")


def test_a_failure_is_strict_json_too():
    failed = regkit.register(np.zeros((64, 64)), np.zeros((64, 64)))
    facts = json.loads(json.dumps(failed.to_dict(), allow_nan=False))
    assert (facts["ok"], facts["error"], facts["matrix"]) == (False, None, np.eye(3).tolist())
    assert failed.reason in repr(failed)


def test_only_a_trusted_result_is_true(result):
    doubted = [attrs.evolve(result.verdict, status=status) for status in ("ambiguous", "failed")]
    assert result
    assert not any(attrs.evolve(result, verdict=verdict) for verdict in doubted)


def test_a_curved_transform_has_a_null_matrix(result):
    assert attrs.evolve(result, transform=Chain((result.transform,))).to_dict()["matrix"] is None


def test_it_pickles_even_if_its_plugins_do_not(result):
    again = pickle.loads(pickle.dumps(attrs.evolve(result, describe=lambda: {"version": 1})))
    assert again.to_dict() == result.to_dict()
    assert again.spec == {"version": 1}
