"""The report in a browser, for images and for volumes."""

import attrs
import numpy as np
import pytest
from playwright.sync_api import expect

from regkit import Image, Planar, Result
from regkit.verdict.verdict import Verdict
from tests.volumes import scans, truth

BROKEN_CELLS = """[...document.querySelectorAll("td")].filter((cell) => {
  const range = document.createRange();
  range.selectNodeContents(cell);
  return range.getClientRects().length > 1;
}).length"""


@pytest.fixture(scope="module")
def reports(result, tmp_path_factory):
    folder, verdict = tmp_path_factory.mktemp("reports"), Verdict(status="aligned", reason="It fits. " * 12)
    strip, (reference, moving) = Image.of(np.tile(result.reference.pixels, (14, 1))), scans()
    results = {
        "image": attrs.evolve(result, verdict=verdict),
        "strip": attrs.evolve(result, verdict=verdict, reference=strip, moving=strip, transform=Planar()),
        "volume": Result(
            transform=truth(), verdict=verdict, model="rigid", score=1, reference=reference, moving=moving
        ),
    }
    for kind, each in results.items():
        each.report(folder / f"{kind}.html", names=("n" * 80, "moving"))
    return {kind: (folder / f"{kind}.html").as_uri() for kind in results}


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def on_show(page):
    return page.locator("#showing > :visible").all_inner_texts()


def share_at(page, x, y):
    """Which part of the picture lies at this place on the screen."""
    box = page.locator("#stage").bounding_box()
    return (x - box["x"]) / box["width"], (y - box["y"]) / box["height"]


def middle(page):
    box = page.locator("#window").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("kind", ["image", "volume"])
def test_it_fits_the_screen_and_every_control_on_show_works(any_page, scripts, reports, kind):
    page, screen = any_page, any_page.viewport_size
    page.goto(reports[kind])
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert page.evaluate(BROKEN_CELLS) == 0
    for part in ["#pause", "#showing"] + ["#window"] * (screen["width"] > 1000):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] <= screen["height"]

    page.check("#pause")
    seen = set()
    for _ in range(2):
        (label,) = on_show(page)
        seen.add((label, page.is_visible("#aligned")))
        page.click("#flip")
    assert seen == {("Reference", False), ("Aligned image", True)}

    choose(page, "Swipe")
    assert (page.is_visible("#divider"), page.is_visible("#swipe")) == (True, scripts)
    assert not page.is_visible("#close-ups")
    assert page.is_visible("#depth") == (scripts and kind == "volume")
    choose(page, "Edges")
    assert page.locator("#stage img:visible").get_attribute("alt") == "Edges"
    fitted = page.locator("#stage").bounding_box()["width"]
    choose(page, "16\N{MULTIPLICATION SIGN}")
    assert page.locator("#stage").bounding_box()["width"] == pytest.approx(16 * fitted, rel=0.05)
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]

    page.goto(reports["strip"])
    page.go_back()
    expect(page.get_by_role("radio", name="Edges")).to_be_checked()
    assert page.locator("#stage img:visible").get_attribute("alt") == "Edges"


def test_it_blinks_until_it_is_paused(page, reports):
    page.goto(reports["image"])
    states = "document.getAnimations().map((animation) => animation.playState)"
    assert set(page.evaluate(states)) == {"running"}
    page.click("#flip")
    assert set(page.evaluate(states)) == {"paused"}
    page.emulate_media(reduced_motion="reduce")
    page.goto(reports["strip"])
    assert set(page.evaluate(states)) == {"paused"}


def test_zooming_keeps_its_place_and_dragging_pans(page, reports):
    page.goto(reports["image"])
    x, y = middle(page)
    choose(page, "4\N{MULTIPLICATION SIGN}")
    assert share_at(page, x, y) == pytest.approx((0.5, 0.5), abs=0.01)
    held = share_at(page, x, y)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 90, y - 60)
    page.mouse.up()
    assert share_at(page, x + 90, y - 60) == pytest.approx(held, abs=0.002)
    page.mouse.dblclick(x + 90, y - 60)
    expect(page.locator("[name=zoom]:checked")).to_have_attribute("value", "8")
    assert share_at(page, x + 90, y - 60) == pytest.approx(held, abs=0.002)


@pytest.mark.parametrize(("kind", "line"), [("image", 25), ("volume", 75)])
def test_the_swipes_line_follows_the_pointer(page, reports, kind, line):
    page.goto(reports[kind])
    choose(page, "Swipe")
    box = page.locator("#stage").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + 20)
    drawn = page.locator("#aligned").evaluate("layer => getComputedStyle(layer).maskImage")
    assert float(drawn.partition("%")[0].split()[-1]) == pytest.approx(line, abs=0.5)


def test_the_swipes_line_is_in_sight_after_back(page, reports):
    page.goto(reports["image"])
    choose(page, "Swipe")
    page.locator("[name=zoom][value='8']").check()
    page.goto(reports["volume"])
    page.go_back()
    expect(page.locator("[name=zoom]:checked")).to_have_attribute("value", "8")
    page.wait_for_function(
        """() => {
      const [frame, stage] = ["window", "stage"].map((id) => document.getElementById(id));
      const x = (parseFloat(getComputedStyle(stage).getPropertyValue("--swipe")) / 100) * stage.clientWidth;
      return Math.abs(x - frame.scrollLeft - frame.clientWidth / 2) < 2;
    }""",
        timeout=5000,
    )


def test_an_image_with_more_pixels_than_its_picture_has_close_ups(any_page, reports):
    any_page.goto(reports["strip"])
    choose(any_page, "Edges")
    any_page.check("#close-ups")
    box = any_page.locator("#stage img:visible").bounding_box()
    assert box["width"] == pytest.approx(box["height"], abs=1)
    assert box["width"] > 350
