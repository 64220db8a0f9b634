"""What is fixed to the camera must not hold a scene that moves, nor be found in one that does not."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from regkit import register_stack
from regkit.stack.camera import Pattern
from regkit.stack.film import Fit, films_of
from regkit.stack.pattern import stays
from regkit.stack.planes import Plane

COUNT, SIDE = 16, 128
TIMES = np.linspace(0, 1, COUNT)[:, None, None]
PATHS = {
    "still": np.zeros((COUNT, 2)),
    "creep": TIMES[:, 0] * (4, -3),
    "slight creep": TIMES[:, 0] * (1.2, 1.6),
    "jitter": np.random.default_rng(0).normal(0, 1, (COUNT, 2)),
    "leaps": np.random.default_rng(0).uniform(-6, 6, (COUNT, 2)),
    "one jolt": (TIMES[:, 0] > 0.7) * (3.0, 2.0),
}


def texture(sigma, seed, side=SIDE):
    values = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(side, side)), (0, 0), sigma)
    return values / values.std()


def light(path, side=SIDE, sigma=2.0):
    world = texture(sigma, 0, side + 32)
    return np.array([ndimage.shift(world, -shift[::-1])[16:-16, 16:-16] for shift in path])


def noisy(frames):
    return np.random.default_rng(2).normal(frames, 0.05)


def stamped(frames):
    for number, frame in enumerate(frames):
        cv2.putText(ink := np.zeros(frame.shape, np.uint8), f"00:{7 * number:03}", (4, 18), 0, 0.5, 255, 2)
        ink[-12:-8, 70:120] = 255
        frame += (20 - frame) * ink / 255
    return frames


def seen_through(kind, frames):
    random, (y, x) = np.random.default_rng(1), np.indices(frames.shape[1:])
    radius = np.hypot(x - x.mean(), y - y.mean()) / len(x)
    lattice = sum(np.cos(x * np.cos(angle) + y * np.sin(angle)) for angle in 0.2 + np.radians([0, 120, 240]))
    return noisy(
        {
            "dust": lambda: frames + 2.5 * texture(1.5, 1, len(x)),
            "dust, bleaching": lambda: (frames + 4) * 2**-TIMES + texture(1.5, 1),
            "hot pixels": lambda: frames + 25 * (random.random(x.shape) < 0.01),
            "grain": lambda: frames + random.normal(0, 1, x.shape),
            "fringes": lambda: frames + 3 * np.sin(0.8 * x + 0.5 * y),
            "fixed bands": lambda: frames + random.normal(0, 4, (len(x), 1)),
            "flickering bands": lambda: frames + random.normal(0, 4, (COUNT, len(x), 1)),
            "flickering columns": lambda: frames + random.normal(0, 4, (COUNT, 1, len(x))),
            "time stamp": lambda: stamped(frames),
            "field stop": lambda: (frames + 20) * np.clip((0.42 - radius) * len(x), 0, 1),
            "field stop, bleaching": lambda: (frames + 20) * 2**-TIMES * (radius < 0.42),
            "fibre bundle": lambda: (frames + 5) * (lattice + 1.5) * (radius < 0.48),
        }[kind]()
    )


def misses(results, path):
    middle = np.full((1, 2), SIDE / 2)
    found = np.array([(result.transform(middle) - middle)[0] for result in results])
    return np.linalg.norm(found - (path - path[results.anchor]), axis=1)


@pytest.mark.parametrize("path", ["still", "creep", "leaps"])
@pytest.mark.parametrize(
    "kind",
    [
        *("dust", "dust, bleaching", "hot pixels", "fringes", "time stamp", "fibre bundle"),
        *("field stop", "field stop, bleaching", "fixed bands", "flickering bands", "flickering columns"),
    ],
)
def test_the_scene_is_followed_and_not_the_camera(kind, path):
    results = register_stack(seen_through(kind, light(PATHS[path])), fallback=None)
    assert results.ok
    assert misses(results, PATHS[path]).max() < (0.05 if path == "still" else 0.7 if "fibre" in kind else 0.4)


@pytest.mark.parametrize("path", ["slight creep", "jitter"])
@pytest.mark.parametrize("kind", ["dust", "time stamp", "field stop"])
def test_so_is_a_motion_that_is_smaller_than_its_detail(kind, path):
    results = register_stack(seen_through(kind, light(PATHS[path])), fallback=None)
    assert results.ok
    assert misses(results, PATHS[path]).max() < 0.4


@pytest.mark.parametrize("kind", ["dust", "hot pixels", "time stamp", "field stop"])
def test_a_single_jolt_is_given_its_size_or_flagged(kind):
    path = PATHS["one jolt"]
    results = register_stack(seen_through(kind, light(path)), fallback=None)
    assert misses(results, path)[[result.ok for result in results]].max() < 0.9
    assert results.flagged in ([], [11, 12, 13, 14, 15])


@pytest.mark.parametrize("path", ["creep", "leaps", "one jolt"])
@pytest.mark.parametrize("scene", ["smooth", "very smooth", "one object"])
def test_a_scene_that_is_lost_behind_dust_is_not_trusted_at_rest(scene, path):
    path, (y, x) = PATHS[path], np.indices((SIDE, SIDE))
    if scene == "one object":
        frames = np.array([10 * np.exp(-((np.hypot(x + a - 60, y + b - 70) / 30) ** 4)) for a, b in path])
    else:
        frames = light(path, sigma=10 if scene == "smooth" else 16)
    results = register_stack(seen_through("dust", frames), fallback=None)
    assert misses(results, path)[[result.ok for result in results]].max() < 1.2
    assert "mask" in results[-1].reason


@pytest.mark.parametrize("kind", ["dust", "hot pixels"])
def test_a_scene_that_bleaches_as_it_creeps_is_not_trusted_at_rest(kind):
    frames = (light(PATHS["creep"], sigma=3) + 3) * 2.5**-TIMES
    results = register_stack(seen_through(kind, frames), fallback=None)
    assert misses(results, PATHS["creep"])[[result.ok for result in results]].max() < 1.5


def turning(centre, degrees):
    world = texture(2, 0)
    poses = [cv2.getRotationMatrix2D(centre, turn, 1) for turn in TIMES.ravel() * degrees]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    frames = [cv2.warpAffine(world, pose, world.shape, None, flags, cv2.BORDER_REFLECT) for pose in poses]
    return np.array(frames), poses


@pytest.mark.parametrize("centre", [(64, 64), (20, 30)])
@pytest.mark.parametrize("kind", ["dust", "hot pixels", "field stop"])
def test_a_turn_behind_a_pattern_is_followed_or_flagged(kind, centre):
    frames, poses = turning(centre, 4)
    points = np.array([(x, y, 1.0) for x in (20, 64, 108) for y in (20, 64, 108)])
    for result, pose in zip(register_stack(seen_through(kind, frames), fallback=None), poses, strict=True):
        miss = np.linalg.norm(result.transform(points[:, :2]) - points @ pose.T, axis=1).mean()
        assert miss < 1.3 or not result.ok


def test_a_wide_turn_that_was_followed_is_not_doubted():
    results = register_stack(seen_through("field stop", turning((64, 64), 12)[0]), fallback=None)
    assert results.ok
    assert abs(results[-1].transform.parameters["angle"]) == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [1, 15])
def test_cells_that_crawl_over_a_still_scene_are_not_taken_for_it(count, seed):
    random, (y, x) = np.random.default_rng(seed), np.indices((SIDE, SIDE))
    frames = light(PATHS["still"], sigma=4)
    for a, b, u, v in zip(
        *random.uniform(30, 100, (2, count)), *random.normal(0, 8, (2, count)), strict=True
    ):
        frames += 3 * np.exp(-((x - a - u * TIMES) ** 2 + (y - b - v * TIMES) ** 2) / 12)
    results = register_stack(noisy(frames), fallback=None)
    assert results.ok
    assert misses(results, PATHS["still"]).max() < 0.5


def test_a_pattern_too_fine_for_the_small_frames_is_found():
    frames = seen_through("grain", light(PATHS["slight creep"], 480, sigma=6))
    results = register_stack(frames, model="translation", fallback=None)
    assert misses(results, PATHS["slight creep"]).max() < 0.4


@pytest.mark.parametrize("path", ["still", "slight creep"])
@pytest.mark.parametrize("change", ["bleaching", "a crawling cell", "activity", "focus", "noise"])
def test_a_scene_that_changes_is_not_taken_for_a_pattern(change, path):
    frames, (y, x) = light(PATHS[path]), np.indices((SIDE, SIDE))
    frames = {
        "bleaching": lambda: (frames + 5) * 3**-TIMES,
        "a crawling cell": lambda: frames + 15 * np.exp(-((x - 30 - 20 * TIMES) ** 2 + (y - 40) ** 2) / 30),
        "activity": lambda: frames + 0.75 * np.sin(6 * TIMES) * texture(3, 5),
        "focus": lambda: [
            cv2.GaussianBlur(f, (0, 0), 0.3 + 2 * t) for f, t in zip(frames, TIMES.flat, strict=True)
        ],
        "noise": lambda: np.random.default_rng(3).normal(frames, 1),
    }[change]()
    results = register_stack(noisy(frames), fallback=None)
    assert results.ok
    assert misses(results, PATHS[path]).max() < 0.25


def test_a_slow_turn_is_not_taken_for_a_shift_behind_a_pattern(monkeypatch):
    monkeypatch.delattr(Pattern, "of")
    frames, turns = turning((20, 30), 1.5)[0], TIMES.ravel() * 1.5
    results = register_stack(noisy(frames), fallback=None)
    assert np.abs([result.transform.parameters["angle"] for result in results]) == pytest.approx(
        turns, abs=0.03
    )


def test_detail_that_moves_otherwise_than_the_whole_frame_does_not_stay():
    """As in the middle of a frame that bends."""
    frames = noisy(light(PATHS["jitter"])).astype(np.float32)
    whole = PATHS["jitter"] + np.random.default_rng(1).normal(0, 1, (COUNT, 2))
    for dust, is_due in (0, False), (3, True):
        planes = [Plane(frame + dust * np.float32(texture(1.5, 1)), frame < np.inf) for frame in frames]
        assert stays(planes, whole) == is_due


def test_steps_climb_the_likelihood_to_the_true_shifts():
    path = PATHS["jitter"] - PATHS["jitter"].mean(0)
    frames = seen_through("dust", light(path)).astype(np.float32)
    (film,) = films_of([Plane(frame, np.ones(frame.shape, bool)) for frame in frames])
    start = Fit(film, 0.7 * path + np.random.default_rng(1).normal(0, 0.2, path.shape))
    assert (found := start.climbed()).layers.cost < start.layers.cost
    assert found.shifts == pytest.approx(path, abs=0.06)


def test_a_volume_that_creeps_behind_a_pattern_is_followed():
    random = np.random.default_rng(0)
    world, dust = (
        ndimage.gaussian_filter(random.normal(size=(n,) * 3), s) for n, s in ((48, 1.8), (32, 1.2))
    )
    path = np.linspace(0, 1, 8)[:, None] * (2.0, -1.0, 1.5)
    scenes = np.array([ndimage.shift(world, -shift[::-1])[8:-8, 8:-8, 8:-8] for shift in path])
    results = register_stack(noisy(scenes / world.std() + 1.5 * dust / dust.std()), model="translation")
    assert np.array([result.transform.matrix[:3, 3] for result in results]) == pytest.approx(path, abs=0.3)
