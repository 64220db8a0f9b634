import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regkit.base.errors import InputError, SpecError
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import project, squeeze_of
from regkit.geometry.parameters import by_name
from regkit.geometry.terms import compose, decompose

RANGES = {"angle": (-179, 179), "scale_x": (0.1, 10), "scale_y": (0.1, 10), "shear_x": (-2, 2)}
RANGES |= {"shift_x": (-500, 500), "shift_y": (-500, 500), "tilt_x": (-1e-3, 1e-3), "tilt_y": (-1e-3, 1e-3)}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.fixed_dictionaries({name: st.floats(*ends) for name, ends in RANGES.items()}))
def test_a_matrix_reports_the_terms_that_made_it(terms):
    matrix = compose(**terms)
    assert decompose(3 * matrix) == pytest.approx(terms | {"shear_y": 0}, abs=1e-9)
    linear = compose(**terms | {"tilt_x": 0, "tilt_y": 0})[:2, :2]
    assert squeeze_of(linear) == pytest.approx(np.linalg.cond(linear))


def test_the_linear_part_is_the_thesis_s_product_with_the_angle_clockwise():
    cos, sin = np.cos(np.radians(-20)), np.sin(np.radians(-20))
    literal = (
        np.array([[cos, sin], [-sin, cos]]) @ np.diag([2, 0.5]) @ [[1, 0.3], [0, 1]] @ [[1, 0], [-0.6, 1]]
    )
    assert np.allclose(compose(angle=20, scale_x=2, scale_y=0.5, shear_x=0.3, shear_y=-0.6)[:2, :2], literal)


@pytest.mark.parametrize(("count", "terms"), [(1, {}), (2, {"angle": 30, "scale": 2}), (4, {"shear_x": 0.4})])
def test_landmarks_give_the_loosest_map_that_they_fix(count, terms):
    points, truth = np.array([[0.0, 0], [90, 10], [20, 70], [80, 90]])[:count], compose(shift_x=5, **terms)
    assert np.allclose(fit_landmarks(points, project(truth, points)), truth)


def test_landmarks_that_collapse_are_refused():
    with pytest.raises(InputError, match="one line or point"):
        fit_landmarks([[0, 0], [9, 0], [0, 9]], [[1, 1]] * 3)


def test_limits_bear_on_their_family():
    limits = Limits.of({"shift": 10, "shift_x": (0, 30), "scale_y": (1, 2)})
    assert [limits.on(by_name(name)) for name in ("shift_x", "shift_y", "scale", "angle")] == [
        (0, 10),
        (-10, 10),
        (1, 2),
        None,
    ]


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"angel": 5}, "did you mean 'angle'"),
        ({"scale": 1.1}, "give a range"),
        ({"scale": (0, 2)}, "above 0"),
        ({"shift": -3}, "empty range"),
        ({"angle": (5, -5)}, "empty range"),
        ({"angle": "ten"}, "finite number"),
        ({"angle": float("nan")}, "finite number"),
        ({"shift": 5, "shift_x": (8, 9)}, "shares no value"),
    ],
)
def test_a_wrong_limit_names_its_cause(limits, cause):
    with pytest.raises(SpecError, match=cause):
        Limits.of(limits)
