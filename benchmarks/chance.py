"""Measure what unrelated images score, which sets the verdict's bar: python -m benchmarks.chance [FOLDER]

Each pair is registered by the default pipeline, and each kind of evidence is then asked about the answer.
FOLDER adds real pairs to the generated ones. The exit status is 1 if any pair is trusted.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

import regkit
from benchmarks.yardstick.cases import cases
from regkit.base.arrays import Array
from regkit.plugin import Picture, Planar
from regkit.spec.stages import evidence_of
from regkit.verdict.facts import THRESHOLDS

SHAPE = 256, 256
NEAR = 6  # pixels that a start may be off by

# The options of each search, and about the fewest poses that its answers are held to have been chosen from.
SEARCHES: dict[str, tuple[dict[str, Any], float]] = {
    "near a start": ({"model": "translation", "limits": {"shift": NEAR}}, 1),
    "any shift": ({"model": "translation"}, 64**2),
    "blind": ({}, math.inf),
}


def texture(random: Generator) -> Array:
    return sum(s * ndimage.gaussian_filter(random.normal(size=SHAPE), s) for s in random.uniform(1, 12, 3))


def photons(random: Generator) -> Array:
    light = np.exp(4 * texture(random))
    return random.poisson(light / light.mean() * 10 ** random.uniform(-1, 0.5))


def beads(random: Generator) -> Array:
    """From 4 to 60 of them, in noise."""
    field, count = np.zeros(SHAPE), round(4 * 15 ** random.random())
    field[tuple(random.integers(10, SHAPE[0] - 10, (2, count)))] = random.uniform(0.5, 1, count)
    field = ndimage.gaussian_filter(field, random.uniform(1.3, 3.5))
    return random.normal(field / field.max(), random.uniform(0.02, 0.1))


def masks(random: Generator) -> Array:
    smooth = ndimage.gaussian_filter(random.normal(size=SHAPE), random.uniform(4, 10))
    return smooth > random.uniform(1, 2) * smooth.std()


SCENES: tuple[Callable[[Generator], Array], ...] = texture, photons, beads, masks


def pairs(folder: Path | None, count: int, seed: int) -> Iterator[tuple[str, Array, Array]]:
    random = np.random.default_rng(seed)
    real = cases("unrelated", folder, seed) if folder else iter(())
    for _ in range(count):
        yield from ((scene.__name__, scene(random), scene(random)) for scene in SCENES)
        yield from (("real", case.reference, case.moving) for case in islice(real, 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--count", type=int, default=20, help="pairs of each kind")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    evidence = evidence_of(None)
    scores: dict[str, list[list[float]]] = defaultdict(list)
    trusted: dict[str, list[str]] = defaultdict(list)
    for kind, reference, moving in pairs(arguments.folder, arguments.count, arguments.seed):
        answers = {"none": Planar()}
        for search, (options, _) in SEARCHES.items():
            result = regkit.register(reference, moving, **options)
            answers[search] = result.transform
            trusted[search] += [kind] * result.ok
        pictures = Picture(result.reference), Picture(result.moving)
        for search, transform in answers.items():
            found = (each.gather(*pictures, transform) for each in evidence)
            scores[search].append([findings.significance if findings else 0 for findings in found])
    # Evidence that only objects has no significance.
    (weighed,) = np.nonzero(np.concatenate(list(scores.values())).any(0))
    names = (f"{type(evidence[at]).__name__}: median, 95%, most" for at in weighed)
    print("| search | pairs |", " | ".join(names), "| bar | `ok` |\n" + "|---" * (len(weighed) + 4) + "|")
    for search, rows in scores.items():
        columns = np.percentile(np.array(rows)[:, weighed], (50, 95, 100), axis=0).T
        cells = [", ".join(f"{value:.1f}" for value in column) for column in columns]
        cells.append(f"{THRESHOLDS.bar(SEARCHES[search][1], 4):.1f}" if search in SEARCHES else "")
        cells.append(" ".join([str(len(trusted[search])), *trusted[search]]) if search in SEARCHES else "")
        print(f"| {search} | {len(rows)} |", " | ".join(cells), "|")
    return any(trusted.values())


if __name__ == "__main__":
    sys.exit(main())
