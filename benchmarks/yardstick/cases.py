"""Registration problems with known answers, built from a folder of real image pairs."""

import json
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage


@dataclass
class Case:
    name: str
    group: str
    model: str
    reference: np.ndarray
    moving: np.ndarray
    points_reference: np.ndarray | None = None  # None: the images show different scenes
    points_moving: np.ndarray | None = None
    tolerance: float = 0.0
    in_moving_pixels: bool = False

    def error(self, matrix):
        """Mean distance between where the points belong and where `matrix` puts them."""
        if self.points_reference is None or not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
            return np.inf
        if self.in_moving_pixels:
            gap = project(np.linalg.inv(matrix), self.points_reference) - self.points_moving
        else:
            gap = project(matrix, self.points_moving) - self.points_reference
        return float(np.nan_to_num(np.linalg.norm(gap, axis=1).mean(), nan=np.inf))


def project(matrix, points):
    mapped = np.c_[points, np.ones(len(points))] @ np.transpose(matrix)
    return mapped[:, :2] / mapped[:, 2:]


@cache
def _read(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION).astype(np.float32)


def _pairs(folder, *roles):
    for pair in json.loads((folder / "pairs.json").read_text()):
        if pair["role"] in roles:
            yield pair, _read(folder / pair["reference"]), _read(folder / pair["moving"])


def _inside(points, shape):
    return ((points >= 0) & (points <= np.array(shape[::-1]) - 1)).all(axis=1)


def _as_given(pair, reference, moving, model):
    if "points_moving" in pair:
        on_reference, on_moving = np.array(pair["points_reference"]), np.array(pair["points_moving"])
    else:
        height, width = reference.shape
        on_reference = np.mgrid[0 : width - 1 : 24j, 0 : height - 1 : 24j].reshape(2, -1).T
        on_moving = project(np.linalg.inv(pair.get("matrix", np.eye(3))), on_reference)
        shared = _inside(on_moving, moving.shape)
        on_reference, on_moving = on_reference[shared], on_moving[shared]
    return Case(
        pair["id"], pair["group"], model, reference, moving, on_reference, on_moving, pair["tolerance"]
    )


def _distort(case, rng, angle=0.0, scale=1.0, shift=(0, 0), stretch=(1, 1), shear=(0, 0), noise=1.0):
    """Warp the moving image on to its own canvas; crop the reference, so that the frames differ."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    linear = scale * np.array([[cos, -sin], [sin, cos]]) @ np.diag(stretch) @ [[1, shear[0]], [shear[1], 1]]
    size = np.array(case.moving.shape[::-1])
    centre = (size - 1) / 2
    forward = np.vstack([np.c_[linear, centre - linear @ centre + np.multiply(shift, size)], [0, 0, 1]])
    source = ndimage.gaussian_filter(case.moving, 0.4 * np.sqrt(max(1 / abs(np.linalg.det(linear)) - 1, 0)))
    backward = np.linalg.inv(forward)[[1, 0, 2]][:, [1, 0, 2]]
    moving = ndimage.affine_transform(source, backward, order=3, cval=np.nan)
    moving = np.nan_to_num(np.clip(moving + rng.normal(0, noise, moving.shape), 0, 255)).round()
    height, width = case.reference.shape
    left, right, top, bottom = (rng.uniform(0, 0.08, 4) * [width, width, height, height]).astype(int)
    case.reference, case.moving = (
        case.reference[top : height - bottom, left : width - right].copy(),
        np.float32(moving),
    )
    on_reference, on_moving = case.points_reference - (left, top), project(forward, case.points_moving)
    if len(on_moving) > 100:  # a grid, not landmarks: score only where both images see the scene
        shared = _inside(on_reference, case.reference.shape) & _inside(on_moving, moving.shape)
        on_reference, on_moving = on_reference[shared], on_moving[shared]
    case.points_reference, case.points_moving = on_reference, on_moving
    return case


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _photographs(folder, count):
    found = {
        p["reference"]: r
        for p, r, _ in _pairs(folder, "aligned", "landmarks", "planar")
        if min(r.shape) >= 480
    }
    names = sorted(found)
    for i in range(count):
        name = names[i * len(names) // count]
        top, left = (np.array(found[name].shape) - 512).clip(0) // 2
        image = found[name][top : top + 512, left : left + 512]
        case = _as_given(
            {"id": f"{name}#{i}", "group": "photo", "tolerance": 1.0}, image, image, "similarity"
        )
        case.in_moving_pixels = True
        yield case


def paper_single(folder, rng):
    """Calnegru's Table I, row 1: one parameter over the paper's whole range, under 1 px."""
    for i, case in enumerate(_photographs(folder, 100)):
        case.group, change = [
            ("angle", {"angle": rng.uniform(-90, 90)}),
            ("scale", {"scale": rng.uniform(0.1, 3)}),
            ("shift-x", {"shift": (rng.uniform(0, 0.5), 0)}),
            ("shift-y", {"shift": (0, rng.uniform(0, 0.5))}),
        ][i % 4]
        yield _distort(case, rng, **change)


def paper_similarity(folder, rng):
    """Calnegru's Table I, row 2: all four parameters at once, under 1 px."""
    for case in _photographs(folder, 50):
        yield _distort(
            case, rng, rng.uniform(-90, 90), _log_uniform(rng, 0.5, 2), rng.uniform(-0.25, 0.25, 2)
        )


