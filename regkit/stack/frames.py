"""What of a stack's frames the fit uses."""

from typing import Any

import numpy as np

from regkit.base.errors import InputError
from regkit.files.stacks import Stack
from regkit.images.image import Image


def fitted(stack: Stack, index: int, channel: int | None) -> Image:
    """One channel or all, and the mean of the frame's pages."""
    pages = [page if channel is None else page.channel(channel) for page in stack.read(index)]
    if len(pages) == 1:
        return pages[0]
    mean = Mean()
    for page in pages:
        mean.add(page)
    return mean.image()


class Mean:
    """The mean grey value of images on one grid, over those that are valid at each pixel."""

    def __init__(self) -> None:
        self._first: Image | None = None
        self._sum: Any = np.float64(0)
        self._count: Any = np.int32(0)

    def add(self, image: Image) -> None:
        self._first = self._first or image
        self._sum += np.where(image.mask, image.grey(), 0)
        self._count += image.mask

    def image(self) -> Image:
        if self._first is None:
            raise InputError("there are no images to average")
        return Image(self._sum / np.maximum(self._count, 1), self._count > 0, self._first.frame)
