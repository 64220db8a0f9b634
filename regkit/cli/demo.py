"""`regkit demo`: a whole registration, with nothing to download."""

import time
from itertools import chain, count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from regkit.api import register
from regkit.arrays import Array
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED, in_words
from regkit.files.atomic import check_outputs
from regkit.files.write import write_image
from regkit.geometry.matrices import lattice
from regkit.geometry.transform import Planar
from regkit.synthetic import two_contrast_pair

SIZE = 320
SQUARE = 40  # The side of a checkerboard's squares.
MARGIN = 12
CAPTION = 28
COOL, WARM = (
    (0.72, 0.88, 1.0),
    (1.0, 0.82, 0.6),
)  # Tints that tell the images apart, to colour-blind eyes too.


def demo() -> int:
    """Make a pair of images with different contrasts, align it, and save a picture."""
    names = chain(["regkit-demo.png"], (f"regkit-demo-{number}.png" for number in count(2)))
    path = next(path for path in map(Path, names) if not path.exists())
    check_outputs([path])
    pair = two_contrast_pair(SIZE)
    start = time.perf_counter()
    result = register(pair.reference, pair.moving)
    seconds = time.perf_counter() - start

    points = lattice(pair.moving.shape, 9)
    error = np.linalg.norm(result.transform(points) - pair.truth(points), axis=1).mean()
    found = Planar(result.transform.matrix, reference=pair.truth.reference, moving=pair.truth.moving)
    print(f"{result.status}: {result.reason}")
    print(f"  true:  {in_words(pair.truth.parameters)}")
    print(f"  found: {in_words(found.parameters)}")
    print(f"  mean error {error:.3f} px, in {seconds:.2f} s, with no starting guess")

    reference, moving, aligned = (
        np.multiply.outer(pixels, tint).astype(np.uint8)
        for pixels, tint in [(pair.reference, COOL), (pair.moving, WARM), (result.warp(pair.moving), WARM)]
    )
    panels = {
        "reference": reference,
        "moving": moving,
        "before: a checkerboard of the two": _checkerboard(reference, moving),
        "after: edges run on across squares": _checkerboard(reference, aligned),
    }
    write_image(path, _sheet(panels))
    print(f"  wrote {path}")
    return ALIGNED if result.ok else NOT_TRUSTED


def _checkerboard(reference: Array, moving: Array) -> Array:
    """Where the moving image has no data, the reference shows."""
    odd = (np.indices((SIZE, SIZE)) // SQUARE).sum(axis=0) % 2 == 1
    return np.where((odd & moving.any(axis=2))[..., None], moving, reference)


def _sheet(panels: dict[str, Array]) -> Array:
    """The panels two by two, each under its caption."""
    width, height = SIZE + MARGIN, SIZE + CAPTION
    sheet = Image.new("RGB", (2 * width + MARGIN, 2 * height + MARGIN), "white")
    for index, (caption, pixels) in enumerate(panels.items()):
        left, top = MARGIN + index % 2 * width, CAPTION + index // 2 * height
        sheet.paste(Image.fromarray(pixels), (left, top))
        ImageDraw.Draw(sheet).text((left, top - 6), caption, "black", ImageFont.load_default(15), anchor="ls")
    return np.asarray(sheet)
