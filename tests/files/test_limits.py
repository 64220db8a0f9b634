"""Small files that claim a great deal. Without their limit, each would take hours or all the memory."""

from pathlib import Path

import pytest

from regkit import InputError, read_volume, register_mosaic, register_stack


@pytest.mark.parametrize(
    ("call", "shape", "cause"),
    [
        (register_stack, (10**9, 64, 64), "1,000,000,000 frames, past the limit"),
        (register_stack, (20, 200_000, 200_000), "a frame has 40,000,000,000 values"),
        (register_mosaic, (10**9, 64, 64), "1,000,000,000, past the limit"),
    ],
)
def test_an_array_past_a_limit_is_refused_unread(tmp_path, call, shape, cause):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("raw", shape, "u1", chunks=(1, 64, 64))
    with pytest.raises(InputError, match=cause):
        call(tmp_path / "a.h5")


def test_an_endless_list_of_tiles_is_refused_unparsed(tmp_path):
    Path(tmp_path, "tiles.csv").write_text("file,x,y\n" + "a.png,0,0\n" * 300_000)
    with pytest.raises(InputError, match="at most 100,000 tiles"):
        register_mosaic(tmp_path / "tiles.csv")


@pytest.mark.parametrize("call", [read_volume, register_stack])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_nifti_that_is_too_short_for_its_header_is_refused_unread(tmp_path, call, name):
    nibabel = pytest.importorskip("nibabel")
    header = nibabel.Nifti1Header()
    header.set_data_shape((1500, 1500, 1500))
    with nibabel.openers.ImageOpener(str(tmp_path / name), "wb") as file:
        header.write_to(file)
        file.write(bytes(10_000))
    with pytest.raises(InputError, match="ends before its voxels do"):
        call(tmp_path / name)
