"""Generated mosaics with known answers."""

from typing import NamedTuple

import cv2
import numpy as np

from regkit import TileGrid
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import lattice, project, translation
from regkit.geometry.terms import compose
from tests.scenes import texture

SIDE = 128
MARGIN = 40


class Slide(NamedTuple):
    tiles: list
    positions: np.ndarray
    truth: np.ndarray
    scene: np.ndarray


def slide(rows=3, columns=3, *, overlap=0.15, jitter=4, seed=0, scene=None, shading=0, noise=1, **terms):
    """Tiles of a scene, off their grid by up to `jitter`, and each by up to the `terms`, such as an angle."""
    random = np.random.default_rng(seed)
    positions = TileGrid(rows, columns, overlap).positions((SIDE, SIDE))
    shape = tuple(positions.max(0).astype(int)[::-1] + SIDE + 2 * MARGIN)
    scene = texture(shape, seed) if scene is None else scene(shape)
    middle, tiles, truth = translation(SIDE / 2, SIDE / 2), [], []
    for place in positions + MARGIN + random.uniform(-jitter, jitter, positions.shape):
        drawn = {name: ("scale" in name) + random.uniform(-most, most) for name, most in terms.items()}
        truth.append(translation(*place) @ middle @ compose(**drawn) @ np.linalg.inv(middle))
        light = cv2.warpAffine(
            scene, truth[-1][:2], (SIDE, SIDE), flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
        )
        tiles.append(recorded(light * vignette(shading), random, noise))
    return Slide(tiles, positions, np.array(truth), scene)


def vignette(strength):
    y, x = np.indices((SIDE, SIDE)) / SIDE
    return np.exp(-strength * ((x - 0.45) ** 2 + (y - 0.55) ** 2))


def recorded(light, random, noise=1):
    return (20 * (light + random.normal(0, noise, light.shape))).clip(0).round().astype(np.uint16)


def blank(seed=0):
    return recorded(np.full((SIDE, SIDE), 100.0), np.random.default_rng(seed))


def errors(mosaic, truth, among=None):
    """Each tile's worst error, after the one map that best fits those `among` them, or else the trusted."""
    points = lattice((SIDE, SIDE), 2)
    found = np.array([tile.transform(points) for tile in mosaic])
    wanted = np.array([project(matrix, points) for matrix in truth])
    among = [tile.ok for tile in mosaic] if among is None else among
    common = translation(*(wanted - found)[among].mean((0, 1)))
    if mosaic.model != "translation":
        common = fit_landmarks(found[among].reshape(-1, 2), wanted[among].reshape(-1, 2))
    return np.linalg.norm(project(common, found) - wanted, axis=2).max(1)
