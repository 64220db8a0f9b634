"""The docs site, built and served, in a browser."""

import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
TOO_WIDE = """[...document.querySelectorAll("article table")].filter((table) => {
  const [own, room] = [table, table.closest("article")].map((part) => part.getBoundingClientRect().right);
  return own > room + 1 || table.scrollWidth > table.clientWidth + 1;
}).map((table) => table.rows[0].innerText)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q", "-d", folder], cwd=ROOT, check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_search_is_in_sight_and_finds_short_words_and_flags(page, site):
    page.goto(site)
    box = page.get_by_role("textbox", name="Search")
    expect(box).to_be_in_viewport()
    for query, name in [("ok", "verdict"), ("timelapse", "stacks"), ("--report", "inspecting")]:
        box.fill("")
        box.press_sequentially(query)
        best = page.locator(".md-search-result__link").first
        expect(best).to_have_attribute("href", re.compile(f"/{name}/"), timeout=30_000)


def test_no_table_is_cut_and_nothing_is_fetched_from_elsewhere(page, site):
    fetched, cut = [], []
    page.on("request", lambda request: fetched.append(request.url))
    for path in sorted(ROOT.glob("docs/*.md")):
        assert page.goto(site + f"{path.stem}/".removeprefix("index/")).ok
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.evaluate("new Promise(requestAnimationFrame)")
            cut += [(path.stem, width, header) for header in page.evaluate(TOO_WIDE)]
    assert cut == []
    assert [url for url in fetched if not url.startswith((site, "data:"))] == []


def test_on_a_phone_without_scripts_a_wide_table_scrolls_and_the_page_does_not(browser, site):
    with browser.new_context(viewport={"width": 390, "height": 800}, java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(site + "papers/")  # It has a long title, and the widest table.
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        tables = page.locator("article table")
        assert any(tables.evaluate_all("all => all.map(table => (table.scrollLeft = 50, table.scrollLeft))"))
