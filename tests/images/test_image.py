import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regkit.base.errors import InputError
from regkit.images.arrays import from_array

GREY = np.random.default_rng(0).integers(1, 255, (40, 50), dtype=np.uint8)


def test_one_channel_is_not_copied():
    image = from_array(GREY)
    assert image.grey() is GREY
    assert np.asarray(image) is GREY


@pytest.mark.parametrize("top", [np.uint8(255), np.uint16(65535), np.float16(6e4), np.float32(3e38)])
@pytest.mark.parametrize("count", [3, 5])
def test_grey_does_not_overflow(top, count):
    assert_allclose(from_array(np.full((8, 8, count), top)).grey(), float(top), rtol=1e-5)


def test_alpha_is_a_mask_and_not_content():
    rgba = np.dstack([GREY, 0 * GREY, 0 * GREY, np.where(GREY > 99, 255, 0).astype(np.uint8)])
    image = from_array(rgba)
    assert_array_equal(image.mask, GREY > 99)
    assert_allclose(image.grey(), 0.299 * GREY, rtol=1e-6)


def test_a_sparse_fourth_band_is_content():
    image = from_array(np.dstack([GREY, GREY, GREY, np.where(GREY > 200, GREY + 1, 0)]))
    assert image.channels == 4
    assert image.mask.all()


@pytest.mark.parametrize(
    ("axis", "count", "given"), [(0, 3, None), (2, 9, None), (0, 9, 0), (1, 2, -2), (0, 1, None)]
)
def test_channels_may_be_on_any_axis(axis, count, given):
    assert_allclose(from_array(np.stack([GREY] * count, axis), channel_axis=given).grey(), GREY, rtol=1e-6)


def test_nan_inf_and_hidden_values_are_masked():
    array = np.ma.masked_equal(np.array([[1, np.nan], [np.inf, 7]], ">f4"), 7)
    assert from_array(array).mask.tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((20, 40, 40)), "volume or a stack"),
        (np.zeros(5), "rows and columns"),
        (np.zeros((0, 5)), "rows and columns"),
        (None, "not NoneType"),
        ([[1, 2], [3]], "not an array of numbers"),
    ],
)
def test_what_is_not_one_image_is_refused(source, cause):
    with pytest.raises(InputError, match=f"moving: .*{cause}"):
        from_array(source, role="moving")
