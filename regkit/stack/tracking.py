"""Following the drift along a stack. Only trusted answers are built on, so a bad frame spoils no other."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import attrs

from regkit.base.errors import InputError
from regkit.base.threads import delegated, room_for
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.result import Result
from regkit.stack.aligner import Aligner, Recipe, is_empty, is_matched
from regkit.stack.planes import still

# Frames in hand at once. More keep more cores busy, but start from a less near neighbour. It is fixed, so
# that the answers do not depend on the number of threads.
AHEAD = 4
_HOPELESS = 16  # frames with detail, of which none matches another
_HEAVY = 400**2  # pixels; smaller frames are taken one by one, as threads would only wait on each other


def first_good(recipe: Recipe, count: int) -> int:
    """The first frame that another matches. One that is unreadable, blank or noise would spoil them all."""

    def matches(first: int, frame: Image | Volume) -> bool:
        aligner = Aligner(recipe, recipe.read(first))
        return is_matched(aligner.surely(frame, still(aligner.reference.frame)))

    readable: list[int] = []
    tried: list[int] = []
    for index in range(count):
        with suppress(InputError):
            frame = recipe.read(index)
            readable.append(index)
            if is_empty(frame):
                continue
            # The last two are tried, in case every other frame is bad.
            for near in dict.fromkeys(tried[:1] + tried[-2:]):
                if matches(near, frame):
                    return next(first for first in tried if first == near or matches(first, frame))
            tried.append(index)
            if len(tried) >= _HOPELESS:
                break
    return next(iter(tried or readable), 0)


def follow(
    aligner_for: Callable[[int], Aligner],
    indices: Iterable[int],
    recipe: Recipe,
    grid: Frame,
    known: Mapping[int, Result] | None = None,
) -> Iterator[Result]:
    """Align these frames to references on one grid, each from the last trusted answer before it.

    A trusted result that is `known` already is taken as it is.
    """
    last: Transform = still(grid)
    coming, held = iter(indices), deque[_Begun | Result | InputError]()
    ahead = AHEAD if math.prod(grid.shape) >= _HEAVY else 1
    with ThreadPoolExecutor(threads := min(room_for(), ahead)) as pool:
        while True:
            for index in islice(coming, ahead - len(held)):
                if known and known.get(index):
                    held.append(known[index])
                    continue
                try:
                    frame = recipe.read(index)
                except InputError as error:
                    held.append(error)
                else:
                    attempt = partial((aligner := aligner_for(index)).quickly, frame, last)
                    outcome = pool.submit(delegated(attempt)).result if threads > 1 else attempt
                    held.append(_Begun(aligner, frame, last, outcome))
            if not held:
                return
            recipe.budget.earn()
            if isinstance(begun := held.popleft(), InputError):
                yield recipe.unreadable(begun, last)
                continue
            if isinstance(begun, Result):
                result = begun
            elif not (result := begun.outcome()).ok:
                tried = result if begun.start is last else None
                result = _steadied(begun.aligner.surely(begun.frame, last, tried), last)
            last = result.transform if result.ok else last
            yield result


class _Begun(NamedTuple):
    aligner: Aligner
    frame: Image | Volume
    start: Transform
    outcome: Callable[[], Result]


def _steadied(result: Result, last: Transform) -> Result:
    """Where nothing matched, a neighbour's answer is a better guess than the best accident."""
    if is_matched(result):
        return result
    return attrs.evolve(
        result, transform=last.between(reference=last.reference, moving=result.transform.moving)
    )
