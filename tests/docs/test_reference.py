import re
from pathlib import Path

import regkit


def test_the_api_page_lists_every_public_name():
    page = (Path(__file__).parents[2] / "docs/api/regkit.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^ +- (\w+)$", page, re.MULTILINE)) == set(regkit.__all__)
