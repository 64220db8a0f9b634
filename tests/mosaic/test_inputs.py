"""Tiles and positions as they come."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from regkit import RegkitError, RegkitWarning, TileGrid, read_image, register_mosaic, write_image
from tests.tiles import errors, slide

MADE = slide(2, 3, overlap=0.2)
OME = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
NAMES = [f"tile{number}.tif" for number in range(8, 14)]  # tile10 comes before tile8 in the alphabet


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiles").mkdir()
    for name, tile in zip(NAMES, MADE.tiles, strict=True):
        write_image(tmp_path / "tiles" / name, tile)
    return tmp_path


def is_right(mosaic, order=slice(None)):
    return mosaic.ok and errors(mosaic, MADE.truth[order]).max() < 0.1


def staged(x, y, unit="µm", per_micron=1):
    plane = {"PositionX": 900 + x * 0.5 * per_micron, "PositionY": y * 0.5 * per_micron - 70}
    plane |= {"PositionXUnit": unit, "PositionYUnit": unit} if unit else {}
    return {"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Plane": plane}


@pytest.mark.parametrize(
    ("grid", "order"),
    [
        (TileGrid(2, 3, 0.2), [0, 1, 2, 3, 4, 5]),
        (TileGrid(2, 3, (0.2, 0.2), snake=True), [0, 1, 2, 5, 4, 3]),
        (TileGrid(2, 3, 0.2, by_columns=True), [0, 3, 1, 4, 2, 5]),
        (TileGrid(2, 3, 0.2, snake=True, by_columns=True), [0, 3, 4, 1, 2, 5]),
    ],
)
def test_a_grid_in_each_order(grid, order):
    assert is_right(register_mosaic(np.array(MADE.tiles)[order], grid, max_shift=12), order)


@pytest.mark.parametrize("tiles", ["tiles", "tiles/*.tif"])
def test_a_folder_or_a_pattern_is_taken_in_natural_order(folder, tiles):
    mosaic = register_mosaic(tiles, TileGrid(2, 3, 0.2))
    assert is_right(mosaic)
    assert [tile.file.name for tile in mosaic] == NAMES


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        (
            "TileConfiguration.txt",
            "\ufeff# Define the number of dimensions\r\ndim = 2\r\n",
            "{}; ; ({}, {})\r\n",
        ),
        ("TileConfiguration.txt", "dim = 3\n\n", "{};;({},{},0.0)\n"),
        ("stage.csv", "File,X,Y\n", "{},{},{}\n"),
        ("stage.csv", "Scan 4\nname;x;y\n", "{};{};{}\n"),
    ],
)
def test_a_list_names_the_tiles_in_any_order(folder, name, head, line):
    rows = [line.format(file, *place) for file, place in zip(NAMES, MADE.positions.round(1), strict=True)]
    (folder / "tiles" / name).write_bytes((head + "".join(reversed(rows))).encode())
    assert is_right(register_mosaic(f"tiles/{name}", max_shift=12), slice(None, None, -1))
    assert is_right(register_mosaic("tiles", f"tiles/{name}", max_shift=12))


def test_a_table_with_no_names_is_taken_in_order(folder):
    np.savetxt("stage.csv", MADE.positions, delimiter=",", header="x,y", comments="")
    assert is_right(register_mosaic(MADE.tiles, "stage.csv", max_shift=12))


@pytest.mark.parametrize(("unit", "per_micron"), [("µm", 1), ("mm", 1e-3), (None, 1)])
def test_ome_stage_positions_in_a_file_each(folder, unit, per_micron):
    for name, tile, place in zip(NAMES, MADE.tiles, MADE.positions, strict=True):
        tifffile.imwrite(f"tiles/{name}", tile, ome=True, metadata=staged(*place, unit, per_micron))
    assert is_right(register_mosaic("tiles", max_shift=12))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_one_ome_file_with_an_image_for_each_position(folder, compression):
    with tifffile.TiffWriter("scan.ome.tif") as file:
        for tile, place in zip(MADE.tiles, MADE.positions, strict=True):
            file.write(tile, metadata=staged(*place), compression=compression)
    mosaic = register_mosaic("scan.ome.tif", max_shift=12)
    assert is_right(mosaic)
    assert [tile.page for tile in mosaic] == list(range(6))
    mosaic.write_tile_configuration("again.txt")
    assert is_right(register_mosaic("again.txt", max_shift=2))


@pytest.fixture
def spread(folder):
    """One OME-TIFF with a file for each position, each of which lists them all, as Micro-Manager writes."""
    images = "".join(
        f'<Image ID="Image:{at}"><Pixels ID="Pixels:{at}" DimensionOrder="XYCZT" Type="uint16" SizeX="128" '
        f'SizeY="128" SizeC="1" SizeZ="1" SizeT="1" PhysicalSizeX="1" PhysicalSizeY="1"><TiffData IFD="0" '
        f'PlaneCount="1"><UUID FileName="{name}">urn:uuid:{at}</UUID></TiffData>'
        f'<Plane TheC="0" TheZ="0" TheT="0" PositionX="{x}" PositionY="{y}"/></Pixels></Image>'
        for at, (name, (x, y)) in enumerate(zip(NAMES, MADE.positions, strict=True))
    )
    for at, (name, tile) in enumerate(zip(NAMES, MADE.tiles, strict=True)):
        xml = f'<?xml version="1.0"?><OME xmlns="{OME}" UUID="urn:uuid:{at}">{images}</OME>'
        tifffile.imwrite(f"tiles/{name}", tile, description=xml, metadata=None)


def test_an_ome_tiff_that_is_spread_over_files_is_read_from_each(spread):
    assert np.array_equal(read_image("tiles/tile8.tif", page=4).pixels, MADE.tiles[4])
    assert is_right(register_mosaic("tiles"))
    some = [4, 3, 0, 1]
    assert is_right(register_mosaic([f"tiles/{NAMES[at]}" for at in some]), some)
    rows = [f"{name},{x},{y}\n" for name, (x, y) in zip(NAMES, MADE.positions, strict=True)]
    Path("tiles/stage.csv").write_text("file,x,y\n" + "".join(reversed(rows)), encoding="utf-8")
    assert is_right(register_mosaic("tiles/stage.csv"), slice(None, None, -1))
    assert is_right(register_mosaic("tiles", "tiles/stage.csv"))


def test_no_part_of_it_is_overwritten(spread):
    with pytest.raises(RegkitError, match="is an input"):
        register_mosaic("tiles/tile8.tif").write("tiles/tile11.tif", overwrite=True)


def test_files_that_each_hold_a_whole_scan_are_not_taken_for_its_parts(folder):
    for name in NAMES:
        with tifffile.TiffWriter(f"tiles/{name}", ome=True) as file:
            for tile, place in zip(MADE.tiles, MADE.positions, strict=True):
                file.write(tile, metadata=staged(*place))
    with pytest.raises(RegkitError, match=r"tile8\.tif: it holds 6 images"):
        register_mosaic("tiles")


def test_channels_in_another_order_are_not_blended(folder):
    for name, tile in zip(NAMES, MADE.tiles, strict=True):
        names = ["GFP", "DAPI"] if name == "tile11.tif" else ["DAPI", "GFP"]
        metadata = {"axes": "CYX", "Channel": {"Name": names}}
        tifffile.imwrite(f"tiles/{name}", np.array([tile, tile]), ome=True, metadata=metadata)
    with pytest.raises(RegkitError, match=r"different orders: .*tile11\.tif"):
        register_mosaic("tiles", MADE.positions)


@pytest.mark.parametrize(("name", "save"), [("all.tif", tifffile.imwrite), ("all.npy", np.save)])
def test_one_file_of_pages(folder, name, save):
    save(name, np.array(MADE.tiles))
    assert is_right(register_mosaic(name, MADE.positions))


def test_the_tiles_own_positions_are_not_used_if_one_lacks_its_own(folder):
    for name, tile, place in zip(NAMES[1:], MADE.tiles[1:], MADE.positions[1:], strict=True):
        tifffile.imwrite(f"tiles/{name}", tile, ome=True, metadata=staged(*place))
    with pytest.warns(RegkitWarning, match=r"tile8\.tif states no stage position"):
        register_mosaic("tiles")


def test_a_channel_is_chosen_for_matching():
    noise = np.random.default_rng(0).integers(0, 60000, (6, 128, 128), np.uint16)
    tiles = np.stack([noise, MADE.tiles], axis=1)
    assert is_right(register_mosaic(tiles, MADE.positions, channel=1))
    assert not register_mosaic(tiles, MADE.positions, channel=0)


@pytest.mark.parametrize(
    ("tiles", "options", "cause"),
    [
        (MADE.tiles[:1], {}, "two or more"),
        (MADE.tiles[0], {}, "several images"),
        (7, {}, "not int"),
        ([*MADE.tiles[:5], np.float32(MADE.tiles[5])], {}, "tile 5 is float32 .* tile 0 uint16"),
        ([*MADE.tiles[:5], np.dstack([MADE.tiles[5]] * 3)], {}, "tile 5 is uint16 with 3 channels"),
        ([*MADE.tiles[:5], MADE.tiles[5][:9]], {}, "tile 5 is 128 x 9"),
        ([*MADE.tiles[:5], None], {}, "tile 5"),
        (MADE.tiles, {"positions": MADE.positions[:5]}, r"6 tiles need the shape \(6, 2\)"),
        (MADE.tiles, {"positions": MADE.positions * [1, np.nan]}, "tile 0 is not finite"),
        (MADE.tiles, {"positions": MADE.positions / 1000}, "lie on each other; the unit must be pixels"),
        (MADE.tiles, {"positions": MADE.positions * 650}, "not touch; the unit must be pixels"),
        (MADE.tiles, {"positions": MADE.positions * 1e300}, "in pixels"),
        (MADE.tiles, {"positions": TileGrid(3, 3)}, "3x3 grid has 9 tiles, but there are 6"),
        (MADE.tiles, {"model": "bspline"}, "choose from affine, rigid"),
        (MADE.tiles, {"max_shift": 5}, "no positions"),
        (MADE.tiles, {"positions": MADE.positions, "max_shift": -1}, "above 0"),
        (MADE.tiles, {"tolerance": 0}, "above 0"),
        (MADE.tiles, {"channel": 2}, "no channel 2"),
    ],
)
def test_bad_input_gets_one_line(tiles, options, cause):
    with pytest.raises(RegkitError, match=cause) as caught:
        register_mosaic(tiles, **options)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("arguments", [(0, 3), (2.5, 3), (2, 3, 10), (2, 3, (0.1, 0.1, 0.1))])
def test_a_grid_is_checked(arguments):
    with pytest.raises(RegkitError, match=r"rows|overlap"):
        TileGrid(*arguments)


@pytest.mark.parametrize(
    ("text", "tiles", "cause"),
    [
        ("dim = 2\ntiles/tile8.tif; ; (0, 0)\ngone.tif; ; (99, 0)", None, r"gone\.tif: no such file"),
        (
            "dim = 2\ntiles/tile8.tif; ; (0, 0)\ntiles/tile9.tif; ; (99, 0)",
            "tiles",
            "no position for .*tile10",
        ),
        ("dim = 2\ntiles/tile8.tif; ; (0,5, 0,5)", None, "line 2: expected"),
        ("dim = 3\na.tif; ; (0, 0, 0)\nb.tif; ; (99, 0, 4)", None, "line 3: .* depths"),
        ("dim = 2\n", None, "lists no tiles"),
        ("x,y\n0,0\n99,0", None, "column `file`"),
        ("x,y\n0,0\n99,", "tiles", "line 3: a tile needs both"),
        ("x,y\n0,0\n99,0", "tiles", "2 positions, but there are 6 tiles"),
        (
            "file,x,y\n" + "".join(f"{name},{n}00,0\n" for n, name in enumerate([*NAMES, "z.tif"])),
            "tiles",
            "z.tif",
        ),
    ],
)
def test_a_bad_list_names_its_fault(folder, text, tiles, cause):
    (folder / "list.txt").write_text(text, encoding="utf-8")
    with pytest.raises(RegkitError, match=cause):
        register_mosaic(*filter(None, [tiles, "list.txt"]))


def test_a_damaged_tile_and_tiles_with_slices_are_named(folder):
    (folder / "tiles/tile11.tif").write_bytes((folder / "tiles/tile11.tif").read_bytes()[:999])
    with pytest.raises(RegkitError, match=r"tile11\.tif"):
        register_mosaic("tiles", MADE.positions)
    tifffile.imwrite("tiles/tile8.tif", np.array(MADE.tiles[:5]), ome=True, metadata={"axes": "ZYX"})
    with pytest.raises(RegkitError, match="each tile has 5 slices"):
        register_mosaic("tiles", MADE.positions)
