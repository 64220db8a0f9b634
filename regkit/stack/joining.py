"""A recording that was split across several files, as one stack."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.files.atomic import identity
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.images.image import Image

Opener = Callable[[Path], AbstractContextManager[Stack]]


@contextmanager
def joined(paths: Sequence[Path], open_part: Opener) -> Iterator[Stack]:
    """The frames of these files, one after another. Only one is open at a time."""
    parts: dict[Path, Stack] = {}
    taken: set[object] = set()
    for path in paths:
        if path in parts or identity(path) not in taken:  # Any file of an OME-TIFF set stands for all of it.
            with open_part(path) as part:
                taken.update(map(identity, part.files))
                _check_alike(path, part, next(iter(parts.values()), part))
                # Only the first one's sample is needed, and there may be thousands.
                parts[path] = attrs.evolve(part, sample=next(iter(parts.values()), part).sample)
    order = [path for path in paths if path in parts]
    starts, first = [0, *accumulate(len(parts[path]) for path in order)], parts[order[0]]
    with ExitStack() as closing:
        held: dict[Path, Stack] = {}

        def read(index: int) -> Iterable[Image]:
            number = bisect_right(starts, index) - 1
            if (path := order[number]) not in held:
                held.clear()
                closing.close()
                held[path] = closing.enter_context(open_part(path))
            return held[path].read(index - starts[number])

        metadata = first.metadata.followed_by([parts[path].metadata for path in order[1:]], _in_order(first))
        files = [file for part in parts.values() for file in part.files]
        yield Stack(read, first.layout.with_length("T", starts[-1]), first.sample, metadata, files)


def as_one_frame(stack: Stack) -> Stack:
    """A file's pages as the planes of one frame, as where each time point's z-stack is a file."""
    if len(stack.layout.pages(0)) > 1:
        raise InputError(f"{stack.files[0]}: it has two axes of pages, so it cannot be one frame")
    layout = Layout("T" + stack.layout.axes.replace("T", "Z"), (1, *stack.layout.shape))
    header = {key: value for key, value in stack.metadata.header.items() if key != "layout"}
    return attrs.evolve(
        stack,
        read=lambda _: [page for index in range(len(stack)) for page in stack.read(index)],
        layout=layout,
        metadata=attrs.evolve(stack.metadata, header=header),
    )


def _in_order(stack: Stack) -> bool:
    """Whether one file's pages all come before the next one's."""
    return stack.layout.axes.replace("C", "").startswith("T")


def _check_alike(path: Path, part: Stack, first: Stack) -> None:
    def frame_of(stack: Stack) -> tuple[int, ...]:
        return len(stack.layout.pages(0)), stack.sample.channels, *stack.sample.frame.shape

    if frame_of(part) != frame_of(first):
        raise InputError(
            f"{path}: its frames have another size, or other planes or channels, than those before"
        )
