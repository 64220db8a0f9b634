"""Whether what matches is fixed to the camera, and is not the scene."""

import math
from functools import partial

import attrs
import numpy as np

from regkit.plugin import (
    Array,
    Findings,
    Objection,
    Overlap,
    Picture,
    Planar,
    Transform,
    block_sums,
    groups_of,
    kernels_for,
    option,
    quantile,
    spread_of,
)
from regkit.plugins.evidence.frames import CELL, RESOLUTION, Frames
from regkit.plugins.evidence.separation import (
    Layer,
    beside_a_pattern,
    has_fringes,
    moving_layer,
    stands_still,
)

_AT_REST = 1.5  # samples from the identity
_NEAR = 5.0  # samples; a layer that moves less is mostly common to both frames
_BACKGROUND = 0.85  # correlation of the usual cell
_IDENTICAL = 1e-6  # of the frames' energy: a smaller difference is rounding
_EXPLAINED = 0.7  # share of the frames' difference that a motion, a bend or a blur must account for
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
_INVERTED = -0.8, 0.1  # a cell's correlation, and the share of such cells under two contrasts of one scene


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
    lying, answer = Frames(reference, moving, Planar()), Frames(reference, moving, transform)
    if not isinstance(transform, Planar) and _has_only_bent(lying.overlap, answer.overlap):
        return Findings()
    motion, spacing = transform(moving.probes) - moving.probes, max(reference.size / RESOLUTION, 1)
    if np.linalg.norm(motion, axis=1).mean() < _AT_REST * spacing:
        return _at_rest(lying, answer, motion.mean(0))
    return _in_motion(lying, answer, spacing)


def _in_motion(lying: Frames, answer: Frames, spacing: float) -> Findings:
    """The answer has left the pattern behind, but may have been pulled by it, or have matched its period."""
    still, found, transform = lying.overlap, answer.overlap, answer.pose
    likeness, answered = _likeness(still), _likeness(found)
    fair = not found.empty and _FAIR[0] < found.correlation < _FAIR[1]
    fringed = fair and not still.empty and has_fringes(still.first[0], still.second[0])
    if likeness < _CLEAR and not fringed:
        return Findings()
    # A scene's correlation is symmetric about its peak, so at rest it is as high as at twice the answer.
    # A pattern adds to it there, unless it also matches under the answer, as rings and stripes can.
    excess, rivalling = (
        likeness - _likeness(lying.at(transform @ transform).overlap),
        likeness > _NEARLY * answered,
    )
    shows = excess >= _CLEAR or fringed or (rivalling and (found.empty or _may_hide_a_scene(found)))
    if not (shows and lying.has_cells):
        return Findings()
    if (layer := moving_layer(*(redrawn := lying.redrawn()))) is None:
        only = likeness > max(0.9 * answered, 0.4)
        return Findings(objections=[_only_a_pattern()], redrawn=redrawn) if only else Findings()
    if torn := _still_in_part(lying, layer):  # a bend may have joined the parts, but for a seam
        return Findings(
            objections=[torn] * bool(np.mean(answer.cells.correlations < _BACKGROUND) > _PART / 2)
        )
    if np.linalg.norm(layer.shift) < _NEAR * spacing:
        redrawn = lying.redrawn(layer.shift)
    centre = lying.moving.centre
    if (
        rivalling
        and layer.is_broad
        and np.linalg.norm(layer.transform(centre) - transform(centre)) > 2 * spacing
    ):
        objection = _behind_a_pattern(layer, lying.reference)
        return Findings(objections=[objection], rivals=[layer.transform], redrawn=redrawn)
    pulled = fringed or excess > _STRONG or likeness > 0.95 * answered
    return Findings(rivals=[layer.transform] * pulled, redrawn=redrawn)


def _at_rest(lying: Frames, answer: Frames, motion: Array) -> Findings:
    """The answer is taken as it is, so that its last fraction of a pixel does not pass for a second layer."""
    if (still := answer.overlap).empty:
        return Findings()
    if still.correlation < _BACKGROUND and _shares_only_shading(answer):
        return Findings(objections=[_only_a_pattern()])
    if _differs_harmlessly(lying, answer):
        return Findings()
    if not (only := _shares_only_a_pattern(answer)) and still.correlation < _STRONG:
        return Findings()  # such as two sensors, which share no pattern
    redraw = partial(answer.redrawn, pose=lying.pose)
    if (layer := moving_layer(*answer.redrawn())) is None:
        return Findings(objections=[_only_a_pattern()] * only, redrawn=redraw())
    if _is_the_pattern(layer.shift, motion, still.spacing):  # it may still have held the answer back
        return Findings(rivals=[answer.pose], redrawn=redraw(motion))
    if torn := _still_in_part(answer, layer):
        return Findings(objections=[torn])
    if layer.share < _THINGS and stands_still(*answer.finely):
        return Findings()
    # A thing that moves across a background which is otherwise the same accounts for what is unexplained.
    objections = [_only_a_pattern()] if only and quantile(answer.cells.correlations) < _BACKGROUND else []
    return Findings(
        objections=[_behind_a_pattern(layer, answer.reference)] if layer.is_broad else objections,
        rivals=[layer.transform @ answer.pose],
        redrawn=redraw(layer.shift if np.linalg.norm(layer.shift) < _NEAR * still.spacing else None),
    )


