from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regkit import InputError, read_image, read_volume, write_volume
from regkit.files.atomic import check_outputs
from regkit.job.patterns import images_in

nibabel = pytest.importorskip("nibabel")

VOXELS = np.random.default_rng(0).integers(999, size=(6, 7, 8), dtype=np.int16)
RAS = np.array([[2, 0, 0, -5], [0, 3, 0, 4], [0, 0, 4, 9], [0, 0, 0, 1.0]])
LPS = np.diag([-1, -1, 1, 1]) @ RAS


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", ["Nifti1Pair", "Nifti2Pair", "Spm2AnalyzeImage"])
@pytest.mark.parametrize("name", ["a.hdr", "a.img"])
def test_a_pair_that_states_its_place_is_read_and_written_as_nifti(kind, name):
    getattr(nibabel, kind)(VOXELS, RAS).to_filename("a.img")
    write_volume("b.nii", read_volume(name))
    for volume in map(read_volume, (name, "b.nii")):
        assert_array_equal(volume.voxels, VOXELS.T)
        assert_allclose(volume.affine, LPS, atol=1e-5)
    assert_array_equal(read_image(name, page=2).pixels, VOXELS[..., 2].T)
    with pytest.raises(InputError, match="leave out #radiological"):
        read_volume(f"{name}#radiological")


def test_plain_analyze_must_be_told_which_side_is_left():
    image = nibabel.AnalyzeImage(VOXELS, RAS)
    image.to_filename("a.hdr")
    with pytest.raises(InputError, match=r"which side is left; name it a\.hdr#radiological"):
        read_volume("a.hdr")
    assert_allclose(np.diag(read_volume("a.hdr#radiological").affine), [2, -3, 4, 1])
    assert_allclose(np.diag(read_volume("a.img#neurological").affine), [-2, -3, 4, 1])
    image.header["orient"] = b"\2"
    image.to_filename("a.hdr")
    with pytest.raises(InputError, match="not plain axial"):
        read_volume("a.hdr#radiological")


def test_a_pair_is_one_image_and_both_halves_are_inputs():
    nibabel.Nifti1Pair(VOXELS, RAS).to_filename("a.img")
    Path("envi.hdr").write_text("ENVI\nsamples = 4\n")
    assert images_in(Path()) == images_in(Path("a.*")) == [Path("a.hdr")]
    with pytest.raises(InputError, match="is an input"):
        check_outputs(["a.img"], inputs=["a.hdr"], overwrite=True)
    Path("a.img").unlink()
    with pytest.raises(InputError, match=r"a\.img"):
        read_volume("a.hdr")
