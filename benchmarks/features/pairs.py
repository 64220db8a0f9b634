"""What is done with a pair of images, in ms, at several sizes."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile

import regkit
from benchmarks.huge import tiles_of, truth_for
from benchmarks.timing import cpu_time, python, race

FRAMES = 4  # in the stack, and pairs in the batch
DECOMPOSITIONS = ("intensity", "orientation", "dtcwt", "curvelet", "dwt")
MEASURES = ("ncc", "mi", "joint-entropy", "conditional-entropy", "hidden-state")
OPTIMIZERS = ("gauss-newton", "tiles", "grid", "annealing")
SPEC = '[run]\nreference = "reference.tif"\nmoving = "moving.tif"\noutput = "run.tif"\noverwrite = true\n'


def write_inputs(size: int) -> None:
    shape = size, size
    for seed, (name, matrix) in enumerate({"reference": np.eye(3), "moving": truth_for(shape)}.items()):
        tifffile.imwrite(
            f"{name}.tif", tiles_of(shape, matrix, seed), shape=shape, dtype=np.uint16, tile=(512, 512)
        )
    reference = tifffile.imread("reference.tif")
    frames = np.array([np.roll(reference, (step, 2 * step), (0, 1)) for step in range(FRAMES)])
    tifffile.imwrite("movie.tif", frames, photometric="minisblack")
    rows = []
    for index in range(FRAMES):
        Path(f"moving-{index}.tif").hardlink_to("moving.tif")
        rows.append(f"reference.tif,moving-{index}.tif\n")
    Path("pairs.csv").write_text("reference,moving\n" + "".join(rows))
    Path("spec.toml").write_text(SPEC)


def features() -> Iterator[tuple[str, Callable[[], object]]]:
    reference, moving = tifffile.imread("reference.tif"), tifffile.imread("moving.tif")
    result = regkit.register(reference, moving)
    if not result.ok:
        raise SystemExit(f"the pair was not aligned: {result.reason}")
    result.save("transform.json")
    command, fresh = partial(python, "-m", "regkit"), itertools.count()
    prepared = regkit.load_pipeline("auto").prepare(reference)
    yield "`register`", lambda: regkit.register(reference, moving)
    yield "`register`, prepared", lambda: prepared.register(moving)
    yield "`register`, from `initial`", lambda: regkit.register(reference, moving, initial=result.transform)
    yield '`register(model="bspline")`', lambda: regkit.register(reference, moving, model="bspline")
    yield '`register(pipeline="calnegru")`', lambda: regkit.register(reference, moving, pipeline="calnegru")
    yield "`warp`", lambda: result.warp(moving)
    yield "`report`", lambda: result.report("report.html", overwrite=True)
    yield f"`register_stack`, {FRAMES} frames", lambda: regkit.register_stack("movie.tif")
    yield (
        "`regkit register -o`",
        command("register", "reference.tif", "moving.tif", "-o", "out.tif", "--overwrite"),
    )
    yield "`regkit run`", command("run", "spec.toml")
    yield "`regkit apply`", command("apply", "transform.json", "moving.tif", "-o", "out.tif", "--overwrite")
    yield f"`regkit stack`, {FRAMES} frames", command("stack", "movie.tif", "-o", "steady.tif", "--overwrite")
    yield (
        f"`regkit batch`, {FRAMES} pairs",
        lambda: command("batch", "pairs.csv", "-o", f"batch-{next(fresh)}")(),
    )
    # Each part is timed as users meet it: in a pipeline that refines a start, with plain parts around it.
    limits = {"angle": 2, "scale": (0.98, 1.02), "shift": 4}
    plain = {
        "decomposition": "intensity",
        "measure": "ncc",
        "optimizer": "gauss-newton",
        "model": "similarity",
    }
    for kind, names in (("decomposition", DECOMPOSITIONS), ("measure", MEASURES), ("optimizer", OPTIMIZERS)):
        for name in names:
            pipeline = regkit.Pipeline(**plain | {kind: name}, limits=limits)
            yield f"{kind} `{name}`", partial(pipeline.register, reference, moving, initial=result.transform)


def measure(sizes: list[int], *, cpu: bool) -> None:
    clock = cpu_time if cpu else time.perf_counter
    table: dict[str, list[float]] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_inputs(size)
            for name, call in features():
                table.setdefault(name, []).append(race(call, seconds=0.6, most=5, clock=clock)[0])
    print(
        f"| {'CPU ' * cpu}ms, on {cv2.getNumThreads()} threads | "
        + " | ".join(f"{size:,} px" for size in sizes)
        + " |"
    )
    print("|---|" + "--:|" * len(sizes))
    for name, times in table.items():
        print(f"| {name} | " + " | ".join(f"{1e3 * seconds:,.0f}" for seconds in times) + " |")
