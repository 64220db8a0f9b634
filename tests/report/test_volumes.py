import attrs
import numpy as np
import pytest

from regkit import Linear, Result, Volume
from regkit.geometry.matrices import scaling, translation
from regkit.geometry.transform import Chain
from regkit.metrics import inaccuracy
from regkit.report.alignment import Alignment
from regkit.report.panes import Panes
from regkit.report.pictures import BLUE, TITLES, YELLOW
from regkit.report.words import describe
from regkit.verdict.verdict import Rival, Tiles, Verdict
from tests.volumes import CENTRE, MOTION, grid, scans, truth

REFERENCE, MOVING = scans()
FRAMES = {"reference": REFERENCE.frame, "moving": MOVING.frame}
OFF = Linear.from_world(translation(0, 6, 8) @ MOTION, **FRAMES)
TILES = Tiles(np.array([[20.0, 20, 12], [9, 9, 2]]), np.zeros((2, 3)), np.array([True, False]), 8)
VERDICT = Verdict(status="aligned", reason="It fits.", error=0.25, tiles=TILES, rivals=(Rival(OFF, 0.5),))
RESULT = Result(
    transform=truth(), verdict=VERDICT, model="rigid", score=1, reference=REFERENCE, moving=MOVING
)


@pytest.mark.parametrize("turn", [{}, {"angle_x": 90}, {"angle_y": 170, "angle_z": 60}])
def test_a_patient_is_shown_as_in_radiology_however_the_voxels_are_stored(turn):
    affine = grid((30, 40, 36), (-2, 2, 3), **turn)
    places = np.moveaxis(np.indices((30, 40, 36))[::-1], 0, 3) @ affine[:3, :3].T + affine[:3, 3]
    left_front_top = ((places - CENTRE) * (1, -1, 1) > -12).all(axis=3)
    volume = Volume(np.uint8(left_front_top), affine)
    panes = Panes.of(volume.frame, 60)
    sides = [
        np.argwhere(pane > 0.5).mean(axis=0) > np.divide(pane.shape, 2) for pane in panes.show(volume)[0]
    ]
    assert np.array(sides).tolist() == [[False, True], [False, True], [False, False]]  # down, right
    assert [text for *_, text in panes.labels()] == list("RARSAS")


def test_the_overlays_two_colours_go_together_only_when_aligned():
    def likeness(transform):
        pictures = Alignment(REFERENCE, MOVING, transform, VERDICT).pictures(200, 3).through("overlay")
        pixels = np.array([picture.pixels for picture in pictures], float)
        shared = (pixels.min(axis=3) > 0) & (pixels[..., 0] == pixels[..., 2])
        return np.corrcoef(pixels[shared][:, :2].T)[0, 1]

    assert likeness(truth()) > 0.95 > 0.7 > likeness(OFF)


def test_every_picture_is_drawn():
    curved = attrs.evolve(RESULT, transform=Chain((truth(),), **FRAMES))
    assert len(curved.figure(*TITLES.keys() - {"error"}, "rivals").axes) == len(TITLES)
    pictures = Alignment(REFERENCE, MOVING, curved.transform, VERDICT).pictures(200)
    assert len(pictures["agreement"].lines[BLUE]) == 6  # a square and its line, on each plane
    assert len(pictures["grid"].lines[YELLOW]) > 60
    assert "0.25 mm" in curved._repr_html_()


def test_it_is_told_and_measured_in_millimetres():
    assert describe(truth()) == [
        "turned 5.39° about the axis (0.56, -0.37, 0.74)",
        "moved 2.00 mm left, 3.00 mm anterior, 1.50 mm superior from where its header puts it",
    ]
    assert inaccuracy(OFF, truth()) == pytest.approx(10)
    assert RESULT.metrics().nccc > 0.99 > attrs.evolve(RESULT, transform=OFF).metrics().nccc


def test_a_flip_is_told_as_one_and_not_as_a_half_turn():
    flipped = Linear.from_world(scaling(-1, 1, 1), **FRAMES)
    assert describe(flipped)[:-1] == ["mirrored left to right"]


def test_the_slider_moves_through_the_planes(page, tmp_path):
    RESULT.report(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert "0.25 mm" in page.inner_text("header")
    page.get_by_role("radio", name="Checkerboard").check()
    shown = page.locator("#stage img:visible")
    middle = shown.get_attribute("src")
    page.fill("#depth", "2")
    assert (shown.count(), shown.get_attribute("src") != middle) == (1, True)
