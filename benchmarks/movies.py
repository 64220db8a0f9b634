"""Measure motion correction on generated movies that are dim, patterned or bending, against pystackreg.

It needs pystackreg and scikit-image. Rates are frames for each second of CPU time, on one thread.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import skimage.color
import skimage.data
from pystackreg import StackReg
from threadpoolctl import threadpool_limits

import regkit
from regkit.geometry.matrices import lattice

SCENES = "camera", "cell", "immunohistochemistry", "brick"
MARGIN = 24  # Pixels of the scene about each frame.
WANDER, JITTER, SWAY, CREEP = 8.0, 1.0, 1.5, 5.0  # Pixels.
MISLED = 1.5  # Pixels of error, in a frame that is trusted.

Mapping = Callable[[np.ndarray], np.ndarray]


def motion(count: int, size: int, random: np.random.Generator, *, sway: float = 0) -> list[Mapping]:
    """From each frame to the scene: a wander, jitter, and a wave along each axis of up to `sway` pixels."""
    walk = random.normal(size=(count, 2)).cumsum(0)
    shifts = MARGIN + WANDER * walk / np.abs(walk).max() + random.normal(0, JITTER, (count, 2))
    heights, phases = random.uniform(-sway, sway, (count, 2)), random.uniform(0, 2 * np.pi, (count, 2))

    def to_scene(index: int, points: np.ndarray) -> np.ndarray:
        return points + shifts[index] + heights[index] * np.sin(6 * points[..., ::-1] / size + phases[index])

    return [partial(to_scene, index) for index in range(count)]


def creep(count: int, size: int, random: np.random.Generator) -> list[Mapping]:
    """From each frame to the scene: a few pixels along a line, over the whole movie."""
    way = CREEP * np.cos(random.uniform(0, 2 * np.pi) - np.radians([0, 90]))
    return [partial(np.add, MARGIN + part * way) for part in np.linspace(0, 1, count)]


def film(scene: str, truth: Sequence[Mapping], size: int) -> np.ndarray:
    """The light in each frame, with a mean of 1."""
    picture = skimage.img_as_float32(getattr(skimage.data, scene)())
    picture = skimage.color.rgb2gray(picture) if picture.ndim == 3 else picture
    world = cv2.resize(picture, (size + 2 * MARGIN,) * 2, interpolation=cv2.INTER_AREA)
    pixels = np.indices((size, size))[::-1].transpose(1, 2, 0)
    places = (to_scene(pixels).astype(np.float32) for to_scene in truth)
    return np.array([cv2.remap(world, at, None, cv2.INTER_LANCZOS4) for at in places]).clip(0) / world.mean()


def clean(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.normal(light, 0.05 * light.std())


def dim(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One photon a pixel."""
    return random.poisson(light).astype(np.uint16)


def dusty(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A fixed pattern with as much contrast as the scene, and hot pixels."""
    dust = cv2.GaussianBlur(random.normal(size=light.shape[1:]), (0, 0), 1.5)
    return clean(light, random) + light.std() * (dust / dust.std() + 10 * (random.random(dust.shape) < 0.002))


def banded(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An offset for each row, which changes from frame to frame."""
    return clean(light, random) + random.normal(0, light.std(), (*light.shape[:2], 1))


def stamped(light: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A field stop, and a clock that is burnt into each frame."""
    size = light.shape[1]
    frames = clean(
        light * cv2.circle(np.zeros(light.shape[1:]), (size // 2,) * 2, size * 9 // 20, 1, -1), random
    )
    for number, frame in enumerate(frames):
        ink = cv2.putText(
            np.zeros(frame.shape, np.uint8), f"{7 * number:05}", (4, size // 9), 0, size / 300, 255, 2
        )
        frame += 3 * light.max() * ink / 255
    return frames


# Each kind's camera and motion.
KINDS = {
    "clean": (clean, motion),
    "dim": (dim, motion),
    "dusty": (dusty, motion),
    "creeping": (dusty, creep),
    "stamped": (stamped, creep),
    "banded": (banded, motion),
    "bending": (clean, partial(motion, sway=SWAY)),
}


def with_regkit(frames: np.ndarray, bends: bool) -> tuple[list[Mapping], list[bool]]:
    results = regkit.register_stack(frames, model="deformable" if bends else "translation")
    return [result.transform.inverse for result in results], [result.ok for result in results]


def with_pystackreg(frames: np.ndarray, bends: bool) -> tuple[list[Mapping], list[bool]]:
    matrices = StackReg(StackReg.TRANSLATION).register_stack(frames, reference="first")
    return list(map(regkit.Planar, matrices)), [True] * len(frames)


def errors(backs: Sequence[Mapping], truth: Sequence[Mapping], size: int) -> np.ndarray:
    """How far the scene's points stray in each aligned frame, from where most frames have them."""
    points = size / 8 + lattice((size * 3 // 4,) * 2, 7)
    seen = np.array([to_scene(back(points)) for back, to_scene in zip(backs, truth, strict=True)])
    return np.linalg.norm(seen - np.median(seen, axis=0), axis=2).mean(1)


def measure(kind: str, count: int, size: int, seed: int) -> None:
    (camera, path), random, bends = KINDS[kind], np.random.default_rng(seed), kind == "bending"
    truths = [path(count, size, random) for _ in SCENES]
    movies = [camera(film(scene, truth, size), random) for scene, truth in zip(SCENES, truths, strict=True)]
    for name, method in {"regkit": with_regkit, "pystackreg": with_pystackreg}.items():
        method(movies[0][:3], bends)  # Imports are not timed.
        began = time.process_time()
        found = [method(frames, bends) for frames in movies]
        rate = count * len(movies) / (time.process_time() - began)
        missed = np.concatenate(
            [errors(each[0], truth, size) for each, truth in zip(found, truths, strict=True)]
        )
        trusted = np.concatenate([each[1] for each in found])
        misled = np.count_nonzero(trusted & (missed > MISLED))
        print(f"{kind:9}{name:12}{rate:9.0f}{np.median(missed):9.3f}{trusted.mean():9.0%}{misled:9}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--frames", type=int, default=60, help="in each movie")
    parser.add_argument("--size", type=int, default=256, help="each frame's side, in pixels")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{'':21}{'frames/s':>9}{'error':>9}{'trusted':>9}{'misled':>9}")
    with threadpool_limits(1):
        for kind in options.kinds:
            measure(kind, options.frames, options.size, options.seed)


if __name__ == "__main__":
    main()
