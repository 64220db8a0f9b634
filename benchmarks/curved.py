"""Measure the curved models side by side with elastix: python benchmarks/curved.py FOLDER

FOLDER holds real image pairs and a `pairs.json` that lists them. elastix runs its default affine and
B-spline maps, from regkit's planar answer. Times are CPU times on one thread, and regkit's include its
search. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from threadpoolctl import threadpool_limits

import regkit
from regkit.base.arrays import Array, Points
from regkit.geometry.matrices import centre_of, lattice
from regkit.geometry.terms import compose

Mapping: TypeAlias = Callable[[Points], Points]
Row: TypeAlias = dict[str, float]

WARP = 8.0  # pixels: the longest displacement of a brain's warp
HEAD = 20  # grey level of T1 above which a pixel is not background
PHOTOGRAPHS = "oxford-bikes", "oxford-boat", "oxford-graf", "oxford-leuven", "oxford-ubc", "oxford-wall"
REAL = "retina", "histology"  # scored on their publishers' landmarks
NOISE = 1.0  # grey levels, added to each warped image


class Case(NamedTuple):
    """Two images, the model to fit, and points that match."""

    name: str
    model: str
    reference: Array
    moving: Array
    on_reference: Points
    on_moving: Points


def listed(folder: Path, *groups: str) -> Iterator[tuple[dict[str, Any], Array, Array]]:
    for pair in json.loads((folder / "pairs.json").read_text()):
        if pair["group"] in groups:
            first, second = (
                cv2.imread(str(folder / pair[role]), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION)
                for role in ("reference", "moving")
            )
            yield pair, np.float32(first), np.float32(second)


def warped(
    name: str,
    model: str,
    images: tuple[Array, Array],
    truth: Mapping,
    scored: Array,
    random: np.random.Generator,
) -> Case:
    """Move the second image so that `truth` takes it back, and score the `scored` part of the first."""
    pixels = np.indices(images[1].shape, float)[::-1].reshape(2, -1).T
    places = truth(pixels)
    moving = ndimage.map_coordinates(images[1], places.T[::-1], order=3, cval=np.nan).reshape(images[1].shape)
    moving = np.nan_to_num(np.clip(random.normal(moving, NOISE), 0, 255)).round().astype(np.float32)
    (kept,) = np.nonzero(ndimage.map_coordinates(scored, places.T[::-1], order=0))
    kept = random.choice(kept, 3000)
    return Case(name, model, images[0], moving, places[kept], pixels[kept])


def pose(shape: tuple[int, int], random: np.random.Generator) -> Mapping:
    """A similarity about the image's centre."""
    x, y = random.uniform(-0.03, 0.03, 2) * shape[::-1]
    terms = {
        "angle": random.uniform(-20, 20),
        "scale": random.uniform(0.95, 1.05),
        "shift_x": x,
        "shift_y": y,
    }
    planar, centre = regkit.Planar(compose(**terms)), centre_of(shape)
    return lambda points: planar(points - centre) + centre


def brains(folder: Path, random: np.random.Generator, warp: float = WARP) -> Iterator[Case]:
    """Every fourth BrainWeb T1-T2 slice, under a similarity and smoothed noise, which is no B-spline."""
    for pair, first, second in list(listed(folder, "t1-t2"))[::4]:
        head, planar = ndimage.binary_fill_holes(first > HEAD), pose(first.shape, random)
        sigma = random.uniform(15, 30)
        field = ndimage.gaussian_filter(random.normal(size=(2, *first.shape)), (0, sigma, sigma), mode="wrap")
        field *= warp / np.hypot(*field)[head].max()

        def truth(points: Points, field: Array = field, planar: Mapping = planar) -> Points:
            return planar(points + field.reshape(2, -1).T)

        yield warped(pair["id"], "bspline", (first, second), truth, head, random)


