"""The `joint-entropy` measure (Alam, eq. 2.11)."""

import attrs

from regkit.plugin import Array, Bands, Mask, histogram


@attrs.frozen(kw_only=True)
class JointEntropy(histogram.Binning):
    """Minus the joint entropy, in nats, as a mean over bands.

    It is also high wherever the overlap is plain, so `mi` is the better choice unless the images start close.

    Attributes:
        bins: Bins along each axis of the joint histogram. More tell finer shades, and need more samples.
    """

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return -histogram.entropy(histogram.joint(*self.binned(reference, moving, mask)))

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """Unrelated images' entropies add, less what they seem to share when samples are few."""
        rows, columns = self.binned(reference, moving, mask)
        return histogram.spurious_information(rows, columns) - rows.entropy() - columns.entropy()

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        joint = histogram.joint(*(pair := self.binned(reference, moving, mask)))
        return -histogram.entropy(joint), *histogram.derivatives(
            *pair, joint, histogram.logarithm(joint), mask
        )
