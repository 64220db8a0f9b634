from pathlib import Path

import numpy as np
import pytest
import tifffile

from regkit import InputError, RegkitWarning, register_batch
from regkit.batch import Pair, read_pairs
from regkit.batch.pairs import names_of
from regkit.job.run_table import output_name


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("Moving;Reference;moving_mask;Case\r\nb.png; a.png;m.png;007\r\n;;;\r\n", "utf-8-sig")
    a, b, mask = (tmp_path / name for name in ("a.png", "b.png", "m.png"))
    assert read_pairs(path) == [Pair(a, b, moving_mask=mask, notes={"case": "007"})]


@pytest.mark.parametrize(("rows", "cause"), [("", "no pairs"), ("a.png,", "line 2: it names no moving file")])
def test_a_table_that_lacks_a_file_is_refused(tmp_path, rows, cause):
    (tmp_path / "pairs.csv").write_text(f"reference,moving\n{rows}")
    with pytest.raises(InputError, match=cause):
        read_pairs(tmp_path / "pairs.csv")


def test_no_two_pairs_share_an_output_in_any_order():
    moving = ["a/1.png", "b/1.png", "b/1.tif", "b/X.png", "b/x.png", "b/2.bmp", "b/2.bmp.tif", "c/3.png"]
    pairs = [*(Pair("r.png", name) for name in moving), Pair("s.png", "c/3.png")]
    names = names_of(pairs)
    assert names[:3] == list(map(Path, moving[:3]))
    assert names_of(pairs[::-1]) == names[::-1]
    for kind in ("output", "transform", "valid"):
        assert len({output_name(kind, name, name).lower() for name in names_of(pairs * 2)}) == 2 * len(pairs)


@pytest.mark.parametrize("header", ["Moving Mask", "moving-mask", "MovingMask", "moving.mask"])
def test_a_masks_column_is_heeded_however_its_words_are_joined(tmp_path, header):
    (tmp_path / "pairs.csv").write_text(f"reference,moving,{header},case number\na.png,b.png,m.png,7")
    (pair,) = read_pairs(tmp_path / "pairs.csv")
    assert (pair.moving_mask, pair.notes) == (tmp_path / "m.png", {"case number": "7"})


@pytest.mark.parametrize("columns", ["moving_mask,Moving Mask", "initial,initial", "note,Note"])
def test_a_column_that_would_hide_another_is_refused(tmp_path, columns):
    (tmp_path / "pairs.csv").write_text(f"reference,moving,{columns}\na.png,b.png,c,d")
    with pytest.raises(InputError, match="two columns are named"):
        read_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize("header", ["ref_mask", "Fixed mask", "mask_reference"])
def test_a_short_name_for_a_column_is_heeded(tmp_path, header, recwarn):
    (tmp_path / "pairs.csv").write_text(f"reference,moving,{header}\na.png,b.png,m.png")
    assert read_pairs(tmp_path / "pairs.csv")[0].reference_mask == tmp_path / "m.png"
    assert not recwarn


def test_a_column_that_is_not_used_is_named(tmp_path):
    (tmp_path / "pairs.csv").write_text("reference,moving,mask,model\na.png,b.png,m.png,rigid")
    with pytest.warns(RegkitWarning, match="only copied to the summary: mask, model"):
        read_pairs(tmp_path / "pairs.csv")


def test_each_pair_has_its_own_channels_and_is_done_again_if_they_change(study, scene):
    tags = {"axes": "CYX", "Channel": {"Name": ["DAPI", "CD8"]}}
    for name, shifts in (("r.ome.tif", (0, 0)), ("m.ome.tif", (2, 7))):
        tifffile.imwrite(name, np.array([scene[:96, at : at + 96] for at in shifts]), metadata=tags)

    def run(*channels):
        rows = [f"r.ome.tif,m.ome.tif,{channel}" for channel in channels]
        Path("pairs.csv").write_text("\n".join(["reference,moving,Moving channel", *rows]))
        batch = register_batch("pairs.csv", "out", model="translation", channel="dapi")
        return [round(record.matrix[0][2]) for record in batch.records], batch.resumed

    assert run("CD8", "", "1.0") == ([7, 2, 7], 0)
    assert run("1.0", "CD8") == ([7, 7], 2)
    assert run("CD8") == ([7], 0)
    assert run("0") == ([2], 0)


def test_a_page_that_is_no_number_is_refused(tmp_path):
    (tmp_path / "pairs.csv").write_text('reference,moving,page\na,b,"3,0"\na,b,last')
    with pytest.raises(InputError, match="line 3: page is 'last'"):
        read_pairs(tmp_path / "pairs.csv")
