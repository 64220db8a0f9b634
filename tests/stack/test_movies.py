"""Movies as they are recorded: dim, patterned, changing and bending."""

import attrs
import cv2
import numpy as np
import pytest
from scipy import ndimage

import regkit
from regkit import register_stack
from regkit.geometry.matrices import lattice
from regkit.stack.aligner import Aligner

SHAPE = 80, 96


def path_of(count, reach=5, seed=0):
    offsets = np.random.default_rng(seed).integers(-reach, reach + 1, (count, 2))
    return offsets - offsets[0]


def texture(sigma, seed, shape=SHAPE):
    values = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), sigma)
    return values / values.std()


def misses(found, truth):
    """Each frame's, beyond what all have in common."""
    gaps = found - truth
    return np.linalg.norm(gaps - np.median(gaps, axis=0), axis=1)


@pytest.fixture
def searches(monkeypatch):
    """The results of all the wide searches that are made."""
    made, register = [], Aligner._register

    def counting(self, prepared, *rest):
        result = register(self, prepared, *rest)
        if prepared is not self._quick:
            made.append(result)
        return result

    monkeypatch.setattr(Aligner, "_register", counting)
    return made


def test_frames_too_dim_to_match_each_other_are_placed_and_trusted(film, shifts):
    truth = path_of(60)
    light = (film(truth) / 2000 - 7).clip(0) * 0.25  # under one photon a pixel
    frames = np.random.default_rng(1).poisson(light).astype(np.uint16)
    results = register_stack(frames, model="translation")
    assert len(results.flagged) <= 2
    assert np.median(misses(shifts(results), truth)) < 0.25
    assert all(
        miss < 1 for miss, result in zip(misses(shifts(results), truth), results, strict=True) if result
    )
    assert (
        len(register_stack(frames[:20], model="translation", reference="first", fallback=None).flagged) > 10
    )


@pytest.mark.parametrize("reference", ["auto", "template"])
def test_noise_is_not_made_to_match_itself(searches, reference):
    frames = np.random.default_rng(0).normal(size=(12, *SHAPE))
    results = register_stack(frames, reference=reference)
    assert len(results.flagged) >= 11
    assert not searches


def test_frames_of_noise_in_a_noisy_movie_are_flagged_without_a_search(film, searches):
    frames = film(path_of(16), noise=1.0)
    frames[[3, 9]] = np.random.default_rng(1).normal(20_000, 2000, (2, *SHAPE))
    assert register_stack(frames).flagged == [3, 9]
    assert not searches


def test_a_reason_names_no_option_that_a_stack_lacks(film):
    frames = film(path_of(6))
    frames[3] = film([(0, 0)], seed=1)[0]
    assert register_stack(frames, fallback=None)[3].reason == "No alignment stands out from chance."


def test_wide_searches_stop_once_several_have_failed(film, searches):
    frames = film(path_of(24))
    frames[14:] = [film([(0, 0)], seed=seed)[0] for seed in range(1, 11)]
    assert register_stack(frames, reference="first", fallback="drift").flagged == list(range(14, 24))
    assert len(searches) == 4


def test_a_scene_that_becomes_another_is_followed_from_frame_to_frame(film, shifts):
    truth, times = path_of(25), np.linspace(0, 6, 25)
    weights = np.maximum(1 - np.abs(times - np.arange(7)[:, None]), 0)[..., None, None]
    results = register_stack(
        sum(w * film(truth, seed=seed) for seed, w in enumerate(weights)), model="translation"
    )
    assert results.ok
    assert np.abs(shifts(results) - truth).max() < 0.6


def test_a_model_that_is_too_stiff_is_not_hidden_by_small_steps():
    world = texture(2, 0, (160, 160)).astype(np.float32)
    turns = np.arange(16) * 0.8
    frames = [
        cv2.warpAffine(world, cv2.getRotationMatrix2D((79.5, 79.5), a, 1), (160, 160))[32:-32, 32:-32]
        for a in turns
    ]
    results = register_stack(frames, model="translation", fallback=None)
    trusted = turns[[result.ok for result in results]]
    assert np.ptp(trusted) < 6  # 3 degrees each way miss by twice the tolerance
    assert register_stack(frames, fallback=None).ok


