"""A real browser, for the report, a batch's index and the docs site."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

SCREENS = {"phone": {"width": 390, "height": 844}, "desktop": {"width": 1280, "height": 800}}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


def _opened(browser, **options):
    """A tab, in which no script may fail."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert faults == []


@pytest.fixture
def page(browser):
    yield from _opened(browser, viewport=SCREENS["desktop"])


@pytest.fixture(params=[True, False], ids=["scripts", "no-scripts"])
def scripts(request):
    return request.param


@pytest.fixture(params=SCREENS)
def any_page(browser, scripts, request):
    """A tab at each width, with scripts on and off."""
    yield from _opened(browser, viewport=SCREENS[request.param], java_script_enabled=scripts)
