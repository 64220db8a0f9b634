from playwright.sync_api import expect

NAME = "<img src=x onerror=alert(1)>{{ 7 * 7 }}.png"


def test_the_page_works_alone_and_names_stay_text(page, result, tmp_path):
    result.report(tmp_path / "r.html", names=(NAME, "caf\udce9.png"))
    faults, fetched = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("body").split()[:5] == ["Ambiguous", "Two", "answers", "fit", "<equally>."]
    assert page.locator(".name").all_inner_texts() == [NAME, "caf?.png"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for part, text in [("#agreement", "1 of 2"), ("#rivals", "93% as strong"), ("#spec", 'measure = "ncc"')]:
        assert text in page.text_content(part)

    page.click("#flip")
    shown = page.is_visible("#aligned")
    page.click("#flip")
    assert page.is_visible("#aligned") != shown
    page.get_by_text("Swipe", exact=True).click()
    page.fill("#swipe", "25")
    expect(page.locator("#aligned")).to_have_css("clip-path", "inset(0px 0px 0px 25%)")
    page.get_by_text("Checkerboard", exact=True).click()
    assert (page.is_visible("#checkerboard"), page.is_visible("#aligned")) == (True, False)
    assert (faults, [url for url in fetched[1:] if not url.startswith("data:")]) == ([], [])


def test_a_curved_transform_shows_its_grid_and_no_matrix(page, curved, tmp_path):
    curved.report(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert (page.is_visible("#grid path"), page.is_visible("#matrix")) == (True, False)
    assert "bent by" in page.inner_text("#transform")
