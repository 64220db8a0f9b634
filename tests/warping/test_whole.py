import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from regkit.base.errors import InputError
from regkit.geometry.frame import Frame, Georeference
from regkit.geometry.matrices import lattice, resizing, translation
from regkit.geometry.terms import compose
from regkit.geometry.transform import Chain, Planar
from regkit.images.image import Image
from regkit.kernels.plane import GRAIN
from regkit.warping import at_resolution, tiles, warp

NOISE = np.random.default_rng(0).random((70, 90), np.float32)
TURN = compose(angle=20, scale=0.83, shift_x=17, shift_y=-3)


def shift(x, y=0, **frames):
    return Planar(translation(x, y), **frames)


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_points_land_on_the_warped_dots(interpolation):
    dots = np.array([[60, 40], [200.5, 50], [128, 110.25], [90, 170], [210, 160]])
    y, x = np.mgrid[:221, :257]
    image = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 18) for a, b in dots).astype(np.float32)
    warped = warp(image, Planar(TURN), interpolation=interpolation)
    for a, b in Planar(TURN)(dots):
        assert ndimage.center_of_mass(warped * (np.hypot(x - a, y - b) < 14)) == pytest.approx(
            (b, a), abs=0.01
        )


@pytest.mark.parametrize("tilt", [0, 2e-3, -2e-2])
@pytest.mark.parametrize("route", [Planar, lambda matrix: Chain((Planar(matrix),))])
def test_both_routes_match_a_literal_warp(tilt, route):
    transform = route(TURN @ compose(tilt_x=tilt))
    x, y = transform.inverse(np.dstack(np.mgrid[:70, :90][::-1])).transpose(2, 0, 1)
    inside = (abs(x - 44.5) < 45) & (abs(y - 34.5) < 35)
    warped = warp(NOISE, transform, fill=-1, antialias=False, masked=True)
    assert_array_equal(warped.mask, ~inside)
    literal = ndimage.map_coordinates(NOISE, [y, x], order=1, mode="nearest")
    assert_allclose(warped.data, np.where(inside, literal, -1), atol=1e-4 + GRAIN)
    assert_allclose(warp(NOISE, transform, antialias=False), np.where(inside, literal, 0), atol=1e-4 + GRAIN)


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scale", [1.1, 0.4])
def test_tiles_leave_no_seams(monkeypatch, interpolation, scale):
    image, transform = np.where(NOISE < 0.02, np.nan, NOISE), Planar(TURN @ compose(scale=scale))
    whole = warp(image, transform, interpolation=interpolation)
    for name, side in {"MATRIX_TILE": 32, "POINTS_TILE": 32, "LARGEST_WINDOW": 24}.items():
        monkeypatch.setattr(tiles, name, side)
    assert_allclose(warp(image, transform, interpolation=interpolation), whole, atol=1e-4 + 2 * GRAIN)


def test_a_side_may_pass_32767_pixels():
    ramp = np.tile(np.arange(40000, dtype=np.uint16), (2, 1))
    assert_array_equal(warp(ramp, shift(-3))[:, :-3], ramp[:, 3:])
    assert_array_equal(warp(ramp, Chain((shift(-3),)))[:, :-3], ramp[:, 3:])


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", "i2", "i4", "u8", "f2", ">f4", "f8", "c8"])
@pytest.mark.parametrize(
    "shape", [(9, 8), (9, 8, 1), (9, 8, 2), (9, 8, 3), (9, 8, 6), (3, 20, 18), (1, 9, 8, 3)]
)
def test_dtype_and_layout_are_kept(dtype, shape):
    image = np.random.default_rng(1).integers(0, 100, shape).astype(dtype)
    image.flags.writeable = False
    warped = warp(image, shift(0))
    assert (warped.dtype, warped.shape) == (image.dtype, shape)
    assert_array_equal(warped, image)


@pytest.mark.parametrize("dtype", [np.uint16, np.int64])
def test_overshoot_is_clipped_and_never_wraps(dtype):
    square, top = np.zeros((32, 32), dtype), np.iinfo(dtype).max
    square[8:24, 8:24] = top
    warped = warp(square, shift(0.5), interpolation="cubic")
    assert warped[16, 9:24].min() > 0.95 * top
    assert warped[16, :8].max() < 0.05 * top


def test_labels_are_never_mixed():
    values = np.array([0, 1, 7, 2**24 + 1, 2**60 + 1])
    assert set(warp(values[(NOISE * 5).astype(int)], Planar(TURN), labels=True).ravel()) == set(values)


