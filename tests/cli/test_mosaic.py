import pytest

from regkit import read_image, write_image
from tests.tiles import blank, slide


@pytest.fixture(autouse=True)
def tiles(folder):
    (folder / "tiles").mkdir()
    for number, tile in enumerate(slide(2, 3, overlap=0.2).tiles):
        write_image(f"tiles/{number}.png", tile)


def test_it_writes_the_mosaic_with_its_table_map_and_positions(command, folder):
    status, said, errors = command("mosaic tiles --grid 2x3 --overlap 20% -o slide.ome.tif --plot map.png")
    assert (status, errors) == (0, "")
    assert said.startswith("6 tiles: 6 aligned\n")
    assert "7 of 7 seams match" in said
    assert read_image("slide.ome.tif").frame.shape == pytest.approx((234, 336), abs=6)
    assert (folder / "map.png").stat().st_size > 5000
    assert "tiles/4.png" in (folder / "slide.csv").read_text()
    assert command("mosaic slide.TileConfiguration.registered.txt --max-shift 2 --jobs 1")[0] == 0


def test_a_flagged_tile_is_named_and_sets_the_exit_status(command, folder):
    write_image("tiles/5.png", blank(), overwrite=True)
    status, said, _ = command("mosaic tiles --grid 2x3 --overlap 0.2 --model rigid -o slide.png")
    assert status == 1
    assert "5 aligned, 1 unmatched" in said
    assert "tile 5 (5.png): failed: It holds only noise" in said
    assert sorted(path.name for path in folder.glob("slide.*")) == [
        "slide.csv",
        "slide.png",
        "slide.seams.png",
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("gone.png", "gone.png: no such file"),
        ("--grid 3x3", "9 tiles, but there are 6"),
        ("--grid six", "as in 4x6"),
        ("--grid 2x3 --overlap 20", "0.1 for 10%"),
        ("--snake", "needs --grid"),
        ("--grid 2x3 --positions a.csv", "give one"),
        ("--positions a.csv", "a.csv: no such file"),
        ("--shading", "needs an output"),
        ("-o tiles/0.png --overwrite", "is an input"),
        ("-o reference.png", "exists already"),
        ("-o slide.jpg", "JPEG cannot hold"),
        ("-o slide.tif --fill -1", "cannot hold"),
        ("--model rigid --tile-configuration a.txt", "only shifts"),
        ("--jobs 0", "1 or more"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(refused, flags, cause):
    assert cause in refused(f"mosaic {'tiles/0.png' if flags == 'gone.png' else 'tiles'} {flags}")


@pytest.mark.parametrize("given", ["tiles", "tiles/*.png", "each"])
def test_a_mosaic_among_its_tiles_is_not_taken_for_one(command, folder, given):
    flags = "--grid 2x3 --overlap 0.2 --overwrite --plot tiles/whole.seams.png -o tiles/whole.png"
    first = command(f"mosaic tiles {flags}")
    if given == "each":
        given = " ".join(f"tiles/{file.name}" for file in sorted(folder.glob("tiles/*.png")))
    assert first[0] == 0
    *second, errors = command(f"mosaic {given} {flags}")
    assert second == [*first[:2]]
    assert errors.count("whole.png is an earlier mosaic") == 1


def test_a_mosaic_with_no_table_is_refused_as_a_tile(command, refused):
    assert command("mosaic tiles --grid 2x3 --overlap 0.2 -o tiles/whole.png --table t.csv")[0] == 0
    assert "whole.png is far larger" in refused("mosaic tiles")
