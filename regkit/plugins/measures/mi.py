"""The `mi` measure (Alam, eq. 2.10)."""

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask, histogram


@attrs.frozen(kw_only=True)
class MutualInformation(histogram.Binning):
    """Mutual information, in nats, as a mean over bands.

    It asks only that one image's value says something about the other's, the same way everywhere. It
    suits smooth images such as PET, and is a poor choice under uneven light.

    Attributes:
        bins: Bins along each axis of the joint histogram. More tell finer shades, and need more samples.
    """

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return histogram.information(
            histogram.joint(
                histogram.Binned(reference, mask, self.bins), histogram.Binned(moving, mask, self.bins)
            )
        )

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return histogram.spurious_information(
            histogram.Binned(reference, mask, self.bins), histogram.Binned(moving, mask, self.bins)
        )

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        """The exact slope. The curvature is the Fisher information of a moving value, given its partner."""
        rows, columns = (
            histogram.Binned(reference, mask, self.bins),
            histogram.Binned(moving, mask, self.bins),
        )
        joint, blur = histogram.joint(rows, columns), histogram.blur_matrix(self.bins)
        # What a sample in each cell adds to the score, less a part that its moving value cannot change.
        worth = (
            blur.T
            @ (histogram.logarithm(joint) - histogram.logarithm(joint.sum(axis=1, keepdims=True)))
            @ blur
        )
        rise = np.diff(worth, axis=2, append=0).ravel()
        corner, down = histogram.cells(rows, columns), rows.upper_share
        slope, curvature = np.zeros((2, *moving.shape), np.float32)
        gain = self.bins - 1
        slope[:, mask] = (rise[corner] * (1 - down) + rise[corner + self.bins] * down) * (gain / down.size)
        fisher = _fisher_information(joint) @ blur * (gain**2 / down.size)
        curvature[:, mask] = fisher.ravel()[corner // self.bins]
        return histogram.information(joint), slope, curvature


def _fisher_information(joint: Array) -> Array:
    """For each reference bin, how sharply it fixes the moving value: 1 / variance in bins, for a normal."""
    rises = np.diff(np.sqrt(np.maximum(joint, 0)), axis=2)
    return np.asarray(4 * np.square(rises).sum(axis=2) / np.maximum(joint.sum(axis=2), 1e-12))