def _differs_harmlessly(lying: Frames, answer: Frames) -> bool:
    """Whether noise, a slight motion, an inverted contrast or a blur is all. No pattern does those last."""
    return bool(
        not _may_hide_a_scene(answer.overlap)
        or _has_only_moved(lying.overlap)
        or not answer.has_cells
        or np.mean(answer.cells.correlations < _INVERTED[0]) > _INVERTED[1]
        or _has_only_blurred(answer.overlap)
        or not (lying.overlap.empty or _may_hide_a_scene(lying.overlap))  # the answer's own misfit was all
    )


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
    slopes = np.stack([block_sums(left * each, CELL).ravel() for each in along], axis=1)
    tensors = np.array([[block_sums(a * b, CELL).ravel() for a in along] for b in along]).T
    moved = np.einsum("ni,nij,nj->", slopes, np.linalg.pinv(tensors, hermitian=True), slopes)
    return bool(moved >= _EXPLAINED * np.vdot(left, left))


def _has_only_bent(lying: Overlap, bent: Overlap) -> bool:
    """Whether a bend explains how the frames differ. Its slight misfit would pass for a layer that moves."""
    if lying.empty or bent.empty:
        return False
    return 1 - bent.correlation < (1 - _EXPLAINED) * (1 - lying.correlation)


def _has_only_blurred(still: Overlap) -> bool:
    """Whether a blur of one frame explains how the other differs from it."""
    kernels, bands, left = kernels_for(2), (still.first[0], still.second[0]), _difference(still)
    for sharp, soft in (bands, bands[::-1]):
        blurs = np.array([sharp, *(kernels.blur(sharp, sigma) for sigma in (1, 2, 4))]).reshape(4, -1)
        rest = soft.ravel() - np.linalg.lstsq(blurs @ blurs.T, blurs @ soft.ravel())[0] @ blurs
        if rest.var() / soft.var() < (1 - _EXPLAINED) * left.var() / still.first.var():
            return True
    return False


def _difference(overlap: Overlap) -> Array:
    first, second = overlap.first[0], overlap.second[0]
    return np.asarray(first - second * np.float32(np.vdot(first, second) / (np.vdot(second, second) + 1e-20)))


def _is_the_pattern(layer: Array, motion: Array, spacing: float) -> bool:
    """Behind a scene that has moved a little, and been followed, the pattern seems to move the other way."""
    length, reach = float(np.linalg.norm(motion)), float(np.linalg.norm(layer))
    return bool(length > 0.2 * spacing and reach < 3 * spacing and layer @ motion < -0.5 * length * reach)


def _shares_only_a_pattern(frames: Frames) -> bool:
    """Whether much of both frames is unexplained, and what does match is unlike a scene.

    Views of one scene agree better at coarse scales than at fine ones, and in strong detail than in faint.
    """
    cells = frames.cells
    explained = max(energy @ cells.correlations**2 / (energy.sum() + 1e-30) for energy in cells.energies)
    if explained > 0.65:  # a strong pattern, like an overlay or a stop, leaves the scenes bare beside it
        share, agreement = beside_a_pattern(*frames.finely)
        return share > _BARE[0] and agreement < _BARE[1]
    if explained < 0.45 and quantile(cells.correlations) > max(0.25, 1.8 * frames.overlap.correlation):
        return True
    fine, coarse = frames.look(3 * RESOLUTION), frames.look(32)
    return not (fine.empty or coarse.empty) and fine.correlation > max(0.35, abs(coarse.correlation) + 0.15)


def _shares_only_shading(frames: Frames) -> bool:
    """Whether the frames match from afar, and not at all in anything sharper than a lamp's falloff."""

    def shares_detail(look: Overlap) -> bool:
        inner = kernels_for(2).erode(look.mask, _RIM) > 0  # at the frame's edge, a slope is bent into a ridge
        a, b = ((band - kernels_for(2).blur(band, 2))[inner] for band in (look.first[0], look.second[0]))
        return bool(abs(a @ b) * math.sqrt(len(a)) >= _SHARED * np.linalg.norm(a) * np.linalg.norm(b))

    if shares_detail(frames.overlap):
        return False
    afar = frames.look(48)
    return not afar.empty and afar.correlation > _FAIR[0] and not shares_detail(afar)


def _still_in_part(frames: Frames, layer: Layer) -> Objection | None:
    """One solid part stands still, and another moves beside it. A pattern is scattered, or lies over all."""
    cells = frames.cells
    if not len(still := cells.centres[cells.correlations > _SAME]):
        return None
    # Within the part that moves, stray cells match too: those whose edges run along the motion.
    still = still[groups_of(np.linalg.norm(still[:, None] - still, axis=2) < 1.2 * cells.side) == 0]
    share = len(still) / len(cells.centres)
    if not _PART < share < 1 - _PART or len(still) * cells.side**2 < _SOLID * spread_of(still):
        return None
    moved = frames.at(layer.transform)
    if moved.overlap.empty or (moved.cells.correlations > _BACKGROUND).sum() < _PART / 2 * len(cells.centres):
        return None  # the pattern lies over the part that moves as well
    return Objection(
        f"Two parts move differently: {share:.0%} of the frame stands still, and another part moves by "
        f"{frames.reference.ruler.shift(layer.shift)}; choose one with {option('reference_mask')}.",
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