@pytest.mark.parametrize("noise", [0.05, 0.8])
def test_slight_bends_are_followed(noise):
    random, world, shape = np.random.default_rng(0), texture(2, 0, (160, 160)).astype(np.float32), (128, 128)
    amounts = np.vstack([np.zeros(4), random.uniform(-1.5, 1.5, (11, 4))])

    def to_scene(points, amount):
        x, y = np.moveaxis(points, -1, 0)  # a line scan's shear, and a swell
        return np.stack(
            [x + amount[0] * np.sin(y / 25) + 2 * amount[2], y + amount[1] * np.sin(x / 30) + 2 * amount[3]],
            -1,
        )

    pixels = np.indices(shape, np.float32)[::-1].transpose(1, 2, 0)
    frames = [cv2.remap(world, np.float32(to_scene(pixels, a) + 16), None, cv2.INTER_CUBIC) for a in amounts]
    frames = random.normal(frames, noise)
    points = 16 + lattice((96, 96), 7)

    def error(results):
        return np.mean(
            [
                np.linalg.norm(r.transform(points) - to_scene(points, a), axis=1)
                for r, a in zip(results, amounts, strict=True)
            ]
        )

    results = register_stack(frames, model="deformable")
    assert results.ok
    assert error(results) < 0.08 + 0.2 * noise < 0.6 * error(register_stack(frames, fallback=None))
    results[5].save("bend.json")
    assert regkit.load_transform("bend.json")(points) == pytest.approx(results[5].transform(points))


def test_the_plot_shows_the_mean_before_and_after(film):
    frames = film(path_of(12), noise=0.3)
    before, after = (
        axes.images[0].get_array() for axes in register_stack(frames).figure().axes if axes.images
    )
    inner, first = np.s_[10:-10, 10:-10], film([(0, 0)])[0]
    assert np.corrcoef(after[inner].ravel(), first[inner].ravel())[0, 1] > 0.99
    assert np.corrcoef(before.ravel(), frames.mean(0).ravel())[0, 1] > 0.999
    assert before[inner].std() < 0.7 * after[inner].std()


@pytest.mark.parametrize(("side", "noise"), [(28, 0.5), (40, 2.0)])
def test_small_noisy_frames_are_trusted_to_within_a_pixel(side, noise):
    random = np.random.default_rng(0)
    world = ndimage.gaussian_filter(random.normal(size=(side + 20, side + 20)), 1.5)
    path = random.normal(0, 1.2, (50, 2))
    frames = np.array([ndimage.shift(world / world.std(), -each[::-1])[10:-10, 10:-10] for each in path])
    results = regkit.register_stack(random.normal(frames, noise), model="translation", fallback=None)
    assert len(results.flagged) <= 2
    found = np.array([result.transform.matrix[:2, 2] for result in results if result.ok])
    assert found == pytest.approx(np.delete(path, results.flagged, 0) - path[results.anchor], abs=0.8)


@pytest.mark.parametrize("side", [16, 24, 40])
def test_small_frames_of_noise_alone_are_not_trusted(side):
    frames = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, side, side)), (0, 1, 1))
    assert len(regkit.register_stack(frames, fallback=None).flagged) >= 29


@pytest.mark.parametrize("reference", ["template", "previous"])
def test_a_frame_is_flagged_once_its_error_from_the_anchor_passes_the_tolerance(film, reference):
    frames, options = film(path_of(12), noise=0.3), {"model": "translation", "reference": reference}
    free = register_stack(frames, **options)
    errors = np.array([result.error for result in free])
    assert free.ok
    tolerance = 0.95 * errors.max()
    held = register_stack(frames, tolerance=tolerance, **options)
    assert 0 < len(held.flagged) < len(frames)
    assert held.flagged == np.flatnonzero(errors > tolerance).tolist()
    for index in held.flagged:
        assert held[index].confidence < 0.5
        assert "past the tolerance" in held[index].reason
        np.testing.assert_allclose(held[index].transform.matrix, free[index].transform.matrix, atol=0.01)


@pytest.mark.parametrize("reference", ["template", "previous"])
def test_the_default_tolerance_adds_up_as_the_errors_do(film, monkeypatch, reference):
    register = Aligner._register

    def rough(*given):
        result = register(*given)
        return attrs.evolve(result, verdict=attrs.evolve(result.verdict, error=0.8))

    monkeypatch.setattr(Aligner, "_register", rough)
    results = register_stack(film(path_of(6)), model="translation", reference=reference)
    assert results.ok
    # Two matches lead to the anchor, and a small movie allows each a pixel.
    assert (results[5].error, results[5].verdict.tolerance) == pytest.approx((0.8 * 2**0.5, 2**0.5))
