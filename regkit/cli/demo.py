"""`regkit demo`: a whole registration, with nothing to download."""

import time
from itertools import chain, count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from regkit.api import register
from regkit.base.arrays import Array
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED, in_words
from regkit.files.atomic import check_outputs
from regkit.files.write import write_image
from regkit.geometry.transform import Planar
from regkit.metrics import inaccuracy
from regkit.report.blends import edges
from regkit.synthetic import two_contrast_pair

SIZE = 320
MARGIN = 12
CAPTION = 28


def demo() -> int:
    """Make a pair of images with different contrasts, align it, and save a picture."""
    names = chain(["regkit-demo.png"], (f"regkit-demo-{number}.png" for number in count(2)))
    path = next(path for path in map(Path, names) if not path.exists())
    check_outputs([path])
    pair = two_contrast_pair(SIZE)
    start = time.perf_counter()
    result = register(pair.reference, pair.moving)
    seconds = time.perf_counter() - start

    error = inaccuracy(result.transform, pair.truth)
    found = Planar(result.transform.matrix, reference=pair.truth.reference, moving=pair.truth.moving)
    print(f"{result.status}: {result.reason}")
    print(f"  true:  {in_words(pair.truth.parameters)}")
    print(f"  found: {in_words(found.parameters)}")
    print(f"  mean error {error:.3f} px, in {seconds:.2f} s, with no starting guess")

    reference, moving = (pixels / np.float32(255) for pixels in (pair.reference, pair.moving))
    panels = {
        "reference": pair.reference,
        "moving": pair.moving,
        "before: edges, in magenta and green": edges(reference, moving),
        "after: white where they coincide": edges(reference, result.warp(moving, fill=np.nan)),
    }
    write_image(path, _sheet(panels))
    print(f"  wrote {path}")
    return ALIGNED if result.ok else NOT_TRUSTED


def _sheet(panels: dict[str, Array]) -> Array:
    """The panels two by two, each under its caption."""
    width, height = SIZE + MARGIN, SIZE + CAPTION
    sheet = Image.new("RGB", (2 * width + MARGIN, 2 * height + MARGIN), "white")
    for index, (caption, pixels) in enumerate(panels.items()):
        left, top = MARGIN + index % 2 * width, CAPTION + index // 2 * height
        sheet.paste(Image.fromarray(pixels), (left, top))
        ImageDraw.Draw(sheet).text((left, top - 6), caption, "black", ImageFont.load_default(15), anchor="ls")
    return np.asarray(sheet)
