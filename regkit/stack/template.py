"""A reference with less noise than any one frame: the mean of many, aligned."""

from collections.abc import Sequence

import numpy as np

from regkit.base.progress import track
from regkit.stack.aligner import Aligner
from regkit.stack.frames import Mean
from regkit.stack.tracking import follow
from regkit.warping import warp

SAMPLED = 48  # Frames in the mean. More lower its noise further, which by now is well under a frame's own.
ROUNDS = 2  # The second round sharpens it, and takes in frames too noisy to match a single one.


def refined(aligner: Aligner, indices: Sequence[int]) -> Aligner:
    """An aligner to the mean of an even sample of these frames, on the grid of `aligner`'s image."""
    recipe, first = aligner.recipe, aligner.reference
    sample = [indices[n] for n in np.linspace(0, len(indices) - 1, min(SAMPLED, len(indices)), dtype=int)]
    for _ in range(ROUNDS):
        mean = Mean()
        mean.add(first)
        for result, index in zip(follow(aligner, sample), track("template", sample), strict=True):
            if result.ok:
                mean.add(warp(recipe.read(index), result.transform, interpolation="linear"))
        aligner = Aligner(recipe, mean.image())
    return aligner
