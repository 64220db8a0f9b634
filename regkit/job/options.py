"""The options that `regkit register` takes as flags, and `regkit run` from a spec's [run] table."""

from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import attrs
from cyclopts import Parameter

from regkit.base.errors import SpecError
from regkit.job.flags import (
    ANTIALIAS,
    AS_LIMITS,
    AS_MODEL,
    AS_TEXT,
    CHANNEL,
    FILL,
    OUTPUTS,
    READING,
    SEARCH,
    WARPING,
    WHOLE,
    Page,
)
from regkit.spec.options import Options
from regkit.warping import CanvasName, Interpolation

WARP_OPTIONS = ("interpolation", "labels", "fill", "canvas", "antialias")
FOR_IMAGES = (*WARP_OPTIONS, "valid", "georeferencing_only", "force")


@Parameter(name="*")
@attrs.frozen(kw_only=True)
class Search:
    """The flags for `Options` that every command which aligns files has.

    An option that is not given is None or False, so that one given at its default value can replace a spec's.

    Args:
        model: The answer's family, such as rigid, or with options deformable,stiffness=10. By default
            the pipeline chooses.
        limits: Ranges, as in angle=10,scale=0.9:1.1,shift=20. One number means plus or minus.
        seed: For optimizers that draw random numbers. The default is 0.
        tolerance: The mean error, in pixels or a volume's mm, that an answer must be under. By default 1%
            of the size.
        channel_axis: The axis of a .npy, HDF5 or Zarr array that holds channels.
    """

    model: Annotated[str | dict[str, Any] | None, SEARCH, AS_MODEL] = None
    limits: Annotated[dict[str, Any] | None, SEARCH, AS_LIMITS] = None
    seed: Annotated[int | None, SEARCH, WHOLE] = None
    tolerance: Annotated[float | None, SEARCH] = None
    channel_axis: Annotated[int | None, READING, WHOLE] = None

    @cached_property
    def options(self) -> Options:
        """Those that are fields of `Options`, checked."""
        given = self.changed(*(name for name in attrs.fields_dict(Options) if hasattr(self, name)))
        return Options(**{name: getattr(self, name) for name in given})

    def changed(self, *names: str) -> list[str]:
        """Those of these options, or of all, that are not at their defaults."""
        fields = attrs.fields_dict(type(self))
        return [name for name in names or fields if getattr(self, name) != fields[name].default]


@Parameter(name="*")
@attrs.frozen(kw_only=True)
class Settings(Search):
    """How to align files, and how to draw the aligned image.

    Args:
        georeferencing_only: Make the output a copy of the moving raster with corrected georeferencing.
        force: Write the aligned image even if the result is not trusted.
        overwrite: Replace outputs that exist. An input is never replaced.
        reference_mask: An image that is nonzero where the reference is to be used.
        moving_mask: The same for the moving image.
        initial: A start: a saved transform, ITK's, ANTs' or elastix's, a matrix as FILE#fsl or FILE#ras,
            or a CSV of landmarks.
        mirror: The moving image may be a mirror image.
        channel: Fit on this channel of both images: its number from 0, or its name. All channels are warped.
        reference_channel: The same for the reference alone.
        moving_channel: The same for the moving image alone.
        page: The page or slice of both files, from 0.
        reference_page: The same for the reference alone.
        moving_page: The same for the moving image alone.
        max_pixels: Refuse a file that claims more pixels than this. The default is 2^30, or 2^36 if tiled.
        interpolation: By default linear, or nearest for labels.
        labels: The values are labels, which must not be mixed.
        fill: The value where there is no data, or one for each channel.
        canvas: The reference's grid (the default), or the box around both images or around what they share.
        antialias: Blur first when the image shrinks, as is done by default.
    """

    georeferencing_only: Annotated[bool, OUTPUTS] = False
    force: Annotated[bool, OUTPUTS] = False
    overwrite: Annotated[bool, OUTPUTS] = False

    reference_mask: Annotated[Path | None, SEARCH] = None
    moving_mask: Annotated[Path | None, SEARCH] = None
    initial: Annotated[
        Path | list[Any] | dict[str, Any] | None, SEARCH, AS_TEXT, Parameter(metavar="PATH")
    ] = None
    mirror: Annotated[bool, SEARCH] = False

    channel: Annotated[int | str | None, READING, CHANNEL] = None
    reference_channel: Annotated[int | str | None, READING, CHANNEL] = None
    moving_channel: Annotated[int | str | None, READING, CHANNEL] = None
    page: Page = None
    reference_page: Page = None
    moving_page: Page = None
    max_pixels: Annotated[int | None, READING, WHOLE] = None

    interpolation: Annotated[Interpolation | None, WARPING] = None
    labels: Annotated[bool, WARPING] = False
    # Real, as a float option may not be NaN.
    fill: Annotated[Real | tuple[Real, ...] | None, WARPING, FILL] = None
    canvas: Annotated[CanvasName | None, WARPING] = None
    antialias: Annotated[bool | None, WARPING, ANTIALIAS] = None

    def chosen(self, role: str, what: str) -> Any:
        """The "channel" or "page" that is chosen for the "reference" or the "moving" image."""
        own = getattr(self, f"{role}_{what}")
        return getattr(self, what) if own is None else own

    def named(self, role: str, path: Path) -> str:
        """The "reference" or the "moving" file, with the page and channel that are chosen of it."""
        parts = {what: self.chosen(role, what) for what in ("page", "channel")}
        return ", ".join([path.as_posix(), *(f"{what} {n}" for what, n in parts.items() if n is not None)])

    def inputs(self) -> list[Path]:
        """The files that it reads besides the two images."""
        sources = (self.reference_mask, self.moving_mask, self.initial)
        return [Path(source) for source in sources if isinstance(source, str | Path)]


@Parameter(name="*")
@attrs.frozen(kw_only=True)
class Job(Settings):
    """How to align files, and what to write.

    Args:
        output: The aligned image. Its ending chooses the format.
        transform: The transform, as JSON, with the verdict and the spec.
        report: A web page with the verdict and pictures. It is written whatever the verdict.
        valid: Also write an image that is nonzero where the aligned image has data.
    """

    output: Annotated[Path | None, OUTPUTS, Parameter(alias="-o")] = None
    transform: Annotated[Path | None, OUTPUTS] = None
    report: Annotated[Path | None, OUTPUTS] = None
    valid: Annotated[Path | None, WARPING] = None

    def check(self) -> None:
        """Refuse options that would have no effect."""
        if not self.output and (idle := self.changed(*FOR_IMAGES)):
            raise SpecError(f"{idle[0]} bears on the aligned image, so it needs an output (-o)")
        if self.georeferencing_only and (drawing := self.changed(*WARP_OPTIONS, "valid")):
            raise SpecError(f"{drawing[0]} has no effect with georeferencing_only, which changes no pixel")
        for name in ("channel", "page"):
            if len(self.changed(name, f"reference_{name}", f"moving_{name}")) == 3:
                raise SpecError(f"{name} has no effect beside both reference_{name} and moving_{name}")

    def outputs(self) -> dict[str, Path]:
        """The files that it writes, by the option that names each."""
        return {name: getattr(self, name) for name in self.changed("output", "transform", "report", "valid")}
