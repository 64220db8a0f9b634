"""Whether what matches is fixed to the camera, and is not the scene."""

import math
from functools import partial

import attrs
import numpy as np

from regkit.plugin import (
    Array,
    BandPass,
    Cells,
    Findings,
    Grey,
    Mask,
    Objection,
    Overlap,
    Picture,
    Planar,
    Transform,
    block_sums,
    compose,
    kernels_for,
    option,
    spread_of,
)
from regkit.plugins.evidence.separation import (
    Layer,
    beside_a_pattern,
    has_fringes,
    moving_layer,
    separated,
    stands_still,
)

_RESOLUTION = 128  # samples across
_CELL = 10  # samples along a cell's side
_LARGEST = 1024  # pixels across; larger frames are reduced to this before they are separated
_AT_REST = 1.5  # samples from the identity
_NEAR = 5.0  # samples; a layer that moves less is mostly common to both frames
_BACKGROUND = 0.85  # correlation of the usual cell
_IDENTICAL = 1e-6  # of the frames' energy: a smaller difference is rounding
_MOVED = 0.7  # share of the frames' difference
_CLEAR = 0.08  # likeness by which a pattern must show
_FAIR = 0.45, 0.9  # correlations of an answer that fringes may have pulled aside
_SAME = 0.93  # correlation of a cell that stands still
_PART = 0.22  # share of the frame
_SOLID = 0.8  # share of the box about it that a part fills
_CHANCE = 0.15  # correlation that a few bright things may have by chance
_NEARLY = 0.6  # of the answer's correlation: frames that match this well as they lie rival it
_STRONG = 0.2  # of the correlation: a pattern that has this much pulls an answer aside
_ODD = 5.0  # standard deviations of the correlation's odd part, which still frames do not reach
_WHITE = 0.5  # most energy of a difference's coarser band, over its finer one's, if it is only noise
_THINGS = 0.18  # share of the frame; a layer with less may be a few things that cross a still scene
_RIM = 6  # samples
_SHARED = 9.0  # a correlation times the root of its samples; between frames of noise, its spread is about 2.5
_BARE = 0.35, 0.2  # a share of the frame beside the pattern, and the agreement under which it is unrelated
_INVERTED = (
    -0.8,
    0.1,
)  # a cell's correlation, and the share of such cells that shows two contrasts of one scene


@attrs.frozen
class FixedPattern:
    """Tells the scene from banding, hot pixels, dust, shading, a field stop or a watermark.

    All of those match where the frames lie on each other, so it looks only at frames of one size. If a scene
    moves behind the pattern, it hands back both frames without the pattern, to be aligned again. It objects
    if they share nothing else. A scene that stands still passes.
    """

    def for_dimension(self, ndim: int) -> "FixedPattern":
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        if reference.ndim != 2 or reference.shape != moving.shape or reference.is_redrawn:
            return None
        return Findings(closer=partial(_examine, reference, moving, transform))


