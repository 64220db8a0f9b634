"""Saying aloud what an output cannot carry, and what goes unused, without stopping the work.

In Python a notice is a `RegkitWarning`. A command prints it as one line, and a batch keeps it in its records.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class RegkitWarning(UserWarning):
    """The work was done, but something was left out or went unused. Its message is one line."""


def notice(message: str) -> None:
    """Tell the user, in one line. A writer names its file by `path.name`, as its path is a draft's."""
    collected = _collected.get()
    if collected is None:
        warnings.warn(message, RegkitWarning, stacklevel=_depth())
    elif message not in collected:
        collected.append(message)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Gather this block's notices, each once, in place of warning of them."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def _depth() -> int:
    """How far up the stack the user's own code is, so that a warning points at their line."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("regkit", "contextlib"):
        frame, depth = frame.f_back, depth + 1
    return depth
