import numpy as np
import pytest
import rasterio.warp
from numpy.testing import assert_allclose

from regkit.files.start import start_from
from regkit.geometry.frame import Frame, Georeference, PixelSize

UTM = Frame((100, 100), geo=Georeference((5e5, 30, 0, 4e6, 0, -30), "EPSG:32618"))


def test_pixel_size_gives_the_scale_with_centres_aligned():
    reference, moving = (
        Frame((101, 101), pixel_size=PixelSize(1, 1)),
        Frame((21, 41), pixel_size=PixelSize(2, 3)),
    )
    assert_allclose(start_from(reference, moving)([[20, 10], [21, 11]]), [[50, 50], [52, 53]])


@pytest.mark.parametrize("size", [None, PixelSize(1, 1), PixelSize(2, 2, "deg")])
def test_headers_that_say_nothing_give_no_start(size):
    assert start_from(Frame((9, 9), pixel_size=PixelSize(1, 1)), Frame((9, 9), pixel_size=size)) is None


def test_georeferencing_counts_from_corners():
    moving = Frame((50, 50), geo=Georeference((5e5 + 300, 60, 0, 4e6, 0, -60), "EPSG:32618"))
    assert_allclose(start_from(UTM, moving)([0, 0]), [10.5, 0.5], atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "corner", "step"), [((60, 60), (-75, 36.14), 3e-4), ((18000, 36000), (-180, 90), 0.01)]
)
def test_rasters_may_be_in_different_systems(shape, corner, step):
    moving = Frame(shape, geo=Georeference((corner[0], step, 0, corner[1], 0, -step), "EPSG:4326"))
    ground = np.ravel(rasterio.warp.transform("EPSG:32618", "EPSG:4326", [5e5 + 915], [4e6 - 1215]))
    assert_allclose(start_from(UTM, moving)((ground - corner) / (step, -step) - 0.5), [30, 40], atol=0.05)