def test_shrinking_does_not_alias():
    stripes, small = np.tile(np.float32([0, 1]), (90, 45)), Planar(resizing(1 / 3), reference=Frame((30, 30)))
    assert_allclose(warp(stripes, small)[:, 2:-2], 0.5, atol=0.01)
    assert warp(stripes, small, antialias=False).std() > 0.49


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("gap", [np.nan, -9999])
def test_a_gap_neither_grows_nor_bleeds(interpolation, gap):
    pixels = np.full((20, 20), 5, np.float32)
    pixels[5:8, 5:8] = gap
    warped = warp(
        Image.of(pixels, nodata=-9999 if gap < 0 else None), shift(0.3, 0.3), interpolation=interpolation
    )
    assert_allclose(warped.pixels, pixels, rtol=1e-6)
    assert_array_equal(warped.mask, pixels == 5)


def test_a_gap_in_one_band_leaves_the_others():
    bands = np.dstack([NOISE, np.where(NOISE < 0.3, np.nan, NOISE)])
    assert_allclose(warp(bands, shift(0)), bands)


def test_a_fourth_channel_that_looks_like_alpha_erases_nothing():
    one_hot = np.eye(4, dtype=np.float32)[(NOISE * 4).astype(int)]
    assert_array_equal(warp(one_hot, shift(0)), one_hot)


def test_what_is_not_covered_is_transparent():
    assert warp(np.full((8, 8, 4), 255, np.uint8), shift(2), fill=9)[0, 1:3].tolist() == [
        [9, 9, 9, 0],
        [255] * 4,
    ]


@pytest.mark.parametrize(
    ("canvas", "shape", "corner", "count"),
    [
        ("reference", (70, 90), (0, 0), 5200),
        ("union", (75, 100), (-20, 0), 6300),
        ("intersection", (65, 80), (0, -10), 5200),
    ],
)
def test_a_canvas_carries_its_georeferencing(canvas, shape, corner, count):
    reference = Frame((70, 90), geo=Georeference((0, 2, 0, 0, 0, -2)))
    warped = warp(Image.of(NOISE), shift(-10, 5, reference=reference), canvas=canvas)
    assert (warped.pixels.shape, warped.mask.sum()) == (shape, count)
    assert warped.frame.geo.geotransform[::3] == corner


def test_a_fit_to_block_means_is_right_at_full_size():
    def binned(image):
        return image.reshape(16, 4, 16, 4).mean(axis=(1, 3))

    image, quarter_turn = NOISE[:64, :64], [[0, 1, 0], [-1, 0, 15]]
    small = Planar(quarter_turn, reference=Frame((16, 16)), moving=Frame((16, 16)))
    assert_allclose(warp(binned(image), small), binned(np.rot90(image)), atol=1e-6)
    assert_allclose(warp(image, at_resolution(small, moving=image.shape)), np.rot90(image), atol=1e-6)


def test_a_dropped_remainder_needs_the_scale():
    small = shift(1, reference=Frame((100, 100)), moving=Frame((100, 100)))
    with pytest.raises(InputError, match="4 if binned"):
        at_resolution(small, moving=(403, 402))
    with pytest.raises(InputError, match="not a resized copy"):
        at_resolution(small, moving=(400, 300))
    points = lattice((9, 9), 2)
    assert_allclose(at_resolution(small, 4, moving=(403, 402))(points) - points, [[4, 0]] * 4)


@pytest.mark.parametrize(
    ("transform", "options", "cause"),
    [
        (shift(1), {"fill": 256}, "cannot hold"),
        (shift(1), {"fill": np.nan}, "cannot hold"),
        (shift(1), {"fill": [1, 2]}, "one value"),
        (shift(1), {"labels": True, "interpolation": "cubic"}, "labels cannot"),
        (shift(1), {"interpolation": "qubic"}, "did you mean 'cubic'"),
        (shift(99), {"canvas": "intersection"}, "do not overlap"),
        (shift(1e6), {"canvas": "union"}, "too large"),
        (shift(1, moving=Frame((4, 4))), {}, "at_resolution"),
    ],
)
def test_what_cannot_be_done_is_refused(transform, options, cause):
    with pytest.raises(InputError, match=cause):
        warp(np.zeros((8, 8), np.uint8), transform, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [(), (2,), (3,)])
@pytest.mark.parametrize("tilt", [0, 1e-3, -2e-2])
def test_integers_are_the_floats_rounded(dtype, channels, tilt):
    image = np.random.default_rng(1).integers(np.iinfo(dtype).max, size=(70, 90, *channels), dtype=dtype)
    transform = Planar(TURN + np.outer([0, 0, 1], [tilt, 0, 0]))
    whole, exact = (warp(each, transform, antialias=False) for each in (image, image.astype(np.float32)))
    assert whole.dtype == dtype
    assert_allclose(whole, exact, atol=0.52)


@pytest.mark.parametrize("gap", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (33, 41), (69, 89)])
def test_one_missing_value_is_found_and_does_not_spread(gap, place):
    image = NOISE.copy()
    image[place] = gap
    assert np.isfinite(warp(image, shift(0.25, 0.25), fill=0)).all()
