"""Alam's test of fit (section 2.3): are two images' coefficients bivariate normal in small windows?"""

from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regkit.base.arrays import Array, Vector
from regkit.base.checking import checked, mistake
from regkit.base.errors import InputError
from regkit.geometry.transform import Transform
from regkit.inspection.bands import aligned_bands
from regkit.prepared import ImageLike
from regkit.protocols import Decomposition
from regkit.spec import parts
from regkit.spec.parts import Part

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SINGULAR = 1e-9  # The least variance, in any direction, of a window that is more than rounding.


@attrs.frozen(eq=False)
class Normality:
    """A quantile plot, which follows the diagonal if the windows are bivariate normal.

    Attributes:
        quantiles: Of chi-square with two degrees of freedom, one for each sample in a window.
        distances: Each window's squared Mahalanobis distances (eq. 2.7), sorted, as a mean over windows.
        windows: How many there were.
    """

    quantiles: Vector
    distances: Vector
    windows: int

    @property
    def error(self) -> float:
        """The squared departure from the diagonal, as a share. The thesis accepts up to 0.1."""
        return float(np.sum((self.distances - self.quantiles) ** 2) / np.sum(self.quantiles**2))

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """The distances against the quantiles, with the diagonal."""
        from regkit.report.figures import new_figure

        figure = new_figure(4.5, 4.5, into)
        axes = figure.add_subplot(xlabel="chi-square quantile", ylabel="squared Mahalanobis distance")
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        axes.plot(self.quantiles, self.distances, "o")
        axes.set(title=f"{self.windows} windows, squared error {self.error:.1%}", aspect="equal")
        return figure


def normality(
    reference: ImageLike,
    moving: ImageLike,
    transform: Transform | None = None,
    *,
    decomposition: Part[Decomposition] = "curvelet",
    window: int = 5,
) -> Normality:
    """Test what the `conditional-entropy` measure assumes, in windows that tile the overlap.

    Args:
        reference: An array, a path or an `Image`.
        moving: The same. It must be more than a copy, whose coefficients would lie on a line.
        transform: From `moving` to `reference`, unless they are already aligned.
        decomposition: What gives the coefficients. All of its bands are pooled.
        window: Samples along a window's side.
    """
    if checked(window, int, "window") < 3:
        raise mistake("window", f"expected 3 samples or more, not {window}")
    pair = aligned_bands(reference, moving, transform, parts.build("decomposition", decomposition))
    if window > min(pair.mask.shape):
        raise mistake("window", f"the overlap is only {min(pair.mask.shape)} samples across")

    def tiled(bands: Array) -> Array:
        return sliding_window_view(bands, (window, window), axis=(1, 2))[:, ::window, ::window]

    whole, count = tiled(pair.mask[None])[0].all(axis=(2, 3)), window**2
    samples = np.stack([tiled(bands)[:, whole].reshape(-1, count) for bands in pair[:2]], 1, dtype=np.float64)
    samples -= samples.mean(axis=2, keepdims=True)
    covariances = samples @ samples.swapaxes(1, 2) / (count - 1)
    usable = np.linalg.eigvalsh(covariances)[:, 0] > SINGULAR
    if not usable.any():
        raise InputError("no window can be tested: in each, an image is flat or a copy of the other")
    distances = (samples[usable] * np.linalg.solve(covariances[usable], samples[usable])).sum(axis=1)
    quantiles = -2 * np.log1p(-(np.arange(count) + 0.5) / count)
    return Normality(quantiles, np.sort(distances).mean(axis=0), len(distances))
