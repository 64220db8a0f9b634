import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from numpy.testing import assert_array_equal

from regkit import read_volume
from regkit.cli import main
from regkit.files.read import read_image
from regkit.files.saved import save_transform
from regkit.files.write import write_image
from regkit.geometry.frame import Frame, Georeference
from regkit.geometry.transform import Planar
from regkit.images.image import Image
from regkit.testing.scenes import texture

PIXELS = np.random.default_rng(0).integers(1, 60000, (40, 50), dtype=np.uint16)
SHIFT = Planar([[1, 0, 3], [0, 1, 0]], reference=Frame((40, 50)), moving=Frame((40, 50)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_transform("t.json", SHIFT, record={"ok": True})
    write_image("m.png", PIXELS)
    write_image("large.png", PIXELS.repeat(2, 0).repeat(2, 1))
    Path("p.csv").write_text("x,y\n1,2\n")


def run(line):
    return main(line.split())


def test_an_image_goes_forwards_and_back():
    assert run("apply t.json m.png -o a.tif --fill 7 --valid v.png") == 0
    assert_array_equal(read_image("a.tif"), np.hstack([np.full((40, 3), 7), PIXELS[:, :-3]]))
    assert read_image("v.png").pixels[0, :5].tolist() == [0, 0, 0, 255, 255]
    assert run("apply t.json a.tif -o b.png --inverse --labels") == 0
    assert_array_equal(read_image("b.png").pixels[:, :-3], PIXELS[:, :-3])


def test_another_resolution():
    assert run("apply t.json large.png -o a.png --scale 2") == 0
    assert_array_equal(read_image("a.png").pixels[::2, 6::2], PIXELS[:, :-3])
    assert run("apply t.json p.csv -o q.csv --scale 2 --inverse") == 0
    assert Path("q.csv").read_text() == "x,y\n-5,2\n"


def test_an_origin_that_is_wrong_by_a_fraction_is_corrected_alone():
    frame = Frame((40, 50), geo=Georeference((5e5, 30, 0, 4e6, 0, -30), "EPSG:32618"))
    write_image("g.tif", Image.of(PIXELS, frame))
    save_transform("g.json", Planar([[1, 0, 1.3], [0, 1, 0]], reference=frame, moving=frame))
    assert run("apply g.json g.tif -o a.tif --georeferencing-only") == 0
    assert_array_equal(read_image("a.tif"), PIXELS)
    assert read_image("a.tif").frame.geo.geotransform == pytest.approx((500039, 30, 0, 4e6, 0, -30), abs=1e-6)


@pytest.mark.parametrize("line", ["apply bad.json m.png -o a.png", "export bad.json --to itk -o a.tfm"])
def test_an_untrusted_transform_is_used_only_if_forced(line, capsys):
    save_transform("bad.json", SHIFT, record={"ok": False, "reason": "Nothing matches."})
    assert run(line) == 1
    assert "Nothing matches." in capsys.readouterr().err
    assert not list(Path().glob("a.*"))
    assert run(f"{line} --force") == 0
    assert list(Path().glob("a.*"))


def test_export_prints_arguments(capsys):
    assert run("export t.json --to opencv --inverse --scale 2") == 0
    assert json.loads(capsys.readouterr().out) == {"M": [[1, 0, -6], [0, 1, 0]], "dsize": [100, 80]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("apply t.json m.png -o m.png --overwrite", "is an input"),
        ("apply t.json m.png -o large.png", "--overwrite"),
        ("apply t.json m.png -o a.jpg", "JPEG cannot hold uint16"),
        ("apply t.json m.png -o a.png --valid v.jpg", "JPEG cannot hold labels"),
        ("apply t.json large.png -o a.png", "--scale 2"),
        ("apply t.json p.csv -o a.csv --fill 0", "--fill does not apply to points"),
        ("apply t.json m.png -o a.png --coordinates map", "does not apply to an image"),
        ("apply m.png t.json -o a.json", "this is an image"),
        ("export t.json --to gdal", "no georeferencing"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, cause, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(line) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["labels.png", "labels.tif"])
def test_labels_in_a_palette_stay_indices(name):
    indices, palette = (PIXELS % 3).astype(np.uint8), [0, 0, 0, 200, 0, 0, 0, 90, 0]
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(palette)
    picture.save(name)
    assert run(f"apply t.json {name} -o a.png --labels --fill 255") == 0
    with PIL.Image.open("a.png") as written:
        assert_array_equal(written, np.hstack([np.full((40, 3), 255), indices[:, :-3]]))
        assert written.getpalette()[:9] == palette


def test_each_channel_may_have_its_own_fill():
    write_image("colour.png", np.dstack([PIXELS // 256] * 3).astype(np.uint8))
    assert run("apply t.json colour.png -o a.png --fill 255,0,9") == 0
    assert read_image("a.png").pixels[0, 0].tolist() == [255, 0, 9]


def test_the_blur_before_shrinking_can_be_switched_off():
    save_transform(
        "half.json", Planar(np.diag([0.5, 0.5, 1]), reference=Frame((20, 25)), moving=SHIFT.moving)
    )
    assert run("apply half.json m.png -o sharp.png --no-antialias") == 0
    assert run("apply half.json m.png -o smooth.png") == 0
    assert_array_equal(read_image("sharp.png"), PIXELS[::2, ::2])
    assert read_image("smooth.png").pixels.std() < 0.7 * PIXELS.std()


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_displacement_field_moves_an_image_as_itk_does(ndim):
    def on(values, spacing, **options):
        image = sitk.GetImageFromArray(values, **options)
        image.SetSpacing(spacing[:ndim])
        return image

    def read(name):
        return read_volume(name).voxels if ndim == 3 else read_image(name).pixels

    places = np.moveaxis(np.indices((30,) * ndim), 0, -1)
    field = on(1.5 * np.sin(places / 8 + 1), (1.5, 1.5, 1.5), isVector=True)
    reference, moving = (
        on(np.zeros((24,) * ndim, "f4"), (1.2, 1, 1.4)),
        on(texture((40,) * ndim), (1, 0.9, 1.1)),
    )
    for name, image in ("warp", field), ("r", reference), ("m", moving):
        sitk.WriteImage(image, f"{name}.nii.gz")
    wanted = sitk.GetArrayFromImage(sitk.Resample(moving, reference, sitk.DisplacementFieldTransform(field)))
    assert run("apply warp.nii.gz m.nii.gz --reference r.nii.gz --no-antialias -o a.nii.gz") == 0
    assert np.abs(read("a.nii.gz") - wanted).max() < 0.05 * np.ptp(wanted)
    assert run("apply warp.nii.gz a.nii.gz --inverse --moving m.nii.gz -o b.nii.gz") == 0
    inner = (slice(6, 22),) * ndim
    assert np.corrcoef(read("b.nii.gz")[inner].ravel(), read("m.nii.gz")[inner].ravel())[0, 1] > 0.97
    slopes = np.diag(np.cos(5 * np.array(reference.GetSpacing()) / 1.5 / 8 + 1) / 8)[::-1]
    assert run("export warp.nii.gz --reference r.nii.gz --moving m.nii.gz --to jacobian -o j.nii.gz") == 0
    assert read("j.nii.gz")[(5,) * ndim] == pytest.approx(np.linalg.det(np.eye(ndim) + slopes), abs=0.005)


def test_another_tool_s_transform_needs_its_grids_named(capsys):
    sitk.WriteTransform(sitk.TranslationTransform(2, (-3.0, 0.0)), "t.tfm")
    for line, words in [
        ("t.tfm m.png -o a.png", "with --reference"),
        ("t.tfm p.csv --reference m.png -o q.csv", "with --moving"),
        ("t.json m.png --reference m.png -o a.png", "its own grids"),
    ]:
        assert run(f"apply {line}") == 2
        assert words in capsys.readouterr().err
    assert run("apply t.tfm p.csv --reference m.png --moving m.png -o q.csv") == 0
    assert Path("q.csv").read_text() == "x,y\n4,2\n"
