"""Both sets of kernels, held to scipy's literal versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.transform import Rotation

from regkit.geometry.matrices import centre_of, homogeneous, indices, project, rotation, translation
from regkit.kernels import kernels_for

each_dimension = pytest.mark.parametrize("shape", [(30, 44), (18, 26, 22)], ids=["image", "volume"])


def noise(shape):
    return ndimage.gaussian_filter(np.random.default_rng(0).random(shape, np.float32), 1)


def turned(shape, to):
    turn = (
        rotation(0.4) if len(shape) == 2 else homogeneous(Rotation.from_rotvec([0.9, -0.4, 0.3]).as_matrix())
    )
    return translation(*centre_of(shape) + 0.37) @ turn @ translation(*-centre_of(to))


def literal(values, points, shape, order, mode):
    return ndimage.map_coordinates(values, points.T[::-1], order=order, mode=mode).reshape(shape)


@each_dimension
@pytest.mark.parametrize("as_points", [False, True])
def test_resampling_is_linear_and_repeats_the_edge(shape, as_points):
    values, to = noise(shape), tuple(side + 5 for side in shape)
    points = project(matrix := turned(shape, to), indices(to))
    (found,) = kernels_for(len(shape)).resample(
        [values], points.reshape(*to, -1) if as_points else matrix, to
    )
    assert found == pytest.approx(literal(values, points, to, 1, "nearest"), abs=4e-3)


@each_dimension
def test_masks_take_the_nearest_value_and_end_at_the_edge(shape):
    mask, matrix = (noise(shape) > 0.5).view(np.uint8), turned(shape, shape)
    (found,) = kernels_for(len(shape)).resample([mask], matrix, shape)
    assert np.mean(found != literal(mask, project(matrix, indices(shape)), shape, 0, "grid-constant")) < 0.005


def test_a_volume_too_long_for_one_sheet_is_sampled_in_parts():
    values, to = noise((200, 180, 6)), (12, 190, 5)
    matrix = np.array([[1, 0, 0, 0.3], [0, 0, 15, 0.6], [0, 1.04, 0.1, 0.2], [0, 0, 0, 1]])
    (found,) = kernels_for(3).resample([values], matrix, to)
    assert found == pytest.approx(literal(values, project(matrix, indices(to)), to, 1, "nearest"), abs=4e-3)


@each_dimension
def test_filters(shape):
    kernels, values = kernels_for(len(shape)), noise(shape)
    assert kernels.blur(values, 1.5, 4) == pytest.approx(
        ndimage.gaussian_filter(values, 1.5, mode="mirror", radius=4), abs=1e-5
    )
    for side in 3, 9:
        expected = ndimage.uniform_filter(values, side, mode="constant")
        assert kernels.mean(values, side, zeros=True) == pytest.approx(expected, abs=1e-5)
    assert (kernels.erode(values, 2) == ndimage.minimum_filter(values, 5, mode="constant")).all()
    assert (kernels.dilate(values, 1) == ndimage.maximum_filter(values, 3)).all()


@each_dimension
def test_gradients_come_x_first(shape):
    values, inside = noise(shape), (slice(1, -1),) * len(shape)
    found = kernels_for(len(shape)).gradients(np.array([values, 2 * values]))
    for bands, expected in zip(found, np.gradient(values)[::-1], strict=True):
        assert bands[1][inside] == pytest.approx(2 * expected[inside], abs=1e-6)


@each_dimension
def test_halving_doubling_and_pooling_keep_a_ramp_in_place(shape):
    kernels, inside = kernels_for(len(shape)), (slice(3, -3),) * len(shape)
    ramp = np.float32(indices(shape) @ np.arange(1, len(shape) + 1)).reshape(shape)
    every_other = ramp[(slice(None, None, 2),) * len(shape)]
    half = kernels.halve(ramp, [True] * len(shape))
    assert half[inside] == pytest.approx(every_other[inside])
    assert kernels.double(every_other, shape)[inside] == pytest.approx(ramp[inside])
    assert kernels.pool(ramp, half.shape) == pytest.approx(every_other + ramp[(1,) * len(shape)] / 2)
    only_x = kernels.halve(ramp, [True] + [False] * (len(shape) - 1))
    assert only_x[inside] == pytest.approx(ramp[..., ::2][inside])


@each_dimension
def test_spectra_are_padded_and_stay_single(shape):
    kernels, bands, padded = kernels_for(len(shape)), np.array([noise(shape)] * 2), (48,) * len(shape)
    found = kernels.spectrum(bands, padded)
    assert found.dtype == np.complex64
    assert found[1] == pytest.approx(np.fft.rfftn(bands[1], padded, range(len(shape)), "ortho"), abs=1e-4)
    assert kernels.from_spectrum(found, padded)[1][tuple(map(slice, shape))] == pytest.approx(
        bands[1], abs=1e-5
    )


@each_dimension
@pytest.mark.parametrize(("bands", "members"), [(1, 1), (2, 2), (3, 75)])
def test_a_bank_gives_each_members_correlation_in_order(shape, bands, members):
    kernels, rng, padded = kernels_for(len(shape)), np.random.default_rng(0), (64, 48, 24)[: len(shape)]
    first = rng.standard_normal((bands, *shape), np.float32)
    others = rng.standard_normal((bands, members, *(side - 5 for side in shape)), np.float32)
    found = np.concatenate(list(kernels.correlations(first, kernels.bank(others, padded))))
    assert found.shape == (members, *padded)
    for member in {0, members // 2, members - 1}:
        assert_allclose(found[member], kernels.correlate(first, others[:, member], padded), atol=1e-3)
    window = tuple(slice(2, 2 + side) for side in others.shape[2:])
    assert found[-1][(2,) * len(shape)] == pytest.approx(np.vdot(first[:, *window], others[:, -1]), abs=1e-2)
