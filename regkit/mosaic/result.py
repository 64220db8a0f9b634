"""What stitching returns."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import attrs
from numpy.typing import ArrayLike

from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.files.atomic import check_outputs
from regkit.files.faults import PathLike
from regkit.files.formats.pyramids import factors_for
from regkit.files.sheets import TRANSFORM_COLUMNS, transform_cells, write_sheet
from regkit.files.tile_lists import Listed, name_from, write_tile_configuration
from regkit.files.write import write_image
from regkit.geometry import terms
from regkit.geometry.frame import Frame
from regkit.images.image import Image
from regkit.mosaic.blending import Blend
from regkit.mosaic.sources import Source
from regkit.mosaic.verdicts import Seam, Tile
from regkit.warping import Interpolation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EMPTIEST = (
    1000  # times the tiles' own area: a larger mosaic comes of a wrong position, and would fill the disk
)


@attrs.frozen(repr=False, eq=False)
class Mosaic(Sequence[Tile]):
    """A `Tile` for each that was given. It holds no pixels: the tiles are read again when it is drawn.

    Attributes:
        seams: Where they overlap.
        model: The family of their transforms.
        frame: The mosaic's grid.
        inputs: The files that it was made from, which it never overwrites.
    """

    _tiles: tuple[Tile, ...]
    seams: tuple[Seam, ...]
    model: str
    frame: Frame
    inputs: tuple[Path, ...]
    _sources: tuple[Source, ...]

    @overload
    def __getitem__(self, index: int) -> Tile: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Tile]: ...
    def __getitem__(self, index: int | slice) -> Tile | Sequence[Tile]:
        return self._tiles[index]

    def __len__(self) -> int:
        return len(self._tiles)

    def __repr__(self) -> str:
        height, width = self.frame.shape
        return f"<Mosaic: {len(self)} tiles over {width} x {height} px, {len(self.flagged)} flagged>"

    @property
    def flagged(self) -> list[int]:
        """The tiles whose place cannot be trusted."""
        return [index for index, tile in enumerate(self) if not tile.ok]

    @property
    def islands(self) -> list[list[int]]:
        """The groups of two or more tiles that matches tie together, the largest first."""
        found: dict[int, list[int]] = {}
        for index, tile in enumerate(self):
            if tile.island is not None:
                found.setdefault(tile.island, []).append(index)
        return [found[island] for island in sorted(found)]

    @property
    def ok(self) -> bool:
        """True only if every tile's place can be trusted."""
        return not self.flagged

    def __bool__(self) -> bool:
        return self.ok

    def image(
        self,
        *,
        blend: bool = True,
        shading: bool = False,
        interpolation: Interpolation | None = None,
        labels: bool = False,
        fill: ArrayLike | None = None,
    ) -> Image:
        """The mosaic, with all channels and the first tile's metadata. It is drawn as it is read.

        Args:
            blend: Whether to fade from one tile to the next. If not, a pixel is that of the tile that it
                lies deepest in. Either way, a trusted tile covers one that is not.
            shading: Whether to divide each channel by the shading that its tiles share.
            interpolation: As in `regkit.warp`. With "nearest" and no `blend`, no value is changed.
            labels: Whether the values are labels, which are neither interpolated nor blended.
            fill: The value where there is no tile, or one for each channel.
        """
        sample, shape = self._sources[0].read(header=True), self.frame.shape
        if math.prod(shape) > _EMPTIEST * len(self) * math.prod(sample.frame.shape):
            raise InputError(
                f"the mosaic would be {shape[1]:,} x {shape[0]:,} px, nearly all empty; check the positions"
            )
        metadata = sample.metadata.regridded()
        lost = tuple(words for words in metadata.lost if words != "stage positions")
        sample = attrs.evolve(sample, metadata=attrs.evolve(metadata, lost=lost))
        drawing: dict[str, Any] = {"interpolation": interpolation, "labels": labels, "fill": fill}
        transforms, trusted = [tile.transform for tile in self], [tile.ok for tile in self]
        draw = Blend(self._sources, transforms, trusted, sample, feather=blend, shading=shading, **drawing)
        return Image.lazily(draw, self.frame)

    def write(self, path: PathLike, *, overwrite: bool = False, **options: Any) -> None:
        """Write the mosaic in the format that `path` ends with. `options` are those of `image`.

        A TIFF or an OME-Zarr is written a block at a time, and an OME one has a pyramid.
        """
        check_outputs([path], inputs=self.inputs, overwrite=overwrite)
        image = self.image(**options)
        header = {key: value for key, value in image.metadata.header.items() if key != "pyramid"}
        metadata = attrs.evolve(image.metadata, header=header)
        if ".ome." in Path(path).name.lower():
            header["pyramid"] = factors_for(self.frame.shape, metadata, always=True)
        labels = image.quantity.kind == "labels"
        write_image(path, attrs.evolve(image, metadata=metadata), overwrite=overwrite, labels=labels)

    def write_table(self, path: PathLike, *, overwrite: bool = False, folder: Path | None = None) -> None:
        """Write each tile's position, verdict and transform as CSV. It can be given back as `positions`.

        Files are named as seen from `folder`, which by default is the table's own.
        """
        check_outputs([path], inputs=self.inputs, overwrite=overwrite)
        verdict = "status", "ok", "error", "island"
        rows: list[Sequence[object]] = [
            ("tile", "file", "page", "x", "y", *verdict, *TRANSFORM_COLUMNS[2:], "reason")
        ]
        for number, tile in enumerate(self):
            name, matrix = (
                tile.file and name_from(folder or Path(path).parent, tile.file),
                tile.transform.matrix,
            )
            cells = transform_cells(terms.decompose(matrix), matrix.tolist(), TRANSFORM_COLUMNS[2:])
            facts = tile.status, tile.ok, tile.error if math.isfinite(tile.error) else None, tile.island
            rows.append((number, name, tile.page, *tile.position, *facts, *cells, tile.reason))
        write_sheet(path, rows, overwrite=overwrite)

    def write_tile_configuration(
        self, path: PathLike, *, overwrite: bool = False, folder: Path | None = None
    ) -> None:
        """Write the positions for Fiji, as in TileConfiguration.registered.txt. Files are named likewise."""
        check_outputs([path], inputs=self.inputs, overwrite=overwrite)
        if self.model != "translation":
            raise InputError(
                f"{path}: it holds only shifts, and these tiles are {self.model}; write the table, or use "
                f"{option('model', 'translation')}"
            )
        listed = (Listed(tile.file, tile.page, *tile.position) for tile in self)
        write_tile_configuration(path, listed, folder=folder, overwrite=overwrite)

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """A map of the seams, coloured by their error: a matplotlib figure, or `into` one."""
        from regkit.mosaic.plot import seam_map

        return seam_map(self, self.seams, into)