def _examine(reference: Picture, moving: Picture, transform: Transform) -> Findings:
    spacing, motion = max(reference.size / _RESOLUTION, 1), transform(moving.probes) - moving.probes
    if np.linalg.norm(motion, axis=1).mean() < _AT_REST * spacing:
        return _at_rest(reference, moving, transform, motion.mean(0))
    still, found = (_look(reference, moving, pose) for pose in (Planar(), transform))
    likeness, fair = _likeness(still), not found.empty and _FAIR[0] < found.correlation < _FAIR[1]
    fringed = fair and not still.empty and has_fringes(still.first[0], still.second[0])
    if likeness < _CLEAR and not fringed:
        return Findings()
    # A scene's correlation is symmetric about its peak, so at rest it is as high as at twice the answer.
    # A pattern adds to it there, unless it also matches under the answer, as rings and stripes can.
    beyond = _look(reference, moving, transform @ transform)
    excess, answered = likeness - _likeness(beyond), _likeness(found)
    rivalling = likeness > _NEARLY * answered
    if excess < _CLEAR and not (fringed or (rivalling and (found.empty or _may_hide_a_scene(found)))):
        return Findings()
    if still.empty or not len((cells := still.cells(_CELL)).centres):
        return Findings()
    redrawn = _redrawn(reference, moving, Planar(), cells)
    if (layer := moving_layer(*redrawn)) is None:
        only = likeness > max(0.9 * answered, 0.4)
        return Findings(objections=[_only_a_pattern()], redrawn=redrawn) if only else Findings()
    if torn := _still_in_part(cells, layer, reference, moving):
        return Findings(objections=[torn])
    if np.linalg.norm(layer.shift) < _NEAR * spacing:
        redrawn = _redrawn(reference, moving, Planar(), cells, layer.shift)
    if (
        np.linalg.norm(layer.transform(moving.centre) - transform(moving.centre)) > 2 * spacing
        and rivalling
        and layer.is_broad
    ):
        return Findings(
            objections=[_behind_a_pattern(layer, reference)], rivals=[layer.transform], redrawn=redrawn
        )
    pulled = fringed or excess > _STRONG or likeness > 0.95 * answered
    return Findings(rivals=[layer.transform] * pulled, redrawn=redrawn)


def _at_rest(reference: Picture, moving: Picture, transform: Transform, motion: Array) -> Findings:
    """The answer is taken as it is, so that its last fraction of a pixel does not pass for a second layer."""
    still = _look(reference, moving, transform)
    if still.empty:
        return Findings()
    if still.correlation < _BACKGROUND and _shares_only_shading(reference, moving, transform, still):
        return Findings(objections=[_only_a_pattern()])
    if not _may_hide_a_scene(still) or _has_only_moved(_look(reference, moving, Planar())):
        return Findings()
    if not len((cells := still.cells(_CELL)).centres):  # a mask may leave only thin lines
        return Findings()
    # No pattern is dark in one frame and bright in the other, or goes out of focus.
    if np.mean(cells.correlations < _INVERTED[0]) > _INVERTED[1] or _has_only_blurred(still):
        return Findings()
    only = _shares_only_a_pattern(still, cells, reference, moving, transform)
    if not only and still.correlation < _STRONG:  # such as two sensors, which share no pattern
        return Findings()
    layer = moving_layer(*_redrawn(reference, moving, transform, cells))
    if layer is not None and _is_the_pattern(layer.shift, motion, still.spacing):
        # It may still have held the answer back.
        return Findings(rivals=[transform], redrawn=_redrawn(reference, moving, Planar(), cells, motion))
    if layer is not None and (torn := _still_in_part(cells, layer, reference, moving)):
        return Findings(objections=[torn])
    few = layer is not None and layer.share < _THINGS
    if few and stands_still(*_frames(reference, moving, transform, cells, still.spacing / 2)):
        return Findings()
    near = layer is not None and np.linalg.norm(layer.shift) < _NEAR * still.spacing
    redrawn = _redrawn(reference, moving, Planar(), cells, layer.shift if layer and near else None)
    if layer is None:
        return Findings(objections=[_only_a_pattern()] * only, redrawn=redrawn)
    # A thing that moves across a background which is otherwise the same accounts for what is unexplained.
    objections = [_only_a_pattern()] if only and np.median(cells.correlations) < _BACKGROUND else []
    objections = [_behind_a_pattern(layer, reference)] if layer.is_broad else objections
    return Findings(objections=objections, rivals=[layer.transform @ transform], redrawn=redrawn)


def _look(reference: Picture, moving: Picture, pose: Transform, resolution: int = _RESOLUTION) -> Overlap:
    return Overlap(reference, moving, pose, BandPass(), resolution, afresh=True)


def _likeness(overlap: Overlap) -> float:
    """The bands' correlation, or that of their signs, in which a faint pattern counts like a bright one."""
    if overlap.empty:
        return 0.0
    return max(float(np.sign(overlap.agreement).sum()) / overlap.count, overlap.correlation - _CHANCE)


