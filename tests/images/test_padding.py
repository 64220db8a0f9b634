import numpy as np
import pytest

from regkit.images.padding import find_padding
from tests.scenes import pair, picture, spots, texture

SCENE = np.round(texture((160, 160)))


@pytest.mark.parametrize("value", [0, 255, -9999])
def test_the_corners_of_a_turned_picture_are_padding(value):
    turned, _ = pair(SCENE, fill=value, angle=25)
    padding = find_padding(turned, None)
    assert padding[turned == value].mean() > 0.995
    assert padding[turned != value].mean() < 0.05


def test_padding_is_found_beside_a_commoner_clipped_highlight():
    turned, _ = pair(np.minimum(SCENE + np.linspace(300, -20, 160), 255), angle=8)
    turned = np.minimum(np.round(turned), 255)
    padding = find_padding(turned, None)
    assert padding[turned == 0].mean() > 0.95
    assert padding[turned == 255].mean() < 0.2


@pytest.mark.parametrize(
    "image",
    [
        np.uint8(250 * spots((160, 160), [(80, 80)], 8)),
        np.pad(np.ones((20, 20)), 70),
        np.uint8(np.maximum(SCENE - 140, 0) / 12),
    ],
    ids=["blob", "square", "shadows"],
)
def test_an_empty_background_is_content(image):
    assert find_padding(image, None) is None


def test_a_hot_pixel_is_clipped_and_a_star_is_not():
    stars = spots((160, 160), [(40, 50), (100, 120)], 1.5, [1, 0.5])
    stars[10, 10] = 1000
    pixels = picture(stars).pixels
    pixels = pixels - pixels[0, 0]
    assert pixels[50, 40] / pixels[120, 100] == pytest.approx(2)
    assert pixels[10, 10] < 2 * pixels[50, 40]


def test_scan_gaps_are_padding_wherever_they_run():
    rows, columns = np.indices((160, 160))
    gaps = (rows - 0.2 * columns) % 32 < 2 + columns / 32
    assert np.array_equal(find_padding(np.where(gaps, 0, 300 + texture(gaps.shape)), None) & gaps, gaps)


def test_the_zeros_among_a_few_photons_are_no_gaps():
    assert find_padding(np.random.default_rng(0).poisson(texture((160, 160)) / 60), None) is None
