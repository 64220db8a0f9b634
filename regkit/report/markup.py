"""regkit's sentences on a web page."""

import re
from html import escape

_FLAG = re.compile(r"(?<!\S)--[a-z][a-z-]{0,30}")


def as_html(sentence: str) -> str:
    """The sentence as text, with no flag broken at its hyphens."""
    return _FLAG.sub(r'<span style="white-space: nowrap">\g<0></span>', escape(sentence))
