"""What cameras fix to every frame, and faint scenes to put behind it."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import data

from tests.scenes import pose, seen

SHAPE = 192, 256
_Y, _X = np.indices(SHAPE) - np.array(SHAPE)[:, None, None] // 2


def _written(*lines):
    ink = np.zeros(SHAPE, np.uint8)
    for text, place in lines:
        cv2.putText(ink, text, place, cv2.FONT_HERSHEY_DUPLEX, 0.7, 255, 2, cv2.LINE_AA)
    return ink / 255


def _hairs(random):
    ink = np.zeros(SHAPE, np.uint8)
    paths = random.uniform(0, 1, (14, 1, 2)) * SHAPE[::-1] + random.normal(0, 12, (14, 9, 2)).cumsum(1)
    return ndimage.gaussian_filter(cv2.polylines(ink, np.int32(paths), False, 255, 1, cv2.LINE_AA) / 255, 0.8)


def _cameras():
    """Each as a gain and an offset."""
    random, caption = np.random.default_rng(0), _written(("CAM 04 12:00:31", (8, 22)), ("REC x4", (150, 182)))
    octagon = (abs(_X) + abs(_Y) < 130) & (np.maximum(abs(_X), abs(_Y)) < 90)
    return {
        "column gains": (1 + 0.08 * random.normal(size=SHAPE[1]), 0),
        "amplifiers": (1, np.kron(random.normal(0, 0.08, (2, 8)), np.ones((96, 32)))),
        "hot pixels": (1, (random.random(SHAPE) < 0.02) * random.exponential(0.3, SHAPE)),
        "pixel gains": (1 + 0.06 * random.normal(size=SHAPE), 0),
        "hairs": (1 - 0.7 * _hairs(random), 0),
        "rings": (1 + 0.06 * np.cos(((_X + 40) ** 2 + (_Y + 30) ** 2) / 600), 0),
        "reticle": (1 - ndimage.gaussian_filter(1.0 * ((_X % 44 == 7) | (_Y % 44 == 11)), 0.6), 0),
        "field stop": (ndimage.gaussian_filter(1.0 * octagon, 1.5), 0),
        "caption": (1 - caption, caption),
    }


CAMERAS = _cameras()


def view(name, **terms):
    """The middle of one of scikit-image's photographs, from 0 to 1. Its matrix is `pose(SHAPE, **terms)`."""
    world = getattr(data, name)() / 255
    world = world.mean(-1) if world.ndim == 3 else world
    return seen(world, pose(world.shape, SHAPE, **terms), SHAPE)


def noisy(frames, sigma, seed=0):
    random = np.random.default_rng(seed)
    return [frame + random.normal(0, sigma, frame.shape) for frame in frames]


def through(camera, *scenes):
    """The scenes, soft and faint, as 12-bit frames of one of the `CAMERAS`."""
    (gain, offset), soft = CAMERAS[camera], [ndimage.gaussian_filter(scene, 1.5) for scene in scenes]
    frames = noisy(((0.4 + 0.2 * scene) * gain + offset for scene in soft), 0.004)
    return [np.uint16(np.clip(2000 * frame, 0, 4095)) for frame in frames]
