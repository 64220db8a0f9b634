"""The `joint-entropy` measure (Alam, eq. 2.11)."""

import attrs

from regkit.plugin import Bands, Mask, histogram


@attrs.frozen(kw_only=True)
class JointEntropy(histogram.Binning):
    """Minus the joint entropy, in nats, as a mean over bands.

    It is also high wherever the overlap is plain, so `mi` is the better choice unless the images start close.

    Attributes:
        bins: Bins along each axis of the joint histogram. More tell finer shades, and need more samples.
    """

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        rows, columns = (
            histogram.Binned(reference, mask, self.bins),
            histogram.Binned(moving, mask, self.bins),
        )
        return -histogram.entropy(histogram.joint(rows, columns))

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """Unrelated images' entropies add, less what they seem to share when samples are few."""
        rows, columns = (
            histogram.Binned(reference, mask, self.bins),
            histogram.Binned(moving, mask, self.bins),
        )
        return histogram.spurious_information(rows, columns) - rows.entropy() - columns.entropy()
