"""What aligning a stack returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import attrs

from regkit.base.errors import InputError
from regkit.files.faults import PathLike
from regkit.geometry.frame import Frame
from regkit.result import Result
from regkit.stack.means import Means
from regkit.stack.sources import StackLike, open_stack
from regkit.stack.table import write_table
from regkit.stack.writing import write_aligned

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(repr=False)
class StackResult(Sequence[Result]):
    """A `Result` for each frame. To save memory, they hold no images.

    Attributes:
        anchor: The frame that every transform leads to.
        means: Small pictures of the frames' mean, `before` and `after` they were aligned.
        axis: The axis of a file that was said to hold the frames.
        channel_axis: Where an array's channels were said to be.
    """

    _results: tuple[Result, ...]
    anchor: int
    means: Means | None = attrs.field(default=None, kw_only=True, eq=False)
    axis: str | None = attrs.field(default=None, kw_only=True)
    channel_axis: int | None = attrs.field(default=None, kw_only=True)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<StackResult: {len(self)} frames on frame {self.anchor}, {len(self.flagged)} flagged>"

    @property
    def flagged(self) -> list[int]:
        """The frames whose alignment cannot be trusted."""
        return [index for index, result in enumerate(self) if not result.ok]

    @property
    def ok(self) -> bool:
        """True only if every frame's alignment can be trusted."""
        return not self.flagged

    def __bool__(self) -> bool:
        return self.ok

    def write(
        self,
        frames: StackLike,
        path: PathLike,
        *,
        crop: bool = False,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        """Write an aligned stack with all of its channels, planes and metadata.

        Args:
            frames: The stack that was aligned, or another with as many frames of the same size.
            path: The file to write, or a folder for frames that are a file each.
            crop: Whether to keep only the largest rectangle that all trusted frames cover.
            overwrite: Whether to replace a file that exists. An input is never replaced.
            **options: `interpolation`, `labels`, `fill` and `antialias`, as in `regkit.warp`.
        """
        with open_stack(frames, axis=self.axis, channel_axis=self.channel_axis) as stack:
            if len(stack) != len(self):
                raise InputError(f"frames: there are {len(stack)}, but {len(self)} were aligned")
            grid = self[self.anchor].transform.reference or Frame(stack.sample.frame.shape)
            if grid.ndim == 3:
                grid = stack.sample.frame
            elif not (grid.geo or grid.control or grid.sky or grid.anatomy):  # The stack's own scale holds.
                grid = attrs.evolve(stack.sample.frame, shape=grid.shape)
            transforms, trusted = [result.transform for result in self], [result.ok for result in self]
            write_aligned(path, stack, transforms, trusted, grid, crop=crop, overwrite=overwrite, **options)

    def write_table(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write each frame's verdict and transform as CSV. A curved one is given by its nearest affine."""
        write_table(path, self, self.anchor, overwrite=overwrite)

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """The means and the drift, as a matplotlib figure, or `into` one such as `pyplot.figure()`."""
        from regkit.report.figures import chart_figure
        from regkit.stack.plot import drift_chart

        return chart_figure(drift_chart(self, self.means), into)
