"""The errors that regkit raises on purpose. A pair that cannot be aligned is a result, not one of these."""

from collections.abc import Iterable
from difflib import get_close_matches


class RegkitError(Exception):
    """The base of every error that regkit raises on purpose. Its message is one line."""


class InputError(RegkitError, ValueError):
    """An image, mask, file or argument cannot be used."""


class SpecError(RegkitError, ValueError):
    """A pipeline is described wrongly, in a spec file or in code."""


class PluginError(RegkitError):
    """A plugin failed to load, raised, or broke its contract."""


class BudgetError(RegkitError):
    """A search would take too long, and was not started."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Word a wrong name: the nearest valid one if any is near, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}; " + (f"choose from {', '.join(names)}" if names else "there are none")
