"""Measure accuracy, time and peak memory on huge images, and how they grow with the number of pixels.

Each measurement is a process of its own, and memory is that whole process's resident peak (Linux or macOS).
The images are drawn from a formula, so the truth is exact. Run it on an idle machine.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

import regkit
from regkit.base.arrays import Array, Matrix, Shape
from regkit.files.atomic import remove
from regkit.geometry.matrices import centre_of, lattice, project, rotation, scaling, translation

TILE = 512
WAVES = 240
NOISE = 300  # of the sensor, where the scene's spread is 5,000
REPEATS = 5
LIBRARY = """
import regkit
result = regkit.register("reference.tif", "moving.tif")
result.save("library.json", overwrite=True)
regkit.write_image("aligned.tif", result.warp({}))
"""


def truth_for(shape: Shape) -> Matrix:
    """From the moving image to the reference. A long strip is turned less, so that the two still overlap."""
    centre, turn = centre_of(shape), rotation(math.radians(7) * min(shape) / max(shape))
    return (
        translation(*centre + min(shape) * np.array([0.031, -0.017]))
        @ turn
        @ scaling(1.02)
        @ translation(*-centre)
    )


def tiles_of(shape: Shape, to_scene: Matrix, seed: int) -> Iterator[Array]:
    """A sum of plane waves, from 6 px long to a third of the image, seen through an affine map."""
    scene, sensor = np.random.default_rng(0), np.random.default_rng(seed)
    lengths = np.geomspace(6, min(shape) / 3, WAVES)
    angles, phases = scene.uniform(0, 2 * np.pi, (2, WAVES))
    along_x, along_y, offsets = to_scene[:2].T @ (2 * np.pi / lengths * [np.cos(angles), np.sin(angles)])
    heights = lengths**0.3 * 5000 * math.sqrt(2 / (lengths**0.6).sum())
    # sin(a + b) splits into a row's part and a column's, so a tile is one matrix product.
    x, y = np.outer(np.arange(shape[1]), along_x), np.outer(np.arange(shape[0]), along_y) + offsets + phases
    columns = np.hstack([np.cos(x), np.sin(x)]).astype(np.float32)
    rows = np.hstack([np.sin(y) * heights, np.cos(y) * heights]).astype(np.float32)
    for top in range(0, shape[0], TILE):
        for left in range(0, shape[1], TILE):
            tile = rows[top : top + TILE] @ columns[left : left + TILE].T
            tile += 30000 + NOISE * sensor.standard_normal(tile.shape, np.float32)
            yield np.rint(tile).clip(0, 65535).astype(np.uint16)


def make_pair(folder: Path, shape: Shape) -> None:
    for seed, (name, to_scene) in enumerate({"reference": np.eye(3), "moving": truth_for(shape)}.items(), 1):
        tiles = tiles_of(shape, to_scene, seed)
        tifffile.imwrite(folder / f"{name}.tif", tiles, shape=shape, dtype=np.uint16, tile=(TILE, TILE))


def error_of(transform: regkit.Transform, shape: Shape) -> float:
    """The greatest error over the moving image, corners included, in pixels."""
    points = lattice(shape, 9)
    return float(np.linalg.norm(transform(points) - project(truth_for(shape), points), axis=1).max())


def run(folder: Path, *arguments: object) -> tuple[float, float, str]:
    """The seconds, the peak megabytes and the output of one Python process."""
    began, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed: {said}")
    return (
        time.perf_counter() - began,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        said,
    )


def in_memory() -> None:
    """Register the working folder's pair as arrays, and print the median time, reading apart."""
    reference, moving = (tifffile.imread(f"{name}.tif", buffersize=2**22) for name in ("reference", "moving"))
    times = []
    for _ in range(1 + REPEATS):
        began = time.perf_counter()
        result = regkit.register(reference, moving)
        times.append(time.perf_counter() - began)
    print(json.dumps([np.median(times[1:]), error_of(result.transform, moving.shape), result.status]))


def residual(folder: Path, output: str) -> float:
    """The root mean square difference between the output and the reference, in the middle."""
    images = [regkit.read_image(folder / name) for name in (output, "reference.tif")]
    rows, columns = (slice(side * 9 // 20, side * 11 // 20) for side in images[0].frame.shape)
    aligned, reference = (image.crop((rows, columns)).pixels.astype(float) for image in images)
    return float(np.sqrt(np.mean((aligned - reference) ** 2)))


def from_files(folder: Path, shape: Shape) -> None:
    command, output = ("-m", "regkit"), ("-o", "aligned.tif")
    ways = {
        "regkit register": (
            "t.json",
            *command,
            "register",
            "reference.tif",
            "moving.tif",
            "--transform",
            "t.json",
            *output,
        ),
        "regkit apply": ("t.json", *command, "apply", "t.json", "moving.tif", *output),
        **{
            f"regkit apply, to {name}": ("t.json", *command, "apply", "t.json", "moving.tif", "-o", name)
            for name in ("aligned.ome.tif", "aligned.ome.zarr")
        },
        "the library": ("library.json", "-c", LIBRARY.format("result.moving")),
        "the library, through an array": ("library.json", "-c", LIBRARY.format("'moving.tif'")),
    }
    for name, (saved, *arguments) in ways.items():
        seconds, peak, _ = run(folder, *arguments)
        (written,) = folder.glob("aligned.*")
        error = error_of(regkit.load_transform(folder / saved), shape)
        print(
            f"  {name}: {seconds:.1f} s, peak {peak:.0f} MB, error {error:.4f} px, "
            f"output off by {residual(folder, written.name) / NOISE:.2f} times the noise"
        )
        remove(written)


def measure(options: argparse.Namespace) -> None:
    if shutil.disk_usage(tempfile.gettempdir()).free < (needed := 7 * options.size**2):
        sys.exit(f"this needs {needed / 1e9:.1f} GB in {tempfile.gettempdir()}; set TMPDIR to another folder")
    huge, tenth, strip = (options.size,) * 2, (options.size // 10,) * 2, tuple(options.strip)
    script, times = Path(__file__).resolve(), {}
    for shape in [*((side, side) for side in options.sizes), strip, tenth, huge]:
        with tempfile.TemporaryDirectory() as scratch:
            folder, millions = Path(scratch), math.prod(shape) / 1e6
            run(folder, script, "--step", "make", *shape)  # a child's peak starts from its parent's
            _, peak, said = run(folder, script, "--step", "time")
            times[shape], error, status = json.loads(said)
            print(
                f"{shape[1]} x {shape[0]} as arrays: {status}, error {error:.4f} px, {times[shape]:.3f} s, "
                f"peak {peak:.0f} MB; "
                f"per megapixel {times[shape] / millions:.4f} s and {peak / millions:.1f} MB",
                flush=True,
            )
            if shape in (huge, strip):
                from_files(folder, shape)
    print(
        f"{huge[0]} px takes {times[huge] / times[tenth]:.1f} times as long as {tenth[0]} px, reading apart"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=16000, help="the huge pair's side, in pixels")
    parser.add_argument("--sizes", type=int, nargs="*", default=[512, 1024, 2048, 4096, 8192])
    parser.add_argument("--strip", type=int, nargs=2, default=[1000, 40000], metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--step", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    match options.step:
        case ["make", height, width]:
            make_pair(Path(), (int(height), int(width)))
        case ["time"]:
            in_memory()
        case _:
            measure(options)


if __name__ == "__main__":
    main()
