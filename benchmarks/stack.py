"""Measure `regkit stack` against pystackreg on a drifting stack, and its memory against the stack's length.

Run it on an idle machine. It needs pystackreg and scikit-image, and Linux or macOS for the memory figures.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import skimage.color
import skimage.data
import tifffile
from pystackreg import StackReg

import regkit
from regkit.geometry import terms
from regkit.geometry.matrices import centre_of, lattice, project, resizing, translation

FINER = 3  # Each pixel is the mean of this many samples a side, so that no frame is the sharp original.
WANDER = 0.03, 0.03, 1.5  # How far the drift may reach: two shifts as shares of the side, and degrees.


def drift(count: int, size: int) -> list[np.ndarray]:
    """Each frame's matrix to the first: a random walk on top of a steady creep, and jitter."""
    random = np.random.default_rng(0)
    walk = np.cumsum(random.normal(0.1, 1, (count, 3)), axis=0)
    path = walk / np.abs(walk).max(0) * np.multiply(WANDER, (size, size, 1))
    path += random.normal(0, (0.5, 0.5, 0.02), (count, 3))
    centre = translation(*centre_of((size, size)))
    poses = (terms.compose(shift_x=x, shift_y=y, angle=angle) for x, y, angle in path - path[0])
    return [centre @ pose @ np.linalg.inv(centre) for pose in poses]


def film(scene: str, truth: list[np.ndarray], size: int, noise: float) -> Iterator[np.ndarray]:
    """uint16 frames of the middle of one of scikit-image's pictures."""
    picture = skimage.img_as_float32(getattr(skimage.data, scene)())
    picture = skimage.color.rgb2gray(picture) if picture.ndim == 3 else picture
    side = round(1.15 * size) * FINER
    world = cv2.resize(picture, (side, side), interpolation=cv2.INTER_CUBIC)
    inset, random = translation(*[(side - size * FINER) / 2] * 2), np.random.default_rng(1)
    for matrix in truth:
        to_world = inset @ resizing(FINER) @ matrix @ resizing(1 / FINER)
        fine = cv2.warpAffine(
            world, to_world[:2], (size * FINER,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        frame = cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)
        yield np.clip(10_000 + 30_000 * random.normal(frame, noise), 0, 65_535).astype(np.uint16)


def with_regkit(frames: np.ndarray, reference: str) -> list[np.ndarray]:
    results = regkit.register_stack(frames, model="rigid", reference=reference)
    if results.flagged:
        print(f"regkit flagged {len(results.flagged)} frames")
    return [result.transform.matrix for result in results]


def with_pystackreg(frames: np.ndarray, reference: str) -> list[np.ndarray]:
    return list(np.linalg.inv(StackReg(StackReg.RIGID_BODY).register_stack(frames, reference=reference)))


def compare(count: int, size: int, scene: str, noise: float) -> None:
    truth, points = drift(count, size), lattice((size, size), 9)
    frames = np.array(list(film(scene, truth, size, noise)))
    methods = {
        "regkit": (with_regkit, ("auto", "first", "template", "previous")),
        "pystackreg": (with_pystackreg, ("first", "previous")),
    }
    print(f"{count} frames of {size} px, {scene}, noise {noise}; errors are mean distances in pixels")
    print(f"{'':22}{'frames/s':>9}{'error':>9}{'worst':>9}{'first 1/4':>11}{'last 1/4':>10}")
    rates = {}
    for name, (method, references) in methods.items():
        for reference in references:
            began = time.perf_counter()
            found = method(frames, reference)
            rates[name, reference] = rate = count / (time.perf_counter() - began)
            misses = [project(a, points) - project(b, points) for a, b in zip(found, truth, strict=True)]
            errors = np.linalg.norm(misses, axis=2).mean(1)[1:]
            first, *_, last = (part.mean() for part in np.array_split(errors, 4))
            label = f"{name}, {reference}"
            print(f"{label:22}{rate:9.1f}{errors.mean():9.4f}{errors.max():9.4f}{first:11.4f}{last:10.4f}")
    quickest = max(rates["pystackreg", reference] for reference in ("first", "previous"))
    print(f"regkit's default over pystackreg's quicker mode: {rates['regkit', 'auto'] / quickest:.2f}x")


def peak_memory(count: int, size: int, scene: str, noise: float) -> float:
    """The peak resident megabytes of `regkit stack`, from a TIFF to a TIFF."""
    with tempfile.TemporaryDirectory() as folder:
        frames = film(scene, drift(count, size), size, noise)
        options = {"shape": (count, size, size), "dtype": "uint16", "metadata": {"axes": "TYX"}}
        tifffile.imwrite(Path(folder, "in.tif"), frames, imagej=True, **options)
        # A child's peak starts at its parent's, so a small process stands between the two.
        command = [sys.executable, "-c", GO_BETWEEN, "-m", "regkit", "stack", "in.tif", "-o", "out.tif"]
        said = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    tally, *_, peak = said.splitlines()
    megabytes = int(peak) / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"peak memory {megabytes:.0f} MB for {tally}")
    return megabytes


GO_BETWEEN = """
import resource, subprocess, sys
status = subprocess.call([sys.executable, *sys.argv[1:]])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status > 1)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument(
        "--frames", type=int, default=200, help="memory is also measured on ten times as many"
    )
    parser.add_argument("--size", type=int, default=512, help="each frame's side, in pixels")
    parser.add_argument("--scene", default="camera", help="a picture in skimage.data")
    parser.add_argument("--noise", type=float, default=0.03, help="as a share of the picture's range")
    options = parser.parse_args()
    scene = options.size, options.scene, options.noise
    if options.measure == "speed":
        compare(options.frames, *scene)
    else:
        short, long = (peak_memory(count, *scene) for count in (options.frames, 10 * options.frames))
        print(f"ten times the frames take {long / short:.2f}x the memory")


if __name__ == "__main__":
    main()
