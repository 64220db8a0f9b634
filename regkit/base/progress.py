"""How long searches say how far they are. The library is silent unless someone listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Called with a task's label, the steps done, and the steps in all."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of all searches in this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(label: str, items: Sequence[T]) -> Iterator[T]:
    """Iterate over `items`, reporting each as a step of the task `label`."""
    listener = _listener.get()
    for done, item in enumerate(items, 1):
        yield item
        if listener:
            listener(label, done, len(items))
