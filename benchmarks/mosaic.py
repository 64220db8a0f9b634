"""Measure `regkit mosaic` on generated slides of several sizes: its time, its peak memory and its error.

The command runs as one process on one thread, and its time is that process's. It needs Linux, and for 2,000
tiles about 11 GB in the temporary folder.
"""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile

from regkit import TileGrid

OVERLAP, JITTER, NOISE = 0.1, 6, 0.3  # a share of a tile, pixels, and a share of the scene's contrast
EMPTY = 0.03  # share of the tiles
PERIODS = 1531, 2053  # pixels, of the scene's two layers: together they never repeat
ONE_THREAD = dict.fromkeys(("OPENCV_FOR_THREADS_NUM", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def layer(period: int, random: np.random.Generator) -> np.ndarray:
    """A texture of unit contrast that wraps around."""
    frequency = np.hypot(np.fft.fftfreq(period)[:, None], np.fft.rfftfreq(period))
    spectrum = np.fft.rfft2(random.normal(size=(period, period)))
    texture = np.fft.irfft2(spectrum * np.exp(-((6 * frequency) ** 2)) / (frequency + 0.01), (period, period))
    return np.float32(texture / texture.std())


def scan(
    folder: Path, grid: TileGrid, side: int, empty_share: float = EMPTY
) -> tuple[np.ndarray, np.ndarray]:
    """Write shaded, noisy tiles. Returns where each really is, and which are empty."""
    random = np.random.default_rng(0)
    layers, noise = (
        [layer(period, random) for period in PERIODS],
        random.standard_normal((2 * side,) * 2, "f"),
    )
    truth = grid.positions((side, side))
    truth += random.uniform(-JITTER, JITTER, truth.shape)
    empty, across = random.random(len(truth)) < empty_share, np.linspace(-0.5, 0.5, side, dtype="f") ** 2
    shading, flags = np.exp(-across[:, None] - across), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for number, place in enumerate(truth):
        top, left = random.integers(side, size=2)
        light = 8 + NOISE * noise[top : top + side, left : left + side]
        for each in () if empty[number] else layers:
            shift = np.column_stack([np.eye(2), place % len(each)])
            light += (
                cv2.warpAffine(each, shift, (side, side), flags=flags, borderMode=cv2.BORDER_WRAP) / 2**0.5
            )
        tifffile.imwrite(folder / f"{number}.tif", (1000 * light * shading).astype(np.uint16))
    return truth, empty


def run(folder: str, *arguments: str) -> tuple[float, float]:
    """The command's CPU seconds, and its peak in MB. A small process starts it, as a peak is inherited."""
    probe = (
        "import os, sys; _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)\n"
    )
    probe += "print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    command = [sys.executable, "-c", probe, sys.executable, "-m", "regkit", "mosaic", *arguments]
    said = subprocess.run(
        command, cwd=folder, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True
    )
    status, seconds, peak = map(float, said.stdout.splitlines()[-1].split())
    if status > 1:
        raise SystemExit("the command failed")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, nargs="+", default=[20, 80, 320, 2000], help="about how many")
    parser.add_argument("--side", type=int, default=1024, help="pixels along a tile's side")
    parser.add_argument("--output", default="slide.ome.tif", help="the mosaic's name, for its format")
    parser.add_argument("--unplaced", action="store_true", help="give no positions")
    args = parser.parse_args()
    print(
        "tiles | CPU s | ms a tile | peak MB | trusted, of those with detail | empty and trusted | worst px"
    )
    for count in args.tiles:
        rows = round(math.sqrt(0.8 * count))
        grid = TileGrid(rows, round(count / rows), 2.5 * OVERLAP if args.unplaced else OVERLAP)
        with tempfile.TemporaryDirectory() as folder:
            (tiles := Path(folder, "tiles")).mkdir()
            truth, empty = scan(tiles, grid, args.side)
            placing = [] if args.unplaced else ["--grid", f"{grid.rows}x{grid.columns}"]
            seconds, peak = run(folder, "tiles", *placing, "-o", args.output, "--table", "tiles.csv")
            with Path(folder, "tiles.csv").open(encoding="utf-8") as file:
                table = list(csv.DictReader(file))
        trusted = np.array([row["ok"] == "True" for row in table])
        gaps = (np.array([(row["x"], row["y"]) for row in table], float) - truth)[trusted]
        worst = np.linalg.norm(gaps - gaps.mean(0), axis=1).max()
        print(
            f"{len(truth)} | {seconds:.1f} | {1000 * seconds / len(truth):.0f} | {peak:.0f} | "
            f"{np.sum(trusted & ~empty)} of {np.sum(~empty)} | {np.sum(trusted & empty)} | {worst:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
