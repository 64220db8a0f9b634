"""Volumes under the default, with no start but their headers."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit import Volume
from regkit.geometry.matrices import indices, project, translation
from regkit.geometry.terms import compose_3d
from tests.volumes import CENTRE, MOTION, grid, millimetres_off, scan, scans, truth

SHAPE = 40, 44, 44
CUBES = grid(SHAPE, (2.4, 2.4, 2.4))


def about_the_centre(**terms):
    return translation(*CENTRE) @ compose_3d(**terms) @ translation(*-CENTRE)


def other_modality(volume):
    return volume.replace(voxels=np.cos(volume.voxels / 250))


def stages(result):
    return {stage.name for stage in result.stages}


def test_the_headers_are_tried_first_and_the_simplest_model_is_taken():
    reference, moving = scans()
    result = regkit.register(reference, other_modality(moving))
    assert (result.ok, result.model) == (True, "rigid")
    assert millimetres_off(result.transform) < 0.4
    assert not stages(result) & {"search", "anywhere"}


def test_a_stretched_body_gets_an_affine():
    motion = about_the_centre(angle_z=3, scale_x=1.08, scale_y=0.95, shear_xz=0.05)
    result = regkit.register(scan(SHAPE, CUBES), scan(SHAPE, CUBES, motion))
    assert (result.ok, result.model) == (True, "affine")
    assert millimetres_off(result.transform, motion) < 0.4


@pytest.mark.parametrize("turn", [(100, -40, 70), (0, 175, 10), (-60, -60, -120)])
def test_any_rotation_is_found_across_modalities(turn):
    motion = about_the_centre(angle_x=turn[0], angle_y=turn[1], angle_z=turn[2], shift_x=9, shift_z=-6)
    result = regkit.register(scan(SHAPE, CUBES), other_modality(scan(SHAPE, CUBES, motion)), model="rigid")
    assert result.ok
    assert millimetres_off(result.transform, motion) < 0.6


def test_a_slab_of_thick_slices():
    slab = scan((8, 44, 44), grid((8, 44, 44), (2, 2, 5), angle_x=20), MOTION)
    result = regkit.register(scan(SHAPE, CUBES), slab, model="rigid")
    assert result.ok
    assert millimetres_off(result.transform) < 0.5


def test_bare_arrays_are_volumes_of_cubes():
    body = scan((48, 48, 48), grid((48, 48, 48), (2.4,) * 3)).voxels
    result = regkit.register(body[:40, :40, :40], body[3:43, 5:45, 8:48], model="translation")
    assert result.ok
    assert result.transform([0, 0, 0]) == pytest.approx([8, 5, 3], abs=0.03)


def test_unrelated_bodies_of_a_like_outline_are_not_trusted():
    def body(axes, power, seed):
        inside = np.linalg.norm((indices(SHAPE) - (21, 21, 20)) / axes, power, axis=1) < 1
        noise = np.random.default_rng(seed).normal(size=SHAPE)
        return Volume(inside.reshape(SHAPE) * (1 + 5 * ndimage.gaussian_filter(noise, 2)), CUBES)

    first, second = body((19, 15, 18), 2, 0), body((16, 16, 14), 3, 1)
    assert not regkit.register(first, second, model="rigid").ok


def test_a_nearly_symmetric_body_that_was_flipped_is_noticed():
    body = scan(SHAPE, CUBES).voxels
    body = body + 0.6 * body[..., ::-1]
    reference, flipped = Volume(body, CUBES), Volume(body[1:, 2:, ::-1], CUBES)
    result = regkit.register(reference, flipped, model="rigid")
    assert not result.ok
    assert "mirror=True" in result.reason
    result = regkit.register(reference, flipped, model="rigid", mirror=True)
    assert result.ok
    assert result.transform([0, 0, 0]) == pytest.approx([43, 2, 1], abs=0.05)
    assert regkit.register(reference, Volume(body[1:, 2:], CUBES), model="rigid").ok


def test_error_and_tolerance_are_in_millimetres():
    small = regkit.register(*scans(), model="rigid")
    large = [Volume(each.voxels, np.diag([10, 10, 10, 1]) @ each.affine) for each in scans()]
    result = regkit.register(*large, model="rigid", tolerance=5 * small.error)
    assert result.error == pytest.approx(10 * small.error, rel=0.05)
    assert result.verdict.covariance.trace() == pytest.approx(result.error**2)
    assert not result.ok
    assert " mm, past the tolerance" in result.reason


def test_a_start_or_landmarks_keep_the_scale_of_the_headers():
    points = np.array([[3.0, 4, 5], [30, 6, 8], [10, 30, 7], [15, 12, 25]])
    for initial in truth(), {"moving": points, "reference": truth()(points)}:
        result = regkit.register(*scans(), model="rigid", initial=initial)
        assert millimetres_off(result.transform) < 0.3


def test_a_masked_part_has_no_say():
    moving = scan(SHAPE, CUBES, MOTION)
    moving.voxels[:, :26] = scan(SHAPE, CUBES).voxels[:, :26]
    mask = np.indices(SHAPE)[1] >= 26
    result = regkit.register(scan(SHAPE, CUBES), moving, model="rigid", moving_mask=mask)
    assert result.ok
    assert millimetres_off(result.transform) < 0.6


def test_limits_count_millimetres_from_the_headers():
    moving = scan(SHAPE, CUBES, translation(7, 0, 0))
    wide, narrow = (
        regkit.register(scan(SHAPE, CUBES), moving, model="translation", limits={"shift": most})
        for most in (8, 4)
    )
    assert wide.ok
    assert project(wide.transform.world, CENTRE) - CENTRE == pytest.approx([7, 0, 0], abs=0.1)
    assert "limit on shift_x" in narrow.reason


def test_stages_that_are_only_for_images_are_not_run_on_volumes():
    parts = "intensity", "ncc", "gauss-newton"
    flat = regkit.Pipeline(*parts, "homography", only="images", name="flat")
    cascade = regkit.Cascade([flat, regkit.Pipeline(*parts, "rigid", only="volumes", name="solid")])
    assert stages(regkit.load_pipeline(cascade.to_dict()).register(*scans())) == {"solid"}
    with pytest.raises(regkit.RegkitError, match="no stage for volumes"):
        flat.register(*scans())
