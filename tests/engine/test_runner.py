"""One stage, on volumes and on oblong pixels."""

import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit.engine.picture import Picture
from regkit.engine.runner import Runner
from regkit.geometry.frame import Frame, PixelSize
from regkit.geometry.matrices import centre_of, indices, lattice, project, scaling, translation
from regkit.geometry.terms import compose, compose_3d
from regkit.geometry.transform import Linear
from regkit.images.volume import Volume
from tests.scenes import error, texture

BODY = texture((90, 90, 90), sigmas=(2, 4))  # a millimetre a voxel, centred on the origin


def scan(shape, axes, motion):
    """A volume of the body, which `motion` takes to where the body lay at first."""
    affine = axes @ translation(*-centre_of(shape))
    places = project(motion @ affine, indices(shape)) + 44.5
    return Volume(ndimage.map_coordinates(BODY, places.T[::-1], order=1).reshape(shape), affine)


@pytest.mark.parametrize(("decomposition", "within"), [("intensity", 0.05), ("orientation", 0.3)])
def test_a_volumes_rigid_motion_is_recovered_in_millimetres(decomposition, within):
    motion = compose_3d(angle_x=3, angle_y=-2, angle_z=4, shift_x=1.5, shift_y=-1, shift_z=2)
    reference = Picture(scan((24, 50, 46), compose_3d(angle_x=20) @ scaling(1, 1, 2), np.eye(4)))
    moving = Picture(scan((40, 36, 40), scaling(-1.2, 1.4, 1.2), motion), reference.image.frame)
    to, of = (
        picture.image.frame.affine @ np.linalg.inv(picture.from_image) for picture in (reference, moving)
    )
    (stage,) = regkit.Pipeline(decomposition, "ncc", "gauss-newton", "rigid").spec.for_dimension(3).stages
    runner = Runner(reference, moving, start=Linear(np.linalg.inv(to) @ of))
    found = to @ runner.run(stage, stage.models[0], [])[0].transform.matrix @ np.linalg.inv(of)
    points = lattice((30, 30, 30), 3) - 15
    assert np.linalg.norm(project(found, points) - project(motion, points), axis=1).mean() < within
    assert found[:3, :3] @ found[:3, :3].T == pytest.approx(np.eye(3), abs=1e-9)


def test_a_plugin_for_images_only_is_refused_by_name():
    with pytest.raises(regkit.SpecError, match=r"model 'radial'|Radial"):
        regkit.Pipeline("intensity", "ncc", "gauss-newton", "radial").spec.for_dimension(3)


def oblong_pair(height, shape=(150, 200), **terms):
    """Two images whose pixels are 1 mm wide and `height` tall, and the matrix between those pixels."""
    world, grid = texture((420, 420), sigmas=(2.5, 6)), scaling(1, height) @ translation(*-centre_of(shape))
    frame = Frame(shape, pixel_size=PixelSize(1, height))
    views = (project(motion @ grid, indices(shape)) + 209.5 for motion in (np.eye(3), compose(**terms)))
    images = [
        regkit.Image.of(ndimage.map_coordinates(world, at.T[::-1]).reshape(shape), frame) for at in views
    ]
    return *images, np.linalg.inv(grid) @ compose(**terms) @ grid


@pytest.mark.parametrize(("height", "angle"), [(1.1, 15), (1.8, 70), (0.6, -120)])
def test_a_rigid_turn_is_rigid_in_the_scene_and_not_in_oblong_pixels(height, angle):
    reference, moving, truth = oblong_pair(height, angle=angle, shift_x=4, shift_y=-3)
    for given in moving, moving.pixels:  # one that says nothing has the reference's pixels
        result = regkit.register(reference, given, model="rigid")
        assert result.ok
        assert error(result, truth) < 0.05
        terms = result.transform.parameters
        assert [terms[name] for name in ("angle", "scale_y", "shear_x")] == pytest.approx(
            [angle, 1, 0], abs=0.02
        )


def test_shift_limits_count_the_references_own_pixels():
    reference, moving, _ = oblong_pair(2, shift_y=12)
    found = [regkit.register(reference, moving, model="translation", limits={"shift": n}) for n in (7, 5)]
    assert [result.transform.parameters["shift_y"] for result in found] == pytest.approx([6, 5], abs=0.05)


def test_a_bend_between_oblong_pixels_is_still_a_bend():
    reference, moving, truth = oblong_pair(1.5, (80, 110), angle=10)
    result = regkit.register(reference, moving, model="polynomial")
    assert error(result, truth) < 0.2
    assert result.transform.least_area == pytest.approx(1, abs=0.2)
