import json

import cv2
import numpy as np
import pytest

import regkit
from regkit.cli import main
from regkit.exports import to_lens
from regkit.testing.scenes import texture
from tests import bends

CAMERA = np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]])
TERMS = np.array([-0.12, 0, 0.004, -0.003, 0])


@pytest.fixture(scope="module")
def lens():
    ideal = texture((120, 160))
    places = cv2.initInverseRectificationMap(CAMERA, TERMS, None, CAMERA, (160, 120), cv2.CV_32FC1)
    seen = cv2.remap(ideal, *places, cv2.INTER_CUBIC, borderValue=np.nan)
    return ideal, seen, regkit.register(ideal, seen, model={"name": "radial", "terms": 1})


def test_the_terms_are_opencv_s(lens):
    found = to_lens(lens[2].transform, focal_length=150)
    np.testing.assert_allclose(found["cameraMatrix"], CAMERA)
    np.testing.assert_allclose(found["distCoeffs"], TERMS, atol=0.003)
    np.testing.assert_allclose(found["distCoeffs"][2:4], TERMS[2:4], atol=0.001)


def test_opencv_undistorts_with_what_a_result_reports(lens):
    ideal, seen, result = lens
    found = {name: np.array(value) for name, value in result.to_dict()["lens"].items()}
    straight = cv2.undistort(seen, found["cameraMatrix"], found["distCoeffs"])
    aligned = cv2.warpPerspective(straight, found["homography"], (160, 120))
    assert np.abs(aligned - ideal)[10:-10, 10:-10].mean() < 0.1 * ideal.std()


def test_another_bend_is_refused():
    with pytest.raises(regkit.InputError, match="not a lens"):
        to_lens(bends.bent())


def test_a_saved_transform_gives_them_on_the_command_line(lens, tmp_path, capsys):
    lens[2].save(tmp_path / "t.json")
    assert main(["export", str(tmp_path / "t.json"), "--to", "lens"]) == 0
    printed = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(printed["distCoeffs"], lens[2].to_dict()["lens"]["distCoeffs"], atol=1e-9)
