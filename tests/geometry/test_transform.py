"""The algebra of transforms, over seeded random matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from regkit.base.errors import InputError
from regkit.files.saved import load_transform, save_transform
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import centre_of, lattice, translation
from regkit.geometry.terms import compose
from regkit.geometry.transform import Chain, Planar
from regkit.warping import at_resolution

seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)
POINTS = lattice((100, 120), 4)

terms = st.fixed_dictionaries(
    {
        "angle": st.floats(-179, 179),
        "scale_x": st.floats(0.5, 2),
        "scale_y": st.floats(0.5, 2) | st.floats(-2, -0.5),
        "shear_x": st.floats(-0.5, 0.5),
        "shift_x": st.floats(-100, 100),
        "shift_y": st.floats(-100, 100),
        "tilt_x": st.floats(-5e-5, 5e-5),
        "tilt_y": st.floats(-5e-5, 5e-5),
    }
)
frames = st.builds(Frame, st.tuples(st.integers(32, 400), st.integers(32, 400)))
planars = st.builds(Planar, terms.map(lambda values: compose(**values)), reference=frames, moving=frames)
transforms = planars | st.builds(Chain, st.tuples(planars, planars), reference=frames, moving=frames)


@seeded
@given(transforms)
def test_the_inverse_returns_points_and_swaps_grids(t):
    assert_allclose(t.inverse(t(POINTS)), POINTS, atol=1e-9)
    assert_allclose(t.inverse.inverse(POINTS), t(POINTS), atol=1e-9)
    assert (t.inverse.reference, t.inverse.moving) == (t.moving, t.reference)


@seeded
@given(transforms, planars, planars)
def test_composition_applies_the_right_one_first_and_associates(a, b, c):
    assert_allclose((a @ b)(POINTS), a(b(POINTS)), atol=1e-8)
    assert_allclose(((a @ b) @ c)(POINTS), (a @ (b @ c))(POINTS), atol=1e-7)
    assert_allclose((a @ b).inverse(POINTS), (b.inverse @ a.inverse)(POINTS), atol=1e-8)
    assert ((a @ b).reference, (a @ b).moving) == (a.reference, b.moving)


@seeded
@given(terms, frames, frames)
def test_parameters_count_from_centres_aligned(values, reference, moving):
    matrix = (
        translation(*centre_of(reference.shape)) @ compose(**values) @ translation(*-centre_of(moving.shape))
    )
    found = Planar(matrix, reference=reference, moving=moving).parameters
    assert found == pytest.approx({**values, "shear_y": 0}, abs=1e-8)


@seeded
@given(transforms, st.integers(2, 9))
def test_another_resolution_maps_the_centres_of_blocks(t, k):
    large = at_resolution(t, k)
    assert_allclose(large(k * POINTS + (k - 1) / 2), k * t(POINTS) + (k - 1) / 2, atol=1e-8)
    assert_allclose(at_resolution(large, 1 / k)(POINTS), t(POINTS), atol=1e-8)


@seeded
@given(t=transforms)
def test_saving_changes_no_bit(t, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "t.json"
    save_transform(path, t)
    loaded = load_transform(path)
    assert np.array_equal(loaded(POINTS), t(POINTS))
    assert (loaded.reference, loaded.moving) == (t.reference, t.moving)


@pytest.mark.parametrize("matrix", [np.zeros((3, 3)), np.eye(4), np.full((3, 3), np.nan), "eye"])
def test_a_matrix_that_is_no_transform_is_refused(matrix):
    with pytest.raises(InputError, match="matrix"):
        Planar(matrix)
