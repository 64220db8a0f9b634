"""Measure the deformable model on volumes, side by side with greedy: python benchmarks/deformable.py FOLDER

FOLDER holds real scans and a `volumes.json` that lists them. greedy (pip install picsl-greedy) runs its
rigid, affine and diffeomorphic stages at 100x50x10 iterations: by local correlation for one modality, and by
mutual information for two. Times are CPU times on one thread, for the whole call.
"""

import argparse
import io
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from threadpoolctl import threadpool_limits

import regkit
from regkit import Volume
from regkit.base.arrays import Array
from regkit.geometry.matrices import indices, project
from regkit.geometry.spline import determinants

Method: TypeAlias = Callable[["Case"], tuple[Array, float, bool]]
"""Gives where the reference's voxels are in the moving volume, the seconds, and a claim to be right."""

BEND, SMOOTHNESS = 5.0, 22.0  # mm: a planted bend's mean length, and the blur that it is made of noise by


class Case(NamedTuple):
    """Two volumes, and what scores the places that a method gives."""

    name: str
    reference: Volume
    moving: Volume
    score: Callable[[Array], float]
    one_modality: bool = True


def listed(folder: Path, role: str) -> Iterator[tuple[dict[str, Any], Volume, Volume]]:
    for pair in json.loads((folder / "volumes.json").read_text()):
        if pair["role"] == role and (role != "aligned" or pair["anatomy"] == "head"):
            yield pair, *(regkit.read_volume(folder / pair[side]) for side in ("reference", "moving"))


def sampled(values: Array, voxels: Array, order: int) -> Array:
    return np.asarray(ndimage.map_coordinates(values, np.moveaxis(voxels, -1, 0)[::-1], order=order))


def distance(reference: Volume, moving: Volume, here: Array, there: Array, places: Array) -> float:
    """The mean distance from where points are put to where they belong, in millimetres."""
    voxels = project(np.linalg.inv(reference.affine), here).T[::-1]
    found = [ndimage.map_coordinates(places[..., axis], voxels, order=1, mode="nearest") for axis in range(3)]
    misses = np.linalg.norm(project(moving.affine, np.transpose(found)) - there, axis=1)
    return float(np.nan_to_num(misses.mean(), nan=np.inf))


def dice(wanted: Array, labels: Array, places: Array) -> float:
    found = sampled(labels, places, 0)
    parts = ((wanted == label, found == label) for label in np.unique(wanted[wanted > 0]))
    return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in parts]))


def bent(folder: Path) -> Iterator[Case]:
    """Heads in two modalities, one of them bent by smoothed noise."""
    for number, (pair, reference, source) in enumerate(listed(folder, "aligned")):
        random, shape = np.random.default_rng(number), source.frame.shape
        voxels, grey = indices(shape), source.voxels.astype(np.float32)
        head = (grey > grey.min() + 0.15 * (np.percentile(grey, 99) - grey.min())).ravel()
        sigmas = 0, *(SMOOTHNESS / np.array(source.spacing[::-1]))
        bend = ndimage.gaussian_filter(random.normal(size=(3, *shape)), sigmas, mode="wrap").reshape(3, -1).T
        there = project(source.affine, voxels)
        here = there + bend * (BEND / np.linalg.norm(bend[head], axis=1).mean())
        values = sampled(grey - grey.min(), project(np.linalg.inv(source.affine), here), 3).clip(0)
        moving, inside = (
            Volume(values.reshape(shape), source.affine),
            project(np.linalg.inv(reference.affine), here),
        )
        shared = head & (values > 0) & ((inside >= 0) & (inside + 1 <= reference.frame.shape[::-1])).all(1)
        some = random.choice(np.flatnonzero(shared), 4000)
        score = partial(distance, reference, moving, here[some], there[some])
        yield Case(pair["id"], reference, moving, score, one_modality=False)


