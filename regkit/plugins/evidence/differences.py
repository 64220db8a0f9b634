"""What is left when one image is taken from another of its kind."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import (
    Array,
    BandPass,
    BlockMatches,
    Cells,
    Findings,
    Objection,
    Overlap,
    Picture,
    Points,
    Transform,
    error_of,
    groups_of,
    kernels_for,
    option,
    quantile,
)

# For images, and for volumes.
_RESOLUTION = {2: 160, 3: 48}  # samples across
_CELL = {2: 12, 3: 6}  # samples along a cell's side
_COARSE = 4.0  # pixels from one sample to the next, past which patches at full size are looked at too
_MOST_CELLS = 256  # that are fitted; more would only cost time

# Correlations of a cell.
_PLACED = 0.75  # from here on its offset can be read
_ALIKE = 0.93
_CLEAN = 0.97  # below this, what differs between the images is no mere noise, and may lean one way
_SAME = 0.94  # the two differ by little but noise
_DIFFERENT = 0.6
_FEWEST = 6

_COVERED = 0.75  # share of the detail that must be placed, before the cells alone give the error
_LEVEL = 1.6  # factor within which cells of noise are equally strong
_RICH = 0.25  # of the energy of the cells that match: less may be noise, or blank
_SOME, _MUCH = 0.1, 0.25  # shares of the cells, or of the tiles
_PART = 0.2  # the share that makes a part which moves on its own
_EVEN = 0.3  # share by which uneven light may change the contrast
_JUMP = 1.6  # samples between the offsets of two parts, where they meet


@attrs.frozen
class Differences:
    """Takes a close look at the grey values, where the two images are of one kind.

    It measures the error far more finely than edges can. It objects if a large part moves on its own, or
    if the images are the same in one part and unrelated in another, like two pages with one letterhead.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings:
        return Findings(closer=lambda: _examine(reference, moving, transform))


def _examine(reference: Picture, moving: Picture, transform: Transform) -> Findings:
    ndim = reference.ndim
    overlap = Overlap(reference, moving, transform, BandPass(), _RESOLUTION[ndim], afresh=True)
    if overlap.empty or not len((cells := overlap.cells(_CELL[ndim])).centres):  # thin lines fill no cell
        return Findings()
    least, most = _error(cells)
    if most < math.inf and overlap.spacing > _COARSE:
        patches = [
            p.cells(2 * _CELL[ndim]) for p in Overlap.patches(reference, moving, transform, BandPass())
        ]
        if patches and (finer := _error(Cells.joined(patches)))[1] < math.inf:
            # The patches stand for the whole only as far as the coarse look cannot tell them from it.
            least = most = max(finer[1], least - 0.02 * overlap.spacing)
    if ndim == 3:  # a volume has too few cells across to tell parts from a body's outline
        return Findings(error=(least, most))
    objection = _torn(overlap, cells, reference) or _partly_unrelated(overlap, cells, reference)
    return Findings(error=(least, most), objections=[objection] if objection else [])


def _error(cells: Cells) -> tuple[float, float]:
    """The least and the most that the error may be. Cells that do not match may be off by any amount."""
    if not len(cells.centres):
        return 0.0, math.inf
    placed, detail = np.abs(cells.correlations) > _PLACED, cells.energies.prod(0) ** 0.25
    low, usual, high = quantile(detail, (0.1, 0.5, 0.7))
    if high < _LEVEL * low:  # most cells hold only noise, which has no place
        detail = np.maximum(detail - _LEVEL * usual, 0) if detail.max() > 2 * _LEVEL * usual else detail
    if detail[placed].sum() <= _COVERED * detail.sum():
        return 0.0, math.inf
    (chosen,) = np.nonzero(placed)
    error = error_of(cells.matches(chosen[np.argsort(-detail[chosen])[:_MOST_CELLS]]))
    return error, error if quantile(np.abs(cells.correlations[chosen])) > _CLEAN else math.inf


def _rich(cells: Cells, matching: Array) -> Array:
    """The cells in which both images have about as much detail as each other, and as the matching ones."""
    energies = cells.energies / (quantile(cells.energies[:, matching])[:, None] + 1e-30)
    return np.asarray((energies.min(0) > _RICH) & (energies.max(0) < 2.5 * energies.min(0)))


def _is_mixed(cells: Cells, bar: float) -> bool:
    """Whether some cells match this well, and many others that have detail do not."""
    alike = cells.correlations > bar
    return bool(
        np.count_nonzero(alike) >= _FEWEST
        and (rich := _rich(cells, alike)).any()
        and alike[rich].mean() < 1 - _SOME
    )


def _is_one_sensor(cells: Cells) -> bool:
    """Whether the cells that match have one contrast. Between sensors, each edge has its own."""
    alike = np.abs(cells.correlations) > _ALIKE
    gains = np.sign(cells.correlations[alike]) * np.sqrt(np.divide(*cells.energies[:, alike]))
    return bool(np.mean(np.abs(gains - quantile(gains)) < _EVEN * quantile(gains)) > 1 - _MUCH)