def _may_hide_a_scene(still: Overlap) -> bool:
    """Whether the frames differ by more than noise, or a layer moves.

    A pattern adds the same to the correlation at opposite shifts, so its odd part shows only what moves.
    """
    odd = still.shifted - np.roll(still.shifted[::-1, ::-1], 1, (0, 1))
    if (left := _difference(still)).var() < _IDENTICAL * still.first.var():
        return False
    coarse = kernels_for(2).blur(left, 1.5)
    return bool(odd.max() > _ODD * odd.std() or coarse.var() > _WHITE * (left - coarse).var())


def _has_only_moved(lying: Overlap) -> bool:
    """Whether a small motion of each cell explains how the frames differ. Then nothing has stayed put."""
    if lying.empty:
        return False
    left = _difference(lying)
    along = np.gradient(lying.first[0] - left / 2)
    slopes = np.stack([block_sums(left * each, _CELL).ravel() for each in along], axis=1)
    tensors = np.array([[block_sums(a * b, _CELL).ravel() for a in along] for b in along]).T
    moved = np.einsum("ni,nij,nj->", slopes, np.linalg.pinv(tensors, hermitian=True), slopes)
    return bool(moved >= _MOVED * np.vdot(left, left))


def _has_only_blurred(still: Overlap) -> bool:
    """Whether a blur of one frame explains how the other differs from it."""
    kernels, bands, left = kernels_for(2), (still.first[0], still.second[0]), _difference(still)
    for sharp, soft in (bands, bands[::-1]):
        blurs = np.array([sharp, *(kernels.blur(sharp, sigma) for sigma in (1, 2, 4))]).reshape(4, -1)
        rest = soft.ravel() - np.linalg.lstsq(blurs @ blurs.T, blurs @ soft.ravel())[0] @ blurs
        if rest.var() / soft.var() < (1 - _MOVED) * left.var() / still.first.var():
            return True
    return False


def _difference(overlap: Overlap) -> Array:
    first, second = overlap.first[0], overlap.second[0]
    return np.asarray(first - second * np.float32(np.vdot(first, second) / (np.vdot(second, second) + 1e-20)))


def _redrawn(
    reference: Picture, moving: Picture, pose: Transform, cells: Cells, shift: Array | None = None
) -> tuple[Picture, Picture]:
    """Both pictures, the moving one after `pose`, without what they have in common."""
    stride = max(math.sqrt(math.prod(reference.shape)) / _LARGEST, 1)
    first, second, valid = _frames(reference, moving, pose, cells, stride)
    first, second = separated(first, second, None if shift is None else shift / stride)
    grid = compose(scale=stride)
    return reference.redrawn(first, valid, grid), moving.redrawn(second, valid, grid)


def _frames(
    reference: Picture, moving: Picture, pose: Transform, cells: Cells, stride: float
) -> tuple[Grey, Grey, Mask]:
    """Both pictures in one unit, the moving one after `pose`, and where both are valid."""
    stride = max(stride, 1)
    shape, grid = tuple(int(side / stride) for side in reference.shape), compose(scale=stride)
    back = pose.inverse @ Planar(grid)
    mappings = grid, back.matrix if isinstance(back, Planar) else back.map_pixels(shape)
    frames, valid = [], np.ones(shape, bool)
    as_they_lie = stride == 1 and (pose(moving.probes) == moving.probes).all()
    for picture, mapping in zip((reference, moving), mappings, strict=True):
        pixels, weight = picture.sample(mapping, shape, stride)
        valid &= weight > 200
        if as_they_lie:  # unblurred, hot pixels are easier to tell
            pixels = np.where(picture.mask, picture.pixels, pixels)
        frames.append(pixels)
    # The pattern is equally strong in both, so the cells that it rules give the ratio of their units.
    same = cells.energies[:, cells.correlations > 0.98]
    gain = math.sqrt(np.median(same[0] / same[1])) if same.shape[1] >= 4 else moving.unit / reference.unit
    return frames[0], frames[1] * np.float32(gain), valid