def breathing(folder: Path) -> Iterator[Case]:
    """Lungs and livers as they were scanned, scored on their publishers' landmarks."""
    for pair, reference, moving in listed(folder, "landmarks"):
        points = np.array(pair["points_reference"]), np.array(pair["points_moving"])
        yield Case(pair["id"], reference, moving, partial(distance, reference, moving, *points))


def brains(folder: Path) -> Iterator[Case]:
    """Two people's brains, scored on the overlap of their publishers' labels."""
    for pair, reference, moving in listed(folder, "labels"):
        labels = (
            regkit.read_volume(folder / pair[f"labels_{side}"]).voxels for side in ("reference", "moving")
        )
        yield Case(pair["id"], reference, moving, partial(dice, *labels))


def by_regkit(case: Case) -> tuple[Array, float, bool]:
    began = time.process_time()
    result = regkit.register(case.reference, case.moving, model="deformable")
    seconds = time.process_time() - began
    return result.transform.inverse.map_pixels(case.reference.frame.shape), seconds, result.ok


def in_itk(volume: Volume) -> sitk.Image:
    """With a background of 0, which greedy takes all beyond a volume to be."""
    image = sitk.GetImageFromArray(volume.voxels.astype(np.float32) - volume.voxels.min())
    image.SetSpacing(volume.spacing)
    image.SetOrigin(volume.affine[:3, 3])
    image.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel())
    return image


def by_greedy(case: Case) -> tuple[Array, float, bool]:
    from picsl_greedy import Greedy3D

    tool, images = Greedy3D(), {"one": in_itk(case.reference), "other": in_itk(case.moving)}
    stages = {
        "rigid": "-a -dof 6 -m NMI -ia-identity",
        "affine": "-a -dof 12 -m NMI -ia rigid",
        "warp": f"-m {'NCC 2x2x2' if case.one_modality else 'NMI'} -it affine -wp 0",
    }
    began = time.process_time()
    for output, flags in stages.items():
        command = f"-threads 1 -seed 1 -V 0 -i one other -n 100x50x10 {flags} -o {output}"
        tool.execute(command, out=io.StringIO(), err=io.StringIO(), **images, **{output: None})
    seconds, shape, from_ras = (
        time.process_time() - began,
        case.reference.frame.shape,
        np.diag([-1, -1, 1, 1]),
    )
    warped = project(case.reference.affine, indices(shape)) + sitk.GetArrayFromImage(tool["warp"]).reshape(
        -1, 3
    )
    matrix = np.linalg.inv(case.moving.affine) @ from_ras @ tool["affine"] @ from_ras
    return project(matrix, warped).reshape(*shape, 3), seconds, True


def folded(case: Case, places: Array) -> int:
    """How many voxels a mapping turns inside out."""
    growths = determinants([np.moveaxis(slope, -1, 0) for slope in np.gradient(places, axis=(2, 1, 0))])
    return int(np.count_nonzero(growths * np.linalg.det(case.reference.affine @ case.moving.affine) <= 0))


SUITES = {"bent": bent, "breathing": breathing, "brains": brains}
METHODS: dict[str, Method] = {"regkit": by_regkit, "greedy": by_greedy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    scene = Volume(ndimage.gaussian_filter(np.random.default_rng(0).random((32, 32, 32)), 2))
    regkit.register(scene, scene, model="deformable")  # imports are not timed
    threadpool_limits(1)
    for suite in options.suites:
        rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in options.methods}
        for case in SUITES[suite](options.folder):
            for name, found in rows.items():
                places, seconds, claimed = METHODS[name](case)
                found.append((case.score(places), seconds, claimed, folded(case, places)))
                print(f"  {case.name}, {name}: {found[-1][0]:.3f} in {seconds:.1f} s", flush=True)
        for name, found in rows.items():
            scores, times, claims, folds = np.transpose(found)
            print(
                f"{suite}, {name}: median {np.median(scores):.3f}, mean {scores.mean():.3f}; median "
                f"{np.median(times):.2f} s, mean {times.mean():.2f} s; {claims.sum():.0f} of {len(found)} "
                f"claimed, {folds.sum():.0f} voxels folded"
            )


if __name__ == "__main__":
    main()
