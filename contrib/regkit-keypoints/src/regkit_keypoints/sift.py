"""The `sift` optimizer."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import attrs
import cv2
import numpy as np
from attrs.validators import ge, gt, le

from regkit.plugin import Array, Candidate, Matrix, Picture, Planar, Points, Problem

CLIPPED = 0.5  # Percent of pixels at each end that may not stretch the 8 bits that SIFT takes.
CLEARANCE = 3  # Pixels between a keypoint and the mask's edge, which is no feature of the scene.
FEWEST = 5  # Matches that must agree. Any four fit a homography; more would lose small overlaps.


class Keypoints(NamedTuple):
    """Places in the image's own pixels, their descriptors, and the factor that it was shrunk by."""

    points: Points
    descriptors: Array
    zoom: float


@attrs.frozen(kw_only=True)
class Sift:
    """Matches SIFT keypoints (Lowe, 2004), and fits transforms to those that agree, by RANSAC.

    It needs no start, and copes with any turn, a large change of scale, and perspective. It needs texture
    that looks alike in both images, so it is a poor choice across sensors. The stage's decomposition and
    measure only rank what it finds. Candidates from an earlier stage are handed on beside its own.

    Attributes:
        keypoints: The most keypoints in each image, the strongest first.
        ratio: A match must be nearer than this share of the distance to the next best.
        tolerance: How far a match may lie from the fit, in pixels of the shrunken reference.
        side: An image is first shrunk to at most this many pixels across.
    """

    keypoints: int = attrs.field(default=4000, validator=[ge(FEWEST), le(100_000)])
    ratio: float = attrs.field(default=0.8, validator=[gt(0), le(1)])
    tolerance: float = attrs.field(default=3.0, validator=gt(0))
    side: int = attrs.field(default=1200, validator=ge(32))

    def optimize(self, problem: Problem, starts: Sequence[Candidate]) -> list[Candidate]:
        landscape = problem.around()
        # With mirror=True, regkit poses a second problem whose initial pose is a mirror image.
        mirrored = bool(np.linalg.det(landscape.matrix(landscape.start)) < 0)
        reference, moving = (
            picture.remember((self, flip), partial(self._detect, picture, flip))
            for picture, flip in ((problem.reference, False), (problem.moving, mirrored))
        )
        source, target = self._match(moving, reference)
        flip = np.diag([-1.0 if mirrored else 1.0, 1.0, 1.0])
        fits = _fits(source @ flip[:2, :2], target, landscape.names, self.tolerance / reference.zoom)
        found = [Planar(matrix @ flip) for _, matrix in zip(range(problem.keep), fits, strict=False)]
        # Scoring also brings each into the stage's model and within its limits.
        return [problem.candidate(each) for each in (*found, *(start.transform for start in starts))]

    def _detect(self, picture: Picture, flip: bool) -> Keypoints:
        zoom = min(1.0, self.side / picture.size)
        valid = picture.pixels[picture.mask]
        low, high = np.percentile(valid, [CLIPPED, 100 - CLIPPED])
        if low == high:  # Sparse content, such as stars, lies wholly in the tails.
            low, high = valid.min(), valid.max()
        filled = np.where(picture.mask, picture.pixels, np.median(valid))
        grey = np.clip((filled - low) * (255 / max(high - low, 1e-6)), 0, 255).astype(np.uint8)
        grey, mask = (
            cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)[:, :: -1 if flip else 1]
            for image in (grey, picture.mask.astype(np.uint8))
        )
        mask = cv2.erode(mask, np.ones((2 * CLEARANCE + 1,) * 2, np.uint8))
        # Without precise upscaling, every keypoint is a quarter of a pixel off.
        detector = cv2.SIFT.create(self.keypoints, enable_precise_upscale=True)
        found, descriptors = detector.detectAndCompute(grey, mask)
        points = np.array([keypoint.pt for keypoint in found]).reshape(-1, 2)
        if flip:
            points[:, 0] = grey.shape[1] - 1 - points[:, 0]
        return Keypoints((points + 0.5) / zoom - 0.5, descriptors, zoom)

    def _match(self, moving: Keypoints, reference: Keypoints) -> tuple[Points, Points]:
        if min(len(moving.points), len(reference.points)) < FEWEST:
            return np.empty((0, 2)), np.empty((0, 2))
        pairs = cv2.BFMatcher().knnMatch(moving.descriptors, reference.descriptors, k=2)
        clear = [best for best, second in pairs if best.distance < self.ratio * second.distance]
        # One match to each place, the nearest: many to one would agree on a map that collapses the image.
        clear.sort(key=lambda match: -match.distance)
        kept = {tuple(reference.points[match.trainIdx]): match for match in clear}.values()
        return moving.points[[m.queryIdx for m in kept]], reference.points[[m.trainIdx for m in kept]]


def _fits(source: Points, target: Points, free: Sequence[str], tolerance: float) -> Iterator[Matrix]:
    """The transform that most matches agree on, then that of the rest, and so on, as rivals."""
    while len(source) >= FEWEST:
        # OpenCV seeds its RANSAC afresh in each call, so the same matches give the same fit.
        if {"tilt_x", "tilt_y"} & set(free):
            matrix, agree = cv2.findHomography(source, target, cv2.RANSAC, tolerance)
        else:
            similar = set(free) <= {"angle", "scale", "shift_x", "shift_y"}
            estimate = cv2.estimateAffinePartial2D if similar else cv2.estimateAffine2D
            matrix, agree = estimate(source, target, method=cv2.RANSAC, ransacReprojThreshold=tolerance)
        if matrix is None or np.count_nonzero(agree) < FEWEST:
            return
        matrix = np.vstack([matrix, [0, 0, 1]])[:3]
        if _is_a_view(matrix, source):
            yield matrix
        source, target = (points[agree.ravel() == 0] for points in (source, target))


def _is_a_view(matrix: Matrix, points: Points) -> bool:
    """Whether it neither folds nor mirrors the image where these points are, as a chance fit may."""
    depths = points @ matrix[2, :2] + matrix[2, 2]
    return bool((np.linalg.det(matrix) / depths**3 > 1e-6).all())
