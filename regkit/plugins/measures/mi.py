"""The `mi` measure (Alam, eq. 2.10)."""

import attrs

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
        return histogram.information(histogram.joint(*self.binned(reference, moving, mask)))

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return histogram.spurious_information(*self.binned(reference, moving, mask))

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        joint = histogram.joint(*(pair := self.binned(reference, moving, mask)))
        # What a sample in each cell adds to the score, less a part that its moving value cannot change.
        worth = histogram.logarithm(joint) - histogram.logarithm(joint.sum(axis=1, keepdims=True))
        return histogram.information(joint), *histogram.derivatives(*pair, joint, worth, mask)
