"""Naming files as the user did. Workers get absolute paths, and a batch's summary gets passed around."""

import os
import re
from collections.abc import Iterable
from pathlib import Path


def as_typed(text: str, paths: Iterable[Path]) -> str:
    """The text, with each of these paths and each file beside or below one named as that path was given."""
    if os.sep not in text:
        return text
    # Where one place was given in two ways, the shorter tells less.
    places = sorted({place for path in paths for place in (path, *path.parents)}, key=_length, reverse=True)
    forms = os.path.realpath, os.path.abspath, lambda place: str(place.absolute())
    return _renamed(text, {form(place): str(place) for form in forms for place in places})


def without_home(text: str) -> str:
    """The text with "~" for the user's own folder, as a table or a spec may have had it."""
    return _renamed(text, {os.path.expanduser("~"): "~"})  # noqa: PTH111 (Path.home raises if there is none.)


def _length(path: Path) -> tuple[int, str]:
    return len(str(path)), str(path)


def _renamed(text: str, names: dict[str, str]) -> str:
    """Whole paths and their leading folders are replaced, the longest first. A root tells nothing."""
    names = {known: name for known, name in names.items() if Path(known).name}
    names |= {repr(known)[1:-1]: name for known, name in names.items()}  # as Python's own errors quote them
    if not names:
        return text
    either, separator = "|".join(map(re.escape, sorted(names, key=len, reverse=True))), re.escape(os.sep)

    def rename(match: re.Match[str]) -> str:
        return "" if names[match[1]] == os.curdir and match[2] else names[match[1]] + (match[2] or "")

    return re.sub(rf"(?<![\w.~/\\-])({either})(?:({separator}+)|(?![\w-]|\.\w))", rename, text)
