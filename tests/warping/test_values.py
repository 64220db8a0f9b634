import attrs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from regkit import Image, InputError, Planar, RegkitWarning, warp
from regkit.geometry.matrices import translation
from regkit.geometry.terms import compose
from regkit.images import windows
from regkit.images.quantity import Quantity
from regkit.synthetic import two_contrast_pair

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")
PICTURE = two_contrast_pair(96).reference
SHIFT = Planar(translation(0.4, 0.3))
CELLS = np.random.default_rng(0).integers(0, 900, (12, 12)).repeat(8, 0).repeat(8, 1)
SPECKLE = np.random.default_rng(1).random((96, 96)) < 0.2


@pytest.mark.parametrize(
    "labels",
    [
        (PICTURE > 120).astype("u1") * 255,
        np.eye(96, dtype="u1") * 9,
        CELLS.astype("u2"),
        np.digitize(PICTURE, np.percentile(PICTURE, [20, 40, 60, 80])).astype("u1"),
        np.where(SPECKLE, CELLS.T, CELLS).astype("u2") % 6 * 11,
        np.dstack([CELLS % 256, CELLS // 4, CELLS % 7]).astype("u1"),
    ],
)
def test_masks_and_labels_are_not_blended_unless_asked(labels):
    with pytest.warns(RegkitWarning, match="labels=True"):
        assert_array_equal(warp(labels, SHIFT), labels)
    assert (warp(labels, SHIFT, interpolation="linear") != labels).any()


@pytest.mark.parametrize(
    "picture",
    [
        PICTURE,
        np.pad(PICTURE[:20, :20], 30),
        np.add.outer(np.arange(96) // 3, np.arange(96) // 5).astype("u1"),
        np.random.default_rng(0).poisson(0.3, (96, 96)).astype("u2"),
        np.random.default_rng(0).poisson(2.0 * (CELLS > 700)).astype("u1"),
        PICTURE.repeat(2, 0).repeat(3, 1),
        np.add.outer(np.arange(96) // 3, np.arange(96) // 5).astype("u2") * 16,
        np.random.default_rng(0).normal(PICTURE / 16 + 25, 0.5).astype("u1"),
        CELLS.astype("f4"),
    ],
)
def test_pictures_are_blended(picture):
    assert_array_equal(warp(picture, SHIFT), warp(picture, SHIFT, interpolation="linear"))


def test_a_palette_is_one_of_classes_unless_it_is_a_ramp():
    ramp = np.arange(256, dtype="u1").repeat(3).reshape(256, 3)
    classes, shades = (attrs.evolve(Image.of(PICTURE), palette=palette) for palette in (ramp * 37, ramp))
    assert_array_equal(warp(classes, SHIFT), PICTURE)
    assert_array_equal(warp(shades, SHIFT), warp(PICTURE, SHIFT))
    with pytest.raises(InputError, match="cannot be mixed"):
        warp(classes, SHIFT, interpolation="cubic")


@pytest.mark.parametrize(
    ("values", "dtype", "nodata", "interpolation"),
    [
        ((2, 3000), "u2", 0, "cubic"),
        ((3, 254), "u1", 255, "cubic"),
        ((-1, 1), "i2", 0, "linear"),
        ((-1, 1), "f4", 0, "linear"),
        ((-10_000, -9998), "f8", -9999, "linear"),
    ],
)
@pytest.mark.parametrize("bands", [1, 3])
def test_valid_pixels_never_become_nodata(values, dtype, nodata, interpolation, bands):
    pixels = np.dstack([np.where(PICTURE > 120, *values)] * bands).astype(dtype)
    aligned = warp(Image.of(pixels, nodata=nodata), Planar(translation(0.5, 0)), interpolation=interpolation)
    assert (aligned.pixels[aligned.mask] != nodata).all()
    free = warp(pixels, Planar(translation(0.5, 0)), interpolation=interpolation)
    assert (free == nodata).any()
    assert abs(aligned.pixels.astype(float) - free)[aligned.mask].max() <= 1


def test_nodata_that_was_written_to_six_digits_is_matched():
    heights = np.float32([[np.finfo("f4").min, 5], [-3e38, 7]])
    assert Image.of(heights, nodata=-3.40282e38).mask.tolist() == [[False, True], [True, True]]


def test_a_huge_mosaic_and_its_flags_are_drawn_as_a_small_one_is(monkeypatch):
    flags = attrs.evolve(Image.of(PICTURE % 4), quantity=Quantity(kind="flags"))
    image = attrs.evolve(Image.of(PICTURE * 1.0), quantity=Quantity(bayer=(0, 0)), companions=(flags,))
    away = Planar(translation(9.4, 6.3))
    small = warp(image, away, canvas="union")
    monkeypatch.setattr(windows, "HUGE", PICTURE.size)
    monkeypatch.setattr(windows, "BLOCK", (31, 45))
    huge = warp(image, away, canvas="union")
    assert huge.lazy
    np.testing.assert_allclose(huge, small)
    assert_array_equal(huge.companions[0], small.companions[0])


@pytest.mark.parametrize("matrix", [translation(0.5, -1.5), [[0.9, 0.3, 2], [-0.2, 1.1, 5], [1e-3, 0, 1]]])
def test_gaps_follow_the_nearest_pixel_and_nothing_bleeds_out_of_them(matrix):
    valid, transform = ~SPECKLE & (CELLS > 200), Planar(matrix)
    aligned = warp(Image.of(np.where(valid, 7, -np.inf).astype("f4")), transform)
    assert_array_equal(aligned.mask, warp(valid, transform, labels=True))
    assert abs(aligned.pixels[aligned.mask] - 7).max() < 1e-5


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_pixels_that_fall_on_the_very_edge_are_kept_on_one_side(angle, interpolation):
    turn = translation(47.5, 47.5) @ compose(angle=angle) @ translation(-47, -47)
    assert not np.isnan(
        warp(np.float32(PICTURE), Planar(turn), interpolation=interpolation, fill=np.nan)
    ).any()


def test_a_row_that_lies_along_the_edge_is_valid_in_whole():
    moved = warp(np.float32(PICTURE), Planar(translation(0, 0.5 + 1e-9)), interpolation="linear", fill=np.nan)
    assert not np.isnan(moved).any()
