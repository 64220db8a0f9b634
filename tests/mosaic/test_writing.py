"""The mosaic's image, and what is written beside it."""

import csv

import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from regkit import InputError, read_image, register_mosaic
from regkit.geometry.matrices import indices, project
from regkit.mosaic import blending
from regkit.mosaic.sources import Source
from tests.scenes import texture
from tests.tiles import SIDE, blank, slide


def misfit(mosaic, made, **options):
    """The drawn mosaic over the scene, where it has tiles."""
    image = mosaic.image(**options)
    places = project(made.truth[0], mosaic[0].transform.inverse(indices(image.frame.shape)))
    scene = 20 * ndimage.map_coordinates(made.scene, places.T[::-1], order=1).reshape(image.frame.shape)
    return (image.pixels / scene)[image.mask]


@pytest.mark.parametrize("blend", [True, False])
@pytest.mark.parametrize("terms", [{}, {"angle": 3}])
def test_the_image_is_the_scene(blend, terms):
    made = slide(overlap=0.3, noise=0, **terms)
    mosaic = register_mosaic(made.tiles, made.positions, model="rigid" if terms else None)
    assert np.percentile(np.abs(misfit(mosaic, made, blend=blend) - 1), 99) < 0.025
    image, window = mosaic.image(blend=blend, fill=7), (slice(50, 170), slice(100, 131))
    assert np.percentile(np.abs(image.crop(window).pixels.astype(int) - image.pixels[window]), 99) <= 1
    assert set(image.pixels[~image.mask]) == {7}
    assert image.mask[[1, -2]].any(1).all()
    assert image.mask[:, [1, -2]].any(0).all()


def test_blending_leaves_no_step_between_exposures():
    made = slide(1, 2, overlap=0.3, jitter=0, noise=0)
    mosaic = register_mosaic([made.tiles[0], made.tiles[1] + 600], made.positions)
    plain = register_mosaic(made.tiles, made.positions).image().pixels[64].astype(int)
    steps = [np.abs(np.diff(mosaic.image(blend=blend).pixels[64] - plain)).max() for blend in (True, False)]
    assert steps[0] < 30 < 500 < steps[1]


def test_shading_is_taken_out_on_request():
    made = slide(6, 6, shading=1.2, scene=lambda shape: texture(shape, sigmas=(1.5, 3)) + 100)
    mosaic = register_mosaic(made.tiles, made.positions)
    assert misfit(mosaic, made).std() > 0.08
    assert misfit(mosaic, made, shading=True).std() < 0.02


def test_dim_tiles_show_the_cameras_offset_which_is_not_shaded():
    def half_dark(shape):
        return (texture(shape, sigmas=(1.5, 3)) + 100) * np.float32(np.arange(shape[1]) < 0.7 * shape[1])

    made = slide(4, 6, shading=1.2, scene=half_dark)
    drawn = register_mosaic([tile + 400 for tile in made.tiles], made.positions).image(shading=True).pixels
    assert np.ptp(drawn[20:-20, -100:-20].mean(0)) < 10


def test_a_tile_that_is_not_trusted_fills_its_gap_and_ghosts_no_other():
    made = slide(overlap=0.3, jitter=0, noise=0)
    made.tiles[4] = blank() * 20
    pixels = register_mosaic(made.tiles, made.positions).image().pixels
    assert pixels[154, 154] > 30_000
    assert pixels[130:170, 95:120].max() < 5200