def _partly_unrelated(overlap: Overlap, cells: Cells, reference: Picture) -> Objection | None:
    if not _is_mixed(cells, _ALIKE) or not _is_one_sensor(cells):
        return None
    # Any two edges, or lines of text, match across their grain. Only the same ones match along it.
    alike = cells.correlations > _ALIKE
    own = [overlap.cells(_CELL[reference.ndim], (at, at)).tensors for at in (0, 1)]
    along = np.linalg.eigh(own[0] + own[1])[1][..., 0]
    first, second, shared = (np.einsum("ni,nij,nj->n", along, each, along) for each in (*own, cells.tensors))
    cells = cells._replace(
        energies=np.array([first, second]), correlations=shared / np.sqrt(first * second + 1e-30)
    )
    same = cells.correlations > _SAME
    if np.count_nonzero(same) < _FEWEST or not (rich := _rich(cells, same)).any():
        return None
    differs = rich & (cells.correlations < _DIFFERENT)
    # Real change, or another sensor, leaves many cells between the two.
    if same[rich].mean() < _SOME or differs[rich].mean() < _PART or (same | differs)[rich].mean() < 1 - _MUCH:
        return None
    jump, moved = _elsewhere(overlap, cells, differs, along)
    if (share := moved[rich | (alike & same)].mean()) >= _PART:
        return _parted(share, cells.centres[moved], jump, reference)
    if (differs & ~moved)[rich].mean() < _MUCH:
        return None
    return Objection(
        f"The images are the same in places, but {differs[rich].mean():.0%} of their detail is unrelated, "
        f"{_where(cells.centres[differs], reference)}; if they do show one scene, leave out what has changed "
        f"with {option('reference_mask')}."
    )


def _elsewhere(overlap: Overlap, cells: Cells, differs: Array, along: Points) -> tuple[Array, Array]:
    """The offset at which the cells that differ match best, and those that then match `along` their grain."""
    first, second, kernels = overlap.first[0], overlap.second[0], kernels_for(overlap.mask.ndim)
    side, to_samples = _CELL[first.ndim], np.linalg.inv(overlap.to_reference)
    middles = tuple(np.rint(cells.centres @ to_samples[:-1, :-1].T + to_samples[:-1, -1]).astype(int).T[::-1])
    part, shape = np.zeros_like(first), np.array(first.shape)
    part[tuple(places[differs] for places in middles)] = 1
    spectra = kernels.spectrum(np.array([first * kernels.dilate(part, side // 2), second]), first.shape)
    products = kernels.from_spectrum(spectra[1] * spectra[0].conj(), first.shape)
    offset = (np.unravel_index(products.argmax(), first.shape) + shape // 2) % shape - shape // 2
    second = np.roll(second, -offset, tuple(range(first.ndim)))
    slopes = np.array(kernels.gradients(np.array([first, second]))).swapaxes(0, 1)

    def product(a: Array, b: Array) -> Array:
        tensors = np.array([[kernels.mean(x * y, side)[middles] for x in a] for y in b])
        return np.asarray(np.einsum("ni,ijn,nj->n", along, tensors, along))

    own, other, shared = (product(slopes[a], slopes[b]) for a, b in ((0, 0), (1, 1), (0, 1)))
    return offset[::-1] * overlap.spacing, differs & (shared > _PLACED * np.sqrt(np.abs(own * other)))


def _torn(overlap: Overlap, cells: Cells, reference: Picture) -> Objection | None:
    """Two large parts each match well, at offsets that jump where they meet."""
    # Where the contrast is inverted, a tile matches best beside its place.
    if not _is_mixed(cells, _ALIKE) or np.mean(cells.correlations < -_ALIKE) > _SOME:
        return None
    tiles = overlap.tiles
    parts = _two_parts(tiles, tiles.heights > 0.85)
    if parts is None:
        return None
    first, second, jump = parts
    return _parted(len(second) / (len(first) + len(second)), tiles.centres[second], jump, reference)


def _parted(share: float, centres: Points, jump: Array, reference: Picture) -> Objection:
    return Objection(
        f"Two parts move differently: {share:.0%} of the detail, {_where(centres, reference)}, "
        f"lies {reference.ruler.shift(-jump)} from the rest; choose one with {option('reference_mask')}.",
        "ambiguous",
    )


def _two_parts(tiles: BlockMatches, good: Array) -> tuple[Array, Array, Array] | None:
    """The two largest groups of good tiles whose offsets change smoothly, and the jump between them."""
    (chosen,) = np.nonzero(good)
    if len(chosen) < max(_MUCH * len(good), 8):
        return None
    centres, offsets = tiles.centres[chosen], tiles.offsets[chosen]
    apart = np.abs(centres[:, None] - centres).max(2) / tiles.side
    gaps = offsets - offsets[:, None]
    # A gap counts only across the edges that both tiles hold.
    lengths = np.einsum("ijk,ikl,ijl->ij", gaps, tiles.precisions[chosen], gaps)
    lengths = np.sqrt(np.minimum(np.minimum(lengths, lengths.T), (gaps * gaps).sum(2) / tiles.spacing**2))
    groups = groups_of((apart < 1.5) & (lengths < _JUMP / 1.6))
    first, second = groups == 0, groups == 1
    seam = (apart < 2.5) & np.outer(first, second)
    if second.mean() < _PART or np.count_nonzero(seam) < 4 or quantile(lengths[seam]) < _JUMP:
        return None
    return chosen[first], chosen[second], quantile(gaps[seam].T)


def _where(points: Points, reference: Picture) -> str:
    middle = np.linalg.solve(reference.from_image, [*points.mean(0), 1])[:-1]
    return f"around ({', '.join(f'{part:.0f}' for part in middle)})"
