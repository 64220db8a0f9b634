from regkit.report.markup import as_html


def test_a_sentence_stays_text_and_its_flags_stay_whole(page):
    sentence = "<b>a & b.png: give --moving-mask, or --mirror<i>"
    page.set_content(f"<p style='width: 1px'>{as_html(sentence)}</p>")
    assert page.inner_text("p") == sentence
    assert page.locator("span").all_inner_texts() == ["--moving-mask", "--mirror"]
    assert page.locator("span").first.evaluate("flag => flag.getClientRects().length") == 1