def paper_brain(folder, rng):
    """Calnegru's Table III: BrainWeb T1, T2 and PD, 50 pairs of each, held to 1 px (the paper: 5 px)."""
    for turn in range(2):
        for pair, reference, moving in _pairs(folder, "brain"):
            case = _as_given(pair, reference, moving, "similarity")
            case.name += f"#{turn}"
            yield _distort(
                case, rng, rng.uniform(-90, 90), _log_uniform(rng, 0.75, 1.33), rng.uniform(-0.12, 0.12, 2)
            )


def noisy_brains(folder, share, seed):
    """BrainWeb T1 against T2 and PD, turned up to 8 degrees, each with noise of this share of its range."""
    rng = np.random.default_rng([seed, zlib.crc32(b"noisy")])
    for pair, reference, moving in _pairs(folder, "brain"):
        if pair["group"].startswith("t1"):
            case = _as_given(pair, reference, moving, "similarity")
            case = _distort(case, rng, rng.uniform(-8, 8), shift=rng.uniform(-0.04, 0.04, 2))
            case.reference, case.moving = (
                np.float32(rng.normal(image, share * np.ptp(image)))
                for image in (case.reference, case.moving)
            )
            yield case


def thesis_affine(folder, rng):
    """Alam's distortions on Alam's kinds of pair: shear to 0.6 or one axis scaled 0.5 to 2, with a shift."""
    kinds = ("multi-focus", "multi-exposure", "sar-sar", "t1-t2")
    pairs = [p for p in _pairs(folder, "aligned", "brain") if p[0]["group"] in kinds]
    for i, (pair, reference, moving) in enumerate(pairs):
        shear, stretch = rng.uniform(-0.6, 0.6), _log_uniform(rng, 0.5, 2)
        change = [
            {"shear": (shear, 0)},
            {"shear": (0, shear)},
            {"stretch": (stretch, 1)},
            {"stretch": (1, stretch)},
        ]
        case = _as_given(pair, reference, moving, "affine")
        yield _distort(case, rng, shift=rng.uniform(-0.1, 0.1, 2), **change[i % 4])


def near(folder, rng):
    """Cross-sensor pairs that start almost aligned: what local optimizers are made for."""
    for pair, reference, moving in _pairs(folder, "aligned"):
        case = _as_given(pair, reference, moving, "similarity")
        yield _distort(
            case, rng, rng.uniform(-6, 6), _log_uniform(rng, 0.95, 1.05), rng.uniform(-0.04, 0.04, 2)
        )


def wide(folder, rng):
    """Cross-sensor pairs at any angle, scale 0.6 to 1.6, shifted by up to a fifth."""
    for pair, reference, moving in _pairs(folder, "aligned"):
        case = _as_given(pair, reference, moving, "similarity")
        yield _distort(
            case, rng, rng.uniform(-180, 180), _log_uniform(rng, 0.6, 1.6), rng.uniform(-0.2, 0.2, 2)
        )
    for pair, reference, moving in _pairs(folder, "turned"):
        case = _as_given(pair, reference, moving, "similarity")
        height, width = moving.shape  # cropped, or the black corners alone would give the answer
        left, right, top, bottom = (rng.uniform(0, 0.15, 4) * [width, width, height, height]).astype(int)
        case.moving = moving[top : height - bottom, left : width - right].copy()
        shared = _inside(case.points_moving - (left, top), case.moving.shape)
        case.points_reference, case.points_moving = (
            case.points_reference[shared],
            case.points_moving[shared] - (left, top),
        )
        yield case


def real(folder, rng):
    """Really misaligned cross-sensor pairs, scored on their publishers' landmarks."""
    for pair, reference, moving in _pairs(folder, "landmarks"):
        yield _as_given(pair, reference, moving, "affine")


def oxford(folder, rng):
    """The Oxford affine-covariance sequences: viewpoint, zoom, blur, light and JPEG."""
    for pair, reference, moving in _pairs(folder, "planar"):
        yield _as_given(pair, reference, moving, "homography")


def unrelated(folder, rng):
    """Images of different scenes. The only right answer is to say so."""
    pairs = list(_pairs(folder, "aligned", "landmarks", "turned"))
    heads = ("mri", "ct", "t2")  # any two slices of a head, or any two retinas, do resemble each other
    for i in range(200):
        (a, reference, _), (b, _, moving) = (pairs[k] for k in rng.choice(len(pairs), 2, replace=False))
        same_source = a["reference"].split("/")[0] == b["reference"].split("/")[0]
        both_heads = all(any(h in p["group"].split("-") for h in heads) for p in (a, b))
        if not (same_source or both_heads):
            yield Case(
                f"{a['id']}~{b['id']}", "unrelated", ("similarity", "affine")[i % 2], reference, moving
            )


_ALL = (paper_single, paper_similarity, paper_brain, thesis_affine, near, wide, real, oxford, unrelated)
SUITES = {f.__name__.replace("_", "-"): f for f in _ALL}


def cases(suite, folder, seed=0):
    return SUITES[suite](Path(folder), np.random.default_rng([seed, zlib.crc32(suite.encode())]))