@pytest.mark.parametrize(
    "convert",
    [
        lambda tile: np.uint8(np.dstack([tile // 25, tile // 40, tile // 30])),
        lambda tile: np.uint8(np.dstack([tile // 25, tile // 40, tile // 30, 255 + 0 * tile])),
        lambda tile: tile / 1e9 - 2.5e-6,
        lambda tile: np.where(tile > 4300, np.inf, tile).astype(">f4"),
        lambda tile: np.int64(tile) - 3000,
        lambda tile: np.complex64(tile * 1j),
        lambda tile: tile > 2500,
    ],
    ids=["rgb", "rgba", "tiny", "infinite", "signed", "complex", "bool"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_kind_of_pixel_keeps_its_values(convert):
    made = slide(2, 2, overlap=0.3)
    tiles = list(map(convert, made.tiles))
    mosaic = register_mosaic(tiles, made.positions)
    assert mosaic.ok
    left, top = np.round(mosaic[0].position).astype(int)
    drawn = mosaic.image(blend=False, interpolation="nearest").pixels[top : top + 80, left : left + 80]
    there = np.isfinite(tiles[0][:80, :80])
    assert np.array_equal(drawn[there], tiles[0][:80, :80][there])
    assert mosaic.image(shading=drawn.dtype != bool, labels=drawn.dtype == bool).pixels.dtype == drawn.dtype


def test_labels_keep_their_values():
    made = slide(2, 2, overlap=0.3)
    tiles = [tile // 300 * 1000 for tile in made.tiles]
    drawn = register_mosaic(tiles, made.positions).image(labels=True)
    assert set(np.unique(drawn.pixels[drawn.mask])) <= set(np.unique(tiles))


@pytest.fixture
def scanned(tmp_path, monkeypatch):
    """A mosaic of OME-TIFF tiles with two named channels, 670 px wide."""
    monkeypatch.chdir(tmp_path)
    made = slide(2, 6)
    for number, (tile, (x, y)) in enumerate(zip(made.tiles, made.positions / 2, strict=True)):
        plane = {"PositionX": [x] * 2, "PositionY": [y] * 2}
        header = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Channel": {"Name": ["DAPI", "CD8"]}}
        tifffile.imwrite(
            f"={number}.ome.tif", [tile, 9000 - tile], metadata={"axes": "CYX", "Plane": plane, **header}
        )
    return register_mosaic("=*.ome.tif", channel="DAPI")


@pytest.mark.filterwarnings("ignore:slide.ome.zarr is written without its input's OME metadata")
@pytest.mark.parametrize("name", ["slide.ome.tif", "slide.ome.zarr"])
def test_it_is_written_as_a_pyramid_with_the_tiles_metadata(scanned, name):
    scanned.write(name)
    image, drawn = read_image(name), scanned.image()
    assert np.abs(image.pixels.astype(int) - drawn.pixels).max() <= 1
    assert np.abs(image.pixels.sum(2)[drawn.mask] - 9000.0).max() <= 2
    assert image.channel_names == ["DAPI", "CD8"]
    assert image.frame.pixel_size.x == pytest.approx(0.0005)
    if name.endswith("zarr"):
        assert sorted(zarr.open_group(name).array_keys()) == ["0", "1"]
    else:
        with tifffile.TiffFile(name) as file:
            assert (file.is_ome, file.pages[0].is_tiled, len(file.series[0].levels)) == (True, True, 2)


def test_writing_reads_each_tile_once_if_there_is_room(scanned, monkeypatch):
    reads, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda self, **how: reads.append(self.number) or read(self, **how))
    scanned.write("slide.ome.tif")
    assert len(reads) <= len(scanned) + 1
    monkeypatch.setattr(blending, "_HELD", 1)
    scanned.write("again.ome.tif")
    assert np.array_equal(tifffile.imread("slide.ome.tif"), tifffile.imread("again.ome.tif"))


def test_the_table_and_fijis_file_give_the_positions_back(scanned, tmp_path):
    (tmp_path / "out").mkdir()
    scanned.write_table("tiles.csv")
    scanned.write_tile_configuration("out/TileConfiguration.registered.txt")
    with (tmp_path / "tiles.csv").open(encoding="utf-8") as file:
        row = list(csv.DictReader(file))[3]
    assert (row["file"], row["status"], float(row["x"])) == ("'=3.ome.tif", "aligned", scanned[3].position[0])
    assert "../=3.ome.tif; ; (" in (tmp_path / "out/TileConfiguration.registered.txt").read_text()
    for listed in "tiles.csv", "out/TileConfiguration.registered.txt":
        again = register_mosaic(listed, channel=0, max_shift=2)
        assert again.ok
        assert np.allclose([tile.position for tile in again], [tile.position for tile in scanned], atol=0.1)


def test_no_input_is_overwritten_and_a_changed_tile_is_noticed(scanned):
    with pytest.raises(InputError, match="is an input"):
        scanned.write("=3.ome.tif", overwrite=True)
    tifffile.imwrite("=3.ome.tif", np.zeros((SIDE, 50), np.uint16))
    with pytest.raises(InputError, match="has changed"):
        scanned.write("slide.ome.tif")


def test_a_wild_position_does_not_fill_the_disk():
    made = slide()
    made.positions[8] = 4e6, 4e6
    with pytest.raises(InputError, match="nearly all empty"):
        register_mosaic(made.tiles, made.positions).image()


def test_the_map_shows_every_seam_with_its_error():
    made = slide()
    made.tiles[8] = blank()
    mosaic = register_mosaic(made.tiles, made.positions)
    axes = mosaic.figure().axes[0]
    coloured = next(each for each in axes.collections if each.get_array() is not None)
    assert coloured.get_array().tolist() == [seam.error for seam in mosaic.seams if seam.status == "aligned"]
    assert {"failed tile (1)", "failed seam (2)"} <= {each.get_label() for each in axes.collections}


def test_blending_keeps_the_precision_of_wide_values():
    made = slide(2, 2, overlap=0.3)
    mosaic = register_mosaic(
        [np.dstack([tile, np.full(tile.shape, 1e9 + 0.25)]) for tile in made.tiles], made.positions, channel=0
    )
    image = mosaic.image()
    assert np.abs(image.pixels[image.mask, 1] - (1e9 + 0.25)).max() < 1e-3
