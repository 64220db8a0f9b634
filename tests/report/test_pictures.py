import attrs
import numpy as np
import pytest
from scipy import ndimage

from regkit import Image, InputError, Planar, warp
from regkit.geometry.matrices import translation
from regkit.geometry.terms import compose
from regkit.report.alignment import Alignment
from regkit.report.pictures import BLUE, ORANGE, TITLES, YELLOW
from regkit.report.words import describe


def pictures(result):
    return Alignment(*result.images(), result.transform, result.verdict).pictures(96)


def test_both_images_coincide_under_a_curved_transform(curved):
    copy = attrs.evolve(curved, moving=warp(curved.reference, curved.transform.inverse))
    flat = attrs.evolve(copy, transform=Planar())
    right, wrong = (pictures(r)["overlay"].pixels[10:-10].astype(int) for r in (copy, flat))
    assert np.abs(right[..., 0] - right[..., 1]).mean() < 0.4 * np.abs(wrong[..., 0] - wrong[..., 1]).mean()
    assert np.ptp(pictures(curved)["grid"].lines[YELLOW][3][:, 1]) == pytest.approx(8, abs=0.1)


def test_a_small_crop_of_a_huge_image_is_shown_sharply(result):
    huge = np.zeros((6000, 6000), np.uint8)
    huge[4000:4096, 5000:5096] = result.reference.pixels
    swapped = attrs.evolve(result, moving=Image.of(huge), transform=Planar(translation(-5000, -4000)))
    pixels = pictures(swapped)["overlay"].pixels.reshape(-1, 3)
    assert np.corrcoef(pixels[:, 0], pixels[:, 1])[0, 1] > 0.99


def test_close_ups_show_half_a_pixel_that_the_overview_hides(result):
    large = Image.of(ndimage.gaussian_filter(np.random.default_rng(0).random((2400, 2400), np.float32), 1))

    def fringes(shift):
        alignment = Alignment(large, large, Planar(translation(shift, 0)), result.verdict)
        return [
            abs(np.diff(p.pixels[..., :2].astype(int))).mean()
            for p in alignment.pictures(600).through("overlay")
        ]

    (_, exact), (overview, close) = fringes(0), fringes(0.5)
    assert exact < 0.1
    assert close > max(8, 1.3 * overview)


def test_tiles_are_marked_where_they_are(result):
    lines = pictures(result)["agreement"].lines
    assert np.allclose(lines[ORANGE][1], [[60, 60], [69, 60]])
    assert np.allclose(lines[BLUE][0][:4].mean(axis=0), [30, 30])


def test_every_picture_can_be_drawn_of_blank_images_that_do_not_overlap(result):
    blank = {"reference": Image.of(np.ones((4, 4))), "moving": Image.of(np.full((40, 2000), np.nan))}
    titles = TITLES | {"aligned": "Moving image, as attempted"}
    del titles["error"]  # Only a dense bend has it.
    figure = attrs.evolve(result, **blank, transform=Planar(translation(1e5, 0))).figure(*titles, "rivals")
    assert [axes.get_title() for axes in figure.axes] == [*titles.values(), "Rival 1: 93% as strong"]
    with pytest.raises(InputError, match="did you mean 'edges'"):
        result.figure("edge")


def test_a_notebook_gets_the_verdict_even_without_the_images(result):
    assert result._repr_html_().count("<img") == 3
    assert "fit &lt;equally&gt;" in attrs.evolve(result, moving=None)._repr_html_()


def test_words():
    assert describe(Planar(compose(angle=-10, scale=0.8, shift_x=3, shift_y=-2))) == [
        "resized to 80.00%",
        "turned 10.00° anticlockwise",
        "moved 3.00 px right and 2.00 px up from centre on centre",
    ]
