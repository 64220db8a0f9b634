"""Race regkit against each other tool on that tool's own ground, and print a table.

python -m benchmarks.races FOLDER
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import regkit
from benchmarks.timing import python, race
from benchmarks.yardstick import run as yardstick
from benchmarks.yardstick.cases import cases
from regkit.geometry.frame import Frame
from regkit.plugins.decompositions.dual_tree import coefficients

SUITES = {
    "paper-similarity": ["sift_ecc"],
    "near": ["simpleitk", "elastix"],
    "real": ["sift"],
    "wide": ["simpleitk_multistart"],
    "paper-brain": ["regkit:calnegru"],
}
SIMPLEITK = """
import sys
import SimpleITK as sitk
from benchmarks.yardstick.peers import simpleitk
import cv2
print(simpleitk(*(cv2.imread(path, 0).astype("float32") for path in sys.argv[1:]), "similarity"))
"""


def row(work: str, other: str, ours: float, theirs: float) -> None:
    print(f"| {work} | {other} | {1e3 * ours:,.1f} | {1e3 * theirs:,.1f} | {theirs / ours:.2f} |", flush=True)


def race_suites(folder: str, every: int) -> None:
    for suite, others in SUITES.items():
        rows = yardstick.measure(["regkit", *others], suite, folder, every=every)
        ours = yardstick.summary(rows["regkit"])
        for other in others:
            theirs = yardstick.summary(rows[other])
            solved = f"{theirs['solved']} of {theirs['cases']} solved, to regkit's {ours['solved']}"
            row(f"`{suite}`, median", f"`{other}` ({solved})", ours["ms"] / 1e3, theirs["ms"] / 1e3)
            row(f"`{suite}`, mean", f"`{other}`", ours["mean ms"] / 1e3, theirs["mean ms"] / 1e3)


def race_kernels() -> None:
    # The package calls two functions that numpy 2 dropped.
    np.asfarray, np.issubsctype = lambda x, dtype=float: np.asarray(x, dtype), np.issubdtype  # noqa: NPY201
    import dtcwt

    image, package = np.random.default_rng(0).random((2048, 2048), np.float32), dtcwt.Transform2d()
    small = image[:512, :512].copy()
    times = race(lambda: coefficients(small, [1, 2, 3, 4]), lambda: package.forward(small, nlevels=4))
    row("DT-CWT, 512 px, 4 levels", "the `dtcwt` package", *times)
    matrix = cv2.getRotationMatrix2D((1000, 1000), 20, 1.05)
    frame = Frame(image.shape)
    transform = regkit.Planar(matrix, reference=frame, moving=frame)
    kinds = {
        "float32": image,
        "uint16": np.uint16(65535 * image),
        "8-bit RGB": np.uint8(255 * np.dstack([image] * 3)),
    }
    for kind, pixels in kinds.items():
        times = race(
            partial(regkit.warp, pixels, transform), partial(cv2.warpAffine, pixels, matrix, image.shape)
        )
        row(f"`warp`, linear, {kind}, 2,048 px", "`cv2.warpAffine`", *times)


def race_processes(folder: str) -> None:
    case = next(case for case in cases("paper-similarity", folder) if case.moving.shape == (512, 512))
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("reference.png", "moving.png")]
        for path, image in zip(paths, (case.reference, case.moving), strict=True):
            cv2.imwrite(str(path), image.astype(np.uint8))
        times = race(python("-m", "regkit", "register", *paths), python("-c", SIMPLEITK, *paths), seconds=10)
    row("`regkit register` on two PNGs, whole process", "a SimpleITK script", *times)


def time_no_answer(folder: str) -> None:
    """The slowest path: every stage runs, with every model, and none finds anything."""
    large = [
        case for case in cases("unrelated", folder) if min(*case.reference.shape, *case.moving.shape) >= 500
    ]
    pairs = [[cv2.resize(image, (512, 512)) for image in (case.reference, case.moving)] for case in large[:6]]
    times = [race(partial(regkit.register, *pair))[0] for pair in pairs]
    print(f"\n{len(times)} unrelated pairs of 512 px took {min(times):.1f} to {max(times):.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", help="a folder with a pairs.json")
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    arguments = parser.parse_args()
    print("| work | against | regkit, ms | the other, ms | times as fast |\n|---|---|--:|--:|--:|")
    race_suites(arguments.pairs, arguments.every)
    race_kernels()
    race_processes(arguments.pairs)
    time_no_answer(arguments.pairs)


if __name__ == "__main__":
    main()