def _is_the_pattern(layer: Array, motion: Array, spacing: float) -> bool:
    """Behind a scene that has moved a little, and been followed, the pattern seems to move the other way."""
    length, reach = float(np.linalg.norm(motion)), float(np.linalg.norm(layer))
    return bool(length > 0.2 * spacing and reach < 3 * spacing and layer @ motion < -0.5 * length * reach)


def _shares_only_a_pattern(
    still: Overlap, cells: Cells, reference: Picture, moving: Picture, pose: Transform
) -> bool:
    """Whether much of both frames is unexplained, and what does match is unlike a scene.

    Views of one scene agree better at coarse scales than at fine ones, and in strong detail than in faint.
    """
    explained = max(energy @ cells.correlations**2 / (energy.sum() + 1e-30) for energy in cells.energies)
    if (
        explained > 0.65
    ):  # a strong pattern, like an overlay or a field stop, leaves the scenes bare beside it
        share, agreement = beside_a_pattern(*_frames(reference, moving, pose, cells, still.spacing / 2))
        return share > _BARE[0] and agreement < _BARE[1]
    usual = float(np.median(cells.correlations))
    if explained < 0.45 and usual > max(0.25, 1.8 * still.correlation):
        return True
    fine, coarse = (_look(reference, moving, pose, resolution) for resolution in (3 * _RESOLUTION, 32))
    return not (fine.empty or coarse.empty) and fine.correlation > max(0.35, abs(coarse.correlation) + 0.15)


def _shares_only_shading(reference: Picture, moving: Picture, pose: Transform, still: Overlap) -> bool:
    """Whether the frames match from afar, and not at all in anything sharper than a lamp's falloff."""

    def shares_detail(look: Overlap) -> bool:
        inner = kernels_for(2).erode(look.mask, _RIM) > 0  # at the frame's edge, a slope is bent into a ridge
        a, b = ((band - kernels_for(2).blur(band, 2))[inner] for band in (look.first[0], look.second[0]))
        return bool(abs(a @ b) * math.sqrt(len(a)) >= _SHARED * np.linalg.norm(a) * np.linalg.norm(b))

    if shares_detail(still):
        return False
    afar = _look(reference, moving, pose, 48)
    return not afar.empty and afar.correlation > _FAIR[0] and not shares_detail(afar)


def _still_in_part(cells: Cells, layer: Layer, reference: Picture, moving: Picture) -> Objection | None:
    """One solid part stands still, and another moves beside it. A pattern is scattered, or lies over all."""
    still = cells.centres[cells.correlations > _SAME]
    share = len(still) / len(cells.centres)
    if not _PART < share < 1 - _PART or len(still) * cells.side**2 < _SOLID * spread_of(still):
        return None
    moved = _look(reference, moving, layer.transform)
    if moved.empty or np.count_nonzero(moved.cells(_CELL).correlations > _BACKGROUND) < _PART / 2 * len(
        cells.centres
    ):
        return None  # the pattern lies over the part that moves as well
    return Objection(
        f"Two parts move differently: {share:.0%} of the frame stands still, and another part moves by "
        f"{reference.ruler.shift(layer.shift)}; choose one with {option('reference_mask')}.",
        "ambiguous",
    )


def _only_a_pattern() -> Objection:
    return Objection(
        "The frames share only what is fixed to the camera, such as shading, dust or an overlay; if they do "
        f"show one scene, correct that or leave it out with {option('reference_mask')}."
    )


def _behind_a_pattern(layer: Layer, reference: Picture) -> Objection:
    return Objection(
        "One layer stands still, as a pattern fixed to the camera does, and another moves by about "
        f"{reference.ruler.shift(layer.shift)}; correct the pattern, or leave out the layer "
        f"that is not the scene with {option('reference_mask')}.",
        "ambiguous",
    )
