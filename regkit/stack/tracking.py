"""Following the drift along a stack. Only trusted answers are built on, so a bad frame spoils no other."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import attrs

from regkit.base.errors import InputError
from regkit.base.threads import delegated, room_for
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import Image
from regkit.result import Result
from regkit.stack.aligner import Aligner, Recipe, is_matched
from regkit.verdict.verdict import Rival

# Frames in hand at once. More keep more cores busy, but start from a less near neighbour. It is fixed, so
# that the answers do not depend on the number of threads.
AHEAD = 4


def first_good(recipe: Recipe, count: int) -> int:
    """The first frame that another matches. One that is unreadable, blank or noise would spoil them all."""

    def matches(first: int, frame: Image) -> bool:
        return is_matched(Aligner(recipe, recipe.read(first)).surely(frame, Planar()))

    readable: list[int] = []
    for index in range(count):
        with suppress(InputError):
            frame = recipe.read(index)
            # The last two are tried, in case every other frame is bad.
            for near in dict.fromkeys(readable[:1] + readable[-2:]):
                if matches(near, frame):
                    return next(first for first in readable if first == near or matches(first, frame))
            readable.append(index)
    return readable[0] if readable else 0


def follow(aligner: Aligner, indices: Iterable[int]) -> Iterator[Result]:
    """Align these frames to one image, each from the last trusted answer before it."""
    last: Transform = Planar(reference=aligner.reference.frame, moving=aligner.reference.frame)
    coming, held = iter(indices), deque[tuple[Image, Transform, Future[Result]] | InputError]()
    with ThreadPoolExecutor(min(room_for(), AHEAD)) as pool:
        while True:
            for index in islice(coming, AHEAD - len(held)):
                try:
                    frame = aligner.recipe.read(index)
                except InputError as error:
                    held.append(error)
                else:
                    held.append((frame, last, pool.submit(delegated(aligner.quickly), frame, last)))
            if not held:
                return
            if isinstance(next_up := held.popleft(), InputError):
                yield aligner.recipe.unreadable(next_up, last)
                continue
            frame, start, attempt = next_up
            if not (result := attempt.result()).ok:
                result = _steadied(aligner.surely(frame, last, result if start is last else None), last)
            last = result.transform if result.ok else last
            yield result


def chain(aligner: Aligner, indices: Iterable[int]) -> Iterator[Result]:
    """Align each frame to the last trusted one, and add up the steps back to the aligner's image."""
    recipe, grid, error = aligner.recipe, aligner.reference.frame, 0.0
    last: Transform = Planar(reference=grid, moving=grid)
    for index in indices:
        try:
            frame = recipe.read(index)
        except InputError as fault:
            yield recipe.unreadable(fault, last)
            continue
        step = aligner.surely(frame, Planar())
        if not isinstance(step.transform, Planar):
            raise InputError('curved steps cannot be added up; choose another reference than "previous"')
        result = _steadied(rebased(step, last, error), last)
        if result.ok:
            aligner, last, error = Aligner(recipe, frame), result.transform, result.error
        yield result


def rebased(result: Result, onward: Transform, error: float) -> Result:
    """The result, carried on from its reference by `onward`, whose own error this is."""
    verdict = attrs.evolve(
        result.verdict,
        error=math.hypot(result.error, error),
        rivals=tuple(Rival(onward @ rival.transform, rival.strength) for rival in result.rivals),
        tiles=attrs.evolve(result.tiles, centres=onward(result.tiles.centres)),
    )
    return attrs.evolve(result, transform=onward @ result.transform, verdict=verdict)


def _steadied(result: Result, last: Transform) -> Result:
    """Where nothing matched, a neighbour's answer is a better guess than the best accident."""
    if is_matched(result):
        return result
    return attrs.evolve(
        result, transform=last.between(reference=last.reference, moving=result.transform.moving)
    )
