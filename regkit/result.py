"""What a registration returns."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Grey, Matrix
from regkit.base.checking import plain
from regkit.base.errors import InputError
from regkit.base.wording import length
from regkit.engine.stage import StageRecord
from regkit.files.atomic import check_outputs, write_text
from regkit.files.faults import PathLike
from regkit.files.rasters import read_raster
from regkit.files.volumes import read_volume
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import identity
from regkit.geometry.transform import Linear, Transform
from regkit.images.image import Image
from regkit.images.volume import Volume, background_of
from regkit.spec.writing import toml_of
from regkit.verdict.verdict import Rival, Status, Tiles, Verdict
from regkit.warping import warp

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regkit.metrics import Metrics
    from regkit.report.alignment import Alignment


@attrs.frozen(eq=False, kw_only=True, repr=False, slots=False)
class Result:
    """A transform, and whether it can be trusted.

    Attributes:
        transform: From the moving image to the reference. It is always there: the best attempt, or the
            identity if there was none. Check `ok` before you use it.
        verdict: The judgement, whose fields are also attributes of the result.
        model: The registered name of the transform's model.
        score: The last measure's score. Scores of different measures cannot be compared.
        stages: What each stage that ran did.
        reference: The reference image, unless it was dropped to save memory.
        moving: The moving image, likewise.
        channel_axis: Where the arrays that were given had their channels.
    """

    transform: Transform
    verdict: Verdict
    model: str
    score: float
    stages: tuple[StageRecord, ...] = ()
    _describe: Callable[[], dict[str, Any]] = dict
    reference: Image | Volume | None = None
    moving: Image | Volume | None = None
    channel_axis: int | None = None

    @property
    def ok(self) -> bool:
        """True only if the alignment can be trusted. It is also the result's truth value."""
        return self.verdict.ok

    def __bool__(self) -> bool:
        return self.ok

    @property
    def status(self) -> Status:
        """One of "aligned", "ambiguous" and "failed"."""
        return self.verdict.status

    @property
    def reason(self) -> str:
        """One sentence: why, and what to try."""
        return self.verdict.reason

    @property
    def confidence(self) -> float:
        """From 0 to 1. It is 0.5 or more exactly when the result is `ok`."""
        return self.verdict.confidence

    @property
    def overlap(self) -> float:
        """The shared area, as a share of the smaller image's valid area."""
        return self.verdict.overlap

    @property
    def error(self) -> float:
        """An estimate, erring high, of the mean error, in `unit`. Infinite if unknown."""
        return self.verdict.error

    def error_map(self) -> Grey:
        """For the `deformable` model, `error` at each of the reference's pixels, and NaN off the overlap."""
        shape = cast(Frame, self.transform.reference).shape
        return self.verdict.spread_on(shape, identity(len(shape))) * np.float32(self.error)

    @property
    def unit(self) -> str:
        """That of `error`: "px", the reference's pixels, or "mm" between volumes."""
        return self.transform.unit

    @property
    def rivals(self) -> tuple[Rival, ...]:
        """The next best answers, strongest first."""
        return self.verdict.rivals

    @property
    def tiles(self) -> Tiles:
        """Where each small part of the overlap would go on its own."""
        return self.verdict.tiles

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The pipeline with every option spelled out, and the call's own choices under "run"."""
        return self._describe()

    def warp(self, moving: Image | Volume | PathLike | ArrayLike, **options: Any) -> Any:
        """Resample an image of the moving one's shape onto the reference's grid.

        Args:
            moving: An array, which comes back with its dtype and channel layout; a file's path, which gives
                an array; or an `Image` or a `Volume`, which gives the same.
            **options: Those of `regkit.warp`, such as `labels`, `fill`, `interpolation` and `canvas`.
        """
        options.setdefault("channel_axis", self.channel_axis)
        if not isinstance(moving, str | os.PathLike):
            return warp(moving, self.transform, **options)
        axis, labels = options.pop("channel_axis"), options.get("labels", False)
        image = (
            read_volume(moving)
            if self.transform.ndim == 3
            else read_raster(moving, channel_axis=axis, labels=labels)
        )
        warped = warp(image, self.transform, **options)
        return np.asarray(warped) if isinstance(warped, Image | Volume) else warped

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the transform as JSON, with the verdict and the spec. `regkit.load_transform` reads it."""
        from regkit.files.saved import save_transform

        # Without the stages' times, the same input gives the same file.
        facts = {name: value for name, value in self.to_dict().items() if name != "stages"}
        if "ground" in facts:  # for `regkit export` to make tie points of
            facts["tiles"] = attrs.asdict(self.tiles)
        if backgrounds := self._backgrounds():  # and to pad with
            facts["background"] = backgrounds
        save_transform(path, self.transform, record={**facts, "spec": self.spec}, overwrite=overwrite)

    def images(self) -> tuple[Image | Volume, Image | Volume]:
        """The reference and the moving image. If they were dropped, the error says how to give them back."""
        if self.reference is None or self.moving is None:
            raise InputError(
                "this result no longer holds its images; give them back with "
                "attrs.evolve(result, reference=read_image(...), moving=read_image(...))"
            )
        return self.reference, self.moving

    def metrics(self) -> "Metrics":
        """Alam's RMSD, NRMSD, NCCC and PRRMSE of the grey values, over the overlap."""
        from regkit.metrics import compare

        return compare(*self.images(), self.transform)

    def report(
        self, path: PathLike, *, names: tuple[str, str] = ("reference", "moving"), overwrite: bool = False
    ) -> None:
        """Write one HTML page, which needs no other file, with the verdict, pictures and spec.

        Args:
            path: A name that ends with ".html".
            names: What the page calls the reference and the moving image.
            overwrite: Whether to replace a file that exists.
        """
        from regkit.report.page import check_name, page

        check_name(path)
        check_outputs([path], overwrite=overwrite)
        stages, spec = plain(self.stages), toml_of(self.spec)
        text = page(
            self._alignment(),
            names=list(map(str, names)),
            model=self.model,
            stages=stages,
            spec=spec,
            ground=self._ground,
        )
        write_text(path, text, overwrite=overwrite)

    def figure(self, *pictures: str, into: "Figure | None" = None) -> "Figure":
        """The report's pictures as a matplotlib figure.

        Args:
            *pictures: Any of "reference", "moving", "aligned", "checkerboard", "overlay", "edges",
                "agreement", "grid", "error" and "rivals". By default, six of them.
            into: A figure to draw in, such as `pyplot.figure()` for a window.
        """
        from regkit.report.figures import figure_of

        return figure_of(self._alignment(), pictures, into)

    def to_dict(self) -> dict[str, Any]:
        """The result as data that strict JSON can hold. A curved transform's "matrix" is None.

        With a georeferenced reference, "ground" holds the correction and the tie points' errors, in metres.
        Between volumes, "world" is the matrix in LPS millimetres. The radial model adds its "lens".
        """
        names = ("ok", "status", "reason", "model", "confidence", "overlap", "error", "score")
        facts = {
            **{name: _if_finite(getattr(self, name)) for name in names},
            "matrix": _matrix(self.transform),
            "parameters": self.transform.parameters if isinstance(self.transform, Linear) else None,
            "rivals": [
                {"matrix": _matrix(r.transform), "strength": _if_finite(r.strength)} for r in self.rivals
            ],
            "stages": self.stages,
        }
        if isinstance(self.transform, Linear) and self.transform.ndim == 3:
            facts["world"] = self.transform.world
        if self.model == "radial":
            from regkit.exports.lens import to_lens

            with suppress(InputError):  # a failed fit may have none
                facts["lens"] = to_lens(self.transform)
        if self._ground:
            facts["ground"] = self._ground
        return dict(plain(facts))

    def __repr__(self) -> str:
        detail = f"error {length(self.error, self.unit)}" if self.ok else repr(self.reason)
        return f"<Result {self.status}: {self.model}, confidence {self.confidence:.2f}, {detail}>"

    def _repr_html_(self) -> str:
        from regkit.report.page import fragment

        kept = self.reference is not None and self.moving is not None
        return fragment(self.transform, self.verdict, self.model, self._alignment() if kept else None)

    @cached_property
    def _ground(self) -> dict[str, Any] | None:
        if not (self.transform.reference and self.transform.reference.geo):
            return None
        from regkit.exports.ground import on_the_ground

        return on_the_ground(self.transform, self.tiles)

    def _backgrounds(self) -> dict[str, float]:
        images = {"reference": self.reference, "moving": self.moving}
        found = {role: background_of(image) for role, image in images.items() if image is not None}
        return {role: value for role, value in found.items() if value and math.isfinite(value)}

    def _alignment(self) -> "Alignment":
        from regkit.report.alignment import Alignment

        return Alignment(*self.images(), self.transform, self.verdict)

    def __getstate__(self) -> dict[str, Any]:
        """The spec travels as data, so that the receiver needs none of the plugins."""
        return {**vars(self), "_describe": partial(dict, self.spec)}


def _if_finite(value: object) -> object:
    return None if isinstance(value, float | np.floating) and not math.isfinite(value) else value


def _matrix(transform: Transform) -> Matrix | None:
    return transform.matrix if isinstance(transform, Linear) else None
