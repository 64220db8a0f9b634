import numpy as np
import pytest
import SimpleITK as sitk

import regkit
from regkit import exports
from regkit.exports import field
from regkit.geometry.frame import Frame, Physical
from regkit.geometry.terms import compose
from regkit.kernels.plane import GRAIN
from regkit.testing.scenes import texture
from tests.bends import MOVING, REFERENCE, bent


def placed(pixels, angle, spacing, origin):
    """An ITK image, and the frame that says the same."""
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    image.SetDirection(compose(angle=angle)[:2, :2].ravel())
    matrix = compose(
        angle=angle, scale_x=spacing[0], scale_y=spacing[1], shift_x=origin[0], shift_y=origin[1]
    )
    return image, Frame(pixels.shape, physical=Physical.of(matrix))


@pytest.mark.parametrize("transform", [bent(), bent().planar], ids=["curved", "homography"])
def test_simpleitk_applies_the_field_to_the_same_effect(tmp_path, monkeypatch, transform):
    pixels = texture(MOVING.shape)
    moving, source = placed(pixels, -40, (0.7, 0.4), (3, 9))
    reference, target = placed(np.zeros(REFERENCE.shape, np.float32), 20, (0.5, 2), (-10, 4))
    transform = transform.between(reference=target, moving=source)
    monkeypatch.setattr(field, "_AT_ONCE", 800)
    exports.write_field(tmp_path / "field.mha", transform)
    image, exported = sitk.ReadImage(tmp_path / "field.mha"), exports.to_field(transform)
    np.testing.assert_allclose(sitk.GetArrayFromImage(image), exported["field"], atol=1e-9)
    for name in "origin", "spacing", "direction":
        np.testing.assert_allclose(getattr(image, f"Get{name.title()}")(), exported[name], atol=1e-9)
    theirs = sitk.Resample(moving, reference, sitk.DisplacementFieldTransform(image))
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(theirs), regkit.warp(pixels, transform), atol=1e-3 + GRAIN * np.ptp(pixels)
    )


def test_another_kind_of_name_is_refused(tmp_path):
    with pytest.raises(regkit.InputError, match=r"\.mha"):
        exports.write_field(tmp_path / "field.png", bent())


@pytest.mark.parametrize("tool", ["opencv", "skimage", "scipy", "napari", "itk", "elastix"])
def test_exports_that_need_a_matrix_point_to_the_field(tool):
    with pytest.raises(regkit.InputError, match=r"curved transform.*displacement field"):
        getattr(exports, f"to_{tool}")(bent())
