import io

import nibabel
import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder
from scipy.spatial.transform import Rotation

import regkit
from regkit import InputError, Planar, RegkitWarning, read_image, warp, write_image
from regkit.cli import main
from regkit.files.saved import save_transform
from regkit.files.tfm import to_physical
from regkit.geometry.matrices import translation
from regkit.geometry.transform import Linear
from regkit.synthetic import two_contrast_pair

pytestmark = pytest.mark.filterwarnings("error::regkit.RegkitWarning")
STORED = np.random.default_rng(0).integers(1, 4000, (40, 50), dtype=np.uint16)
TURN = Rotation.from_euler("zxy", [20, 35, 15], degrees=True).as_matrix()
OBLIQUE = nibabel.affines.from_matvec(TURN * (0.8, 0.7, 3), (10, -20, 30))
AXIAL = {
    "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    "ImagePositionPatient": [1, 2, 3],
    "PixelSpacing": [1, 1],
}
SCENE = two_contrast_pair(104).reference


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dicom(name, pixels=STORED, photometric="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **attributes):
    data = Dataset()
    data.set_pixel_data(pixels, photometric, 8 if pixels.itemsize == 1 else 12)
    identity = {"PatientID": name, "StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4"}
    data.update({"SOPClassUID": uid.MRImageStorage, **identity, **attributes})
    data.file_meta.TransferSyntaxUID = syntax
    data.save_as(name, enforce_file_format=True)
    return data


def nifti(name, voxels, sform=OBLIQUE, qform=OBLIQUE, codes=(1, 1)):
    volume = nibabel.Nifti1Image(voxels, None)
    volume.set_qform(qform, codes[1])
    volume.set_sform(sform, codes[0])
    volume.header.set_xyzt_units("mm", "sec")
    volume.to_filename(name)
    return volume


def move(name, output, shift=(0, 0), reference=None, **reading):
    """Through a saved transform, which must remember the reference's place."""
    image = read_image(name, **reading)
    frame = reference.frame if reference else image.frame
    save_transform("T.json", Planar(translation(*shift), reference=frame, moving=image.frame), overwrite=True)
    write_image(output, warp(image, regkit.load_transform("T.json")), overwrite=True)


def table(values):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    item.add_new("LUTData", "US", values.tolist())
    return [item]


@pytest.mark.parametrize(
    "kind",
    [
        {"RescaleSlope": 3.774, "RescaleIntercept": -0.25},
        {"photometric": "MONOCHROME1", "WindowCenter": 900, "WindowWidth": 400},
        {"ModalityLUTSequence": table(np.arange(4096) * 3 + 7)},
        {"syntax": uid.DeflatedExplicitVRLittleEndian},
        {"syntax": uid.ImplicitVRLittleEndian, "pixels": STORED.astype("i2") // 2 - 900},
        {"pixels": np.dstack([STORED // 16, STORED // 17, STORED // 18]).astype("u1"), "photometric": "RGB"},
    ],
)
def test_a_dicom_keeps_its_stored_values_and_its_attributes(kind):
    dicom("a.dcm", **AXIAL, **kind)
    move("a.dcm", "out.dcm")
    before, after = pydicom.dcmread("a.dcm"), pydicom.dcmread("out.dcm")
    assert_array_equal(after.pixel_array, before.pixel_array)
    changed = {element.keyword for element in before if after.get(element.tag) != element}
    assert changed == {"SOPInstanceUID", "SeriesInstanceUID"}


def test_a_derived_dicom_lies_where_the_reference_does():
    place = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "ImagePositionPatient": [7, 8, 9]}
    place |= {"PixelSpacing": [0.5, 2], "FrameOfReferenceUID": "1.9"}
    dicom("ref.dcm", STORED[:30], **place)
    outputs = []
    for name, pixels in (("a.dcm", STORED), ("b.dcm", STORED // 2)):
        source = dicom(name, pixels, **AXIAL, ImageType=["ORIGINAL", "PRIMARY", "M"], SliceLocation=3)
        move(name, "out.dcm", (2, 0), read_image("ref.dcm"))
        outputs.append(out := pydicom.dcmread("out.dcm"))
        assert {key: out.get(key) for key in place} == place
        assert (out.PatientID, out.ImageType, out.get("SliceLocation")) == (
            name,
            ["DERIVED", "SECONDARY", "M"],
            None,
        )
        assert out.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
        assert_array_equal(out.pixel_array[:, 2:], pixels[:30, :-2])
    assert outputs[0].SeriesInstanceUID == outputs[1].SeriesInstanceUID != source.SeriesInstanceUID
    assert outputs[0].SOPInstanceUID != outputs[1].SOPInstanceUID


def test_a_slice_crosses_between_dicom_and_nifti_in_one_space():
    nifti("ref.nii", np.dstack([STORED.T] * 4))
    dicom("a.dcm", **AXIAL)
    move("a.dcm", "out.dcm", reference=read_image("ref.nii", page=2))
    with pytest.warns(RegkitWarning, match="without its input.s DICOM header"):
        move("out.dcm", "out.nii")
    truth = sitk.ReadImage("ref.nii").TransformIndexToPhysicalPoint((30, 20, 2))
    assert_allclose(sitk.ReadImage("out.dcm").TransformIndexToPhysicalPoint((30, 20, 0)), truth, atol=1e-3)
    assert_allclose(nibabel.load("out.nii").affine @ (30, 20, 0, 1), OBLIQUE @ (30, 20, 2, 1), atol=1e-3)


def test_what_is_drawn_on_a_dicom_is_left_out_aloud():
    data = dicom("a.dcm", ShutterShape="RECTANGULAR")
    data.add_new(0x60000010, "US", 40)
    data.save_as("a.dcm", enforce_file_format=True)
    with pytest.warns(RegkitWarning, match="overlays and shutters"):
        move("a.dcm", "out.dcm", (1, 0))
    assert 0x60000010 not in pydicom.dcmread("out.dcm")


def test_a_dicom_with_no_preamble_is_read():
    data = Dataset(dicom("a.dcm"))
    data.save_as("bare.dcm", implicit_vr=True, little_endian=True)
    move("bare.dcm", "out.dcm")
    assert_array_equal(pydicom.dcmread("out.dcm").pixel_array, STORED)


@pytest.mark.skipif(get_decoder(uid.JPEGLosslessSV1).is_available, reason="a decoder is installed")
def test_a_missing_decoder_is_named():
    dicom("a.dcm", syntax=uid.JPEGLosslessSV1, PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    with pytest.raises(InputError, match="decoder: pip install pylibjpeg pylibjpeg-libjpeg"):
        read_image("a.dcm")


def test_a_dicom_keeps_its_palette():
    data, indices = dicom("a.dcm", (STORED % 256).astype("u1"), "PALETTE COLOR"), STORED % 256
    for number, colour in enumerate(("Red", "Green", "Blue")):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        data.add_new(
            f"{colour}PaletteColorLookupTableData", "OW", (STORED.ravel()[number::3][:256] * 16).tobytes()
        )
    data.save_as("a.dcm", enforce_file_format=True)
    save_transform("T.json", Planar(translation(0.3, 0.2)))
    assert main(["apply", "T.json", "a.dcm", "-o", "out.dcm"]) == 0
    assert_array_equal(pydicom.dcmread("out.dcm").pixel_array, indices)
    assert_array_equal(read_image("out.dcm"), read_image("a.dcm"))


def test_only_a_dicom_becomes_one():
    with pytest.raises(InputError, match="no patient"):
        write_image("a.dcm", STORED)


def test_an_enhanced_frame_keeps_its_own_groups():
    groups = []
    for n in range(3):
        group, scale, position = Dataset(), Dataset(), Dataset()
        scale.RescaleSlope, scale.RescaleIntercept, position.ImagePositionPatient = n + 1, 0, [0, 0, n]
        group.PixelValueTransformationSequence, group.PlanePositionSequence = [scale], [position]
        groups.append(group)
    dicom("a.dcm", np.stack([STORED] * 3), PerFrameFunctionalGroupsSequence=groups)
    move("a.dcm", "out.dcm", page=2)
    assert_array_equal(read_image("out.dcm"), STORED * 3)
    assert pydicom.dcmread("out.dcm").SourceImageSequence[0].ReferencedFrameNumber == 3


def test_ct_is_padded_with_air():
    stored = np.pad(STORED[8:-8, 8:-8], 8, constant_values=20) + STORED % 9
    dicom("a.dcm", stored, Modality="CT", RescaleIntercept=-1024, RescaleSlope=1)
    nifti("a.nii", stored.T.astype("i2") - 1024)
    nifti("mr.nii", STORED.T.astype("i2") - 1024)
    for name, fill in (("a.dcm", -1000), ("a.nii", -1000), ("mr.nii", 0)):
        move(name, f"out_{name}", (3, 0))
        assert read_image(f"out_{name}").pixels[5, 0] == fill


@pytest.mark.parametrize("codes", [(4, 1), (1, 1), (0, 1), (2, 0), (0, 0)])
def test_a_nifti_keeps_its_header_and_takes_the_references_place(codes):
    nifti("ref.nii", np.dstack([STORED.T] * 4), translation(5, 6, 7) @ OBLIQUE, codes=codes)
    volume = nifti("a.nii", STORED.T, np.eye(4), np.eye(4))
    volume.header.set_slope_inter(0.5, -3)
    volume.header["descrip"], volume.header["cal_max"] = b"TE=30", 900
    volume.header.set_intent("t test", (12,))
    volume.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"by hand"))
    volume.to_filename("a.nii")
    move("a.nii", "out.nii.gz", (2, 0), read_image("ref.nii", page=3))
    out, reference = nibabel.load("out.nii.gz"), nibabel.load("ref.nii")
    assert (out.get_data_dtype(), out.dataobj.slope, out.dataobj.inter) == (np.uint16, 0.5, -3)
    assert_array_equal(out.dataobj.get_unscaled()[2:], STORED.T[:-2])
    assert (out.header["descrip"], out.header["cal_max"], out.header.get_intent()[:2]) == (
        b"TE=30",
        900,
        ("t test", (12,)),
    )
    assert out.header.extensions[0].get_content() == b"by hand"
    assert (out.header["sform_code"], out.header["qform_code"]) == codes
    assert_allclose(out.header["pixdim"][1:4], (0.8, 0.7, 3), rtol=1e-6)
    for form, code in zip(("get_sform", "get_qform"), codes, strict=True):
        if code:
            assert_allclose(
                getattr(out, form)(), getattr(reference, form)() @ translation(0, 0, 3), atol=1e-4
            )


def test_nifti_labels_and_colours():
    volume = nifti("a.nii", STORED.T)
    volume.header.set_intent("label")
    volume.to_filename("a.nii")
    move("a.nii", "out.nii", (0.3, 0.3))
    assert_array_equal(read_image("out.nii"), STORED)
    colours = np.dstack([STORED // 16, STORED // 17, STORED // 18]).astype("u1")
    write_image("rgb.nii", colours)
    assert_array_equal(read_image("rgb.nii"), colours)


@pytest.mark.parametrize("name", ["a.dcm", "a.nii"])
def test_the_frames_of_one_file_are_written_back_as_they_lay(name):
    frames = np.stack([SCENE[n : n + 96, :96] for n in range(3)]).astype("u2")
    dicom(name, frames, FrameTime=40, **AXIAL) if name == "a.dcm" else nifti(name, frames.T)
    assert main(["stack", name, "--reference", "2", "-o", f"out_{name}"]) == 0
    before, after = (sitk.ReadImage(each) for each in (name, f"out_{name}"))
    assert_allclose(
        after.GetOrigin() + after.GetSpacing(), before.GetOrigin() + before.GetSpacing(), atol=1e-4
    )
    assert abs(sitk.GetArrayFromImage(after).astype(float) - frames[2])[:, 4:-4, 4:-4].mean() < 0.5


def assert_placed_as_itk_does(name, page=None):
    image = sitk.ReadImage(name)
    image = image[:, :, page or 0] if image.GetDimension() == 3 else image
    ours = to_physical(read_image(name, page=page).frame) @ (30, 20, 1)
    assert_allclose(ours[:2], image.TransformIndexToPhysicalPoint((30, 20)), atol=1e-3)


@pytest.mark.parametrize("codes", [(0, 0), (0, 1), (1, 1), (2, 0), (2, 1), (4, 2)])
@pytest.mark.parametrize("page", [None, 2])
def test_a_nifti_lies_where_itk_puts_it(codes, page):
    nifti(
        "a.nii", np.dstack([STORED.T] * 4) if page else STORED.T, translation(5, 6, 7) @ OBLIQUE, codes=codes
    )
    assert_placed_as_itk_does("a.nii", page)


@pytest.mark.parametrize(
    "kind",
    ["CTImageStorage", "ComputedRadiographyImageStorage", "SecondaryCaptureImageStorage", "RTImageStorage"],
)
@pytest.mark.parametrize("spacings", [(), ("PixelSpacing",), ("PixelSpacing", "ImagerPixelSpacing")])
def test_a_dicom_lies_where_itk_puts_it(kind, spacings):
    stated = {name: [0.1 * n, 0.3 * n] for n, name in enumerate(spacings, 1)}
    place = {"ImagePositionPatient": [1, 2, 3], "ImageOrientationPatient": [0, 1, 0, -1, 0, 0]}
    dicom("a.dcm", SOPClassUID=getattr(uid, kind), **place, **stated)
    assert_placed_as_itk_does("a.dcm")


def test_a_picture_lies_where_itk_puts_it():
    image = sitk.GetImageFromArray(STORED)
    image.SetSpacing((0.5, 0.25))
    sitk.WriteImage(image, "a.png")
    assert_placed_as_itk_does("a.png")
    PIL.Image.fromarray(STORED).save("a.tif", x_resolution=72, y_resolution=72)
    assert_placed_as_itk_does("a.tif")


def test_slices_with_no_suffix_come_back_as_dicom():
    for name, pixels in (("IM1", SCENE[:96, :96]), ("IM2", SCENE[3:99, 2:98])):
        dicom(name, pixels.astype("u2"), **AXIAL)
    assert regkit.register_batch([("IM1", "IM2")], "batch", model="translation")
    assert main(["stack", "IM1", "IM2", "-o", "stack"]) == 0
    for name in ("batch/aligned/IM2.dcm", "stack/IM2.dcm"):
        assert pydicom.dcmread(name).PatientID == "IM2"


def test_a_dicom_that_was_a_jpeg_still_says_that_it_is_lossy():
    data = dicom("a.dcm", SCENE.astype("u1"))
    PIL.Image.fromarray(data.pixel_array).save(held := io.BytesIO(), "JPEG")
    data.PixelData, data.file_meta.TransferSyntaxUID = encapsulate([held.getvalue()]), uid.JPEGBaseline8Bit
    data.save_as("a.dcm", enforce_file_format=True)
    move("a.dcm", "out.dcm")
    assert pydicom.dcmread("out.dcm").LossyImageCompression == "01"


def test_a_volume_keeps_its_slice_timing_until_it_moves():
    volume = nifti("a.nii", np.dstack([STORED] * 20))
    volume.header.set_dim_info(slice=2)
    volume.to_filename("a.nii")
    source = regkit.read_volume("a.nii")
    for shift, axis in ((0, 2), (1, None)):
        transform = Linear(translation(0, 0, shift), reference=source.frame, moving=source.frame)
        regkit.write_volume("out.nii", warp(source, transform), overwrite=True)
        assert nibabel.load("out.nii").header.get_dim_info()[2] == axis
