import attrs
import pytest

from regkit.verdict.verdict import Rival

NAME = "<img src=x onerror=alert(1)>{{ 7 * 7 }}.png"


def test_the_page_works_alone_and_names_stay_text(page, result, tmp_path):
    result.report(tmp_path / "r.html", names=(NAME, "caf\udce9.png"))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("body").split()[:5] == ["Ambiguous", "Two", "answers", "fit", "<equally>."]
    assert page.locator(".name").all_inner_texts() == [NAME, "caf?.png"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    for part, text in [("#agreement", "1 of 2"), ("#rivals", "93% as strong"), ("#spec", 'measure = "ncc"')]:
        assert text in page.text_content(part)
    assert [url for url in fetched[1:] if not url.startswith("data:")] == []


@pytest.mark.parametrize(
    ("status", "rival"), [("failed", "Other attempt 1"), ("ambiguous", "stronger than this answer")]
)
def test_nothing_suggests_success_unless_it_is_trusted(page, result, tmp_path, status, rival):
    def words(status):
        rivals = (Rival(result.rivals[0].transform, 10.0),)
        judged = attrs.evolve(
            result, verdict=attrs.evolve(result.verdict, status=status, error=0.3, rivals=rivals)
        )
        judged.report(tmp_path / "r.html", overwrite=True)
        page.goto((tmp_path / "r.html").as_uri())
        pictures = page.evaluate("[...document.images].map(image => image.alt)")
        titles = [axes.get_title() for axes in judged.figure("aligned").axes]
        return " ".join([page.text_content("header"), page.text_content("main"), *pictures, *titles]).lower()

    claims = ["aligned", "estimated error", "to lie on the reference", "how it was found"]
    trusted, doubted = words("aligned"), words(status)
    assert [claim for claim in claims if claim in trusted] == claims
    assert [claim for claim in [*claims, "1000%"] if claim in doubted] == []
    assert rival.lower() in doubted


def test_a_curved_transform_shows_its_grid_and_no_matrix(page, curved, tmp_path):
    curved.report(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert (page.is_visible("#grid path"), page.is_visible("#matrix")) == (True, False)
    assert "bent by" in page.inner_text("#transform")