def photographs(folder: Path, random: np.random.Generator, model: str) -> Iterator[Case]:
    """The middle of each photograph, with its corners moved by 3% to 8% of the half diagonal."""
    for group in PHOTOGRAPHS:
        _, image, _ = next(listed(folder, group))
        top, left = (np.array(image.shape) - (384, 512)) // 2
        image = image[top : top + 384, left : left + 512]
        centre, half, planar = centre_of(image.shape), np.hypot(*image.shape) / 2, pose(image.shape, random)
        points = (np.indices(image.shape)[::-1].reshape(2, -1).T - centre) / half
        x, y = points.T
        if model == "radial":
            bend = points * (x * x + y * y)[:, None]
        else:
            bend = np.column_stack([x * x, x * y, y * y]) @ random.normal(size=(3, 2))
        bend *= (model != "bspline") * random.uniform(0.03, 0.08) * half / np.hypot(*bend.T).max()

        def truth(points: Points, bend: Array = bend, planar: Mapping = planar) -> Points:
            return planar(points + bend)

        yield warped(group, model, (image, image), truth, np.ones(image.shape, bool), random)


def landmarks(folder: Path, group: str) -> Iterator[Case]:
    for pair, first, second in listed(folder, group):
        points = np.array(pair["points_reference"]), np.array(pair["points_moving"])
        yield Case(pair["id"], "bspline", first, second, *points)


def elastix(case: Case, start: regkit.Transform) -> tuple[Points, float]:
    """Where elastix puts the moving points, and how long it took to register."""
    moving = regkit.warp(case.moving, start, interpolation="cubic", masked=True)
    maps = [sitk.GetDefaultParameterMap(name) for name in ("affine", "bspline")]
    method = sitk.ElastixImageFilter()
    method.SetFixedImage(sitk.GetImageFromArray(case.reference))
    method.SetMovingImage(sitk.GetImageFromArray(moving.filled(0)))
    if moving.mask.any():
        method.SetMovingMask(sitk.GetImageFromArray(np.uint8(~moving.mask)))
    maps[0]["AutomaticTransformInitialization"] = ["false"]  # it would throw the start away
    for each in maps:
        each["ResampleInterpolator"] = ["FinalLinearInterpolator"]  # its picture is not used
    method.SetParameterMap(maps)
    method.SetNumberOfThreads(1)
    method.LogToConsoleOff()
    with tempfile.TemporaryDirectory() as scratch:
        method.SetOutputDirectory(scratch)
        began = time.process_time()
        method.Execute()
        seconds = time.process_time() - began
        applying = sitk.TransformixImageFilter()
        applying.SetTransformParameterMap(method.GetTransformParameterMaps())
        applying.SetMovingImage(method.GetMovingImage(0))
        applying.SetOutputDirectory(scratch)
        applying.ComputeDeformationFieldOn()
        applying.LogToConsoleOff()
        applying.Execute()
        field = sitk.GetArrayFromImage(applying.GetDeformationField()).transpose(2, 0, 1)
    # The field runs from the reference to the moving image, so it is inverted, to be scored as regkit is.
    wanted = start(case.on_moving)
    places = wanted.copy()
    for _ in range(100):
        shifts = [ndimage.map_coordinates(axis, places.T[::-1], order=1, mode="nearest") for axis in field]
        places += (wanted - places - np.transpose(shifts)) / 2
    return places, seconds


def measure(suite: str, case: Case) -> Row:
    average = np.median if suite in REAL else np.mean

    def error(places: Points) -> float:
        return float(average(np.hypot(*(places - case.on_reference).T)))

    images = case.reference, case.moving
    began = time.process_time()
    result = regkit.register(*images, model=case.model)
    seconds, transform = time.process_time() - began, result.transform
    planar = transform.planar if suite in REAL else regkit.register(*images).transform
    back = transform.inverse.map_pixels(case.reference.shape)
    points = lattice(case.moving.shape, 40)
    row = {
        "regkit": error(transform(case.on_moving)),
        "planar": error(planar(case.on_moving)),
        "seconds": seconds,
        "ok": result.ok,
        "jacobian": np.linalg.det(np.stack(np.gradient(back, axis=(1, 0)), axis=3)).min(),
        "round trip": np.hypot(*(transform.inverse(transform(points)) - points).T).max(),
    }
    if suite in (*REAL, "brain"):
        places, row["elastix seconds"] = elastix(case, planar)
        row["elastix"] = error(places)
    if suite in REAL:
        row["affine"] = error(regkit.register(*images, model="affine").transform(case.on_moving))
    return row


def targets(suite: str, columns: dict[str, Array]) -> Iterator[tuple[str, float, float]]:
    """What is measured, its value, and the most that it may be."""
    errors = columns["regkit"]
    if suite == "brain":
        yield "mean error, px", errors.mean(), 0.5
        yield "mean error against elastix's, px", errors.mean(), columns["elastix"].mean()
        yield "time over elastix's", columns["seconds"].sum() / columns["elastix seconds"].sum(), 1 / 3
    elif suite in ("radial", "polynomial"):
        yield "worst pair's mean error, px", errors.max(), 0.1
    elif suite == "planar":
        yield "most error added to the planar model's, px", (errors - columns["planar"]).max(), 0.2
    else:
        for other in ("affine", "elastix"):
            yield f"median landmark error against {other}, px", np.median(errors), np.median(columns[other])
    yield "pairs that fold", np.count_nonzero(columns["jacobian"] <= 0), 0
    yield "there and back, px", columns["round trip"].max(), 0.01


def suites(folder: Path, seed: int) -> dict[str, Iterator[Case]]:
    randoms = np.random.default_rng(seed).spawn(5)
    flat = brains(folder, randoms[3], warp=0), photographs(folder, randoms[4], "bspline")
    return {
        "brain": brains(folder, randoms[0]),
        "radial": photographs(folder, randoms[1], "radial"),
        "polynomial": photographs(folder, randoms[2], "polynomial"),
        "planar": (case for cases in flat for case in cases),
        "retina": landmarks(folder, "retina"),
        "histology": landmarks(folder, "histology"),
    }


def start_worker() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # elastix prints, whatever it is told
    cv2.setNumThreads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    scene = ndimage.gaussian_filter(np.random.default_rng(0).random((64, 64)), 2)
    regkit.register(scene, scene, model="bspline")  # imports are not timed
    threadpool_limits(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", choices=suites(Path(), 0), default=list(suites(Path(), 0)))
    parser.add_argument("--seed", type=int, default=0, help="draws other warps")
    parser.add_argument("--free", choices=["bspline", "deformable"], default="bspline", help="for free bends")
    parser.add_argument("--jobs", type=int, default=2, help="pairs measured at once")
    parser.add_argument("--rows", action="store_true", help="print each pair's figures")
    options, missed = parser.parse_args(), 0
    with ProcessPoolExecutor(options.jobs, get_context("spawn"), start_worker) as pool:
        for suite in options.suites:
            cases = [
                case._replace(model=options.free) if case.model == "bspline" else case
                for case in suites(options.folder, options.seed)[suite]
            ]
            rows = list(pool.map(partial(measure, suite), cases))
            columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
            print(
                f"{suite}: {len(rows)} pairs, {columns['ok'].sum()} trusted, "
                f"{columns['seconds'].mean():.2f} s each, planar error {np.median(columns['planar']):.3g} px"
            )
            for case, row in zip(cases, rows, strict=True) if options.rows else ():
                print(f"    {case.name}:", ", ".join(f"{name} {value:.3g}" for name, value in row.items()))
            for what, value, most in targets(suite, columns):
                missed += not value <= most
                print(f"  {'met   ' if value <= most else 'MISSED'} {what}: {value:.3g} (at most {most:.3g})")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
