import cv2
import numpy as np
import pytest

from regkit import RegkitError, register_stack

DRIFT = np.array([(n, -(n // 2)) for n in range(20)])


@pytest.mark.parametrize("reference", ["first", "previous", "template", 4, -1])
def test_a_blank_frame_is_flagged_and_spoils_no_other(film, shifts, reference):
    truth = DRIFT[: 20 if reference == "first" else 9]
    frames = film(truth, noise=0.1)
    frames[6] = 0
    results = register_stack(frames, model="rigid", reference=reference)
    anchor = reference % len(truth) if isinstance(reference, int) else 0
    assert (results.flagged, results.anchor) == ([6], anchor)
    assert np.array_equal(results[anchor].transform.matrix, np.eye(3))
    assert np.delete(shifts(results) - (truth - truth[anchor]), 6, 0) == pytest.approx(0, abs=0.06)
    assert np.array_equal(results[6].transform.matrix, results[5 if anchor < 6 else 7].transform.matrix)
    assert {(result.reference, result.moving, result.model) for result in results} == {(None, None, "rigid")}


@pytest.mark.parametrize(("bad", "anchor"), [([0], 1), ([1, 2], 0), ([0, 2], 1)])
def test_the_first_good_frame_is_the_anchor(film, shifts, bad, anchor):
    frames = film(DRIFT[:5])
    frames[bad] = np.random.default_rng(0).integers(0, 4000, frames[bad].shape)
    results = register_stack(frames, fallback=None)
    assert (results.flagged, results.anchor) == (bad, anchor)
    assert shifts(results)[4] == pytest.approx(DRIFT[4] - DRIFT[anchor], abs=0.03)


def test_a_jump_needs_no_wide_search(film, shifts):
    truth = [(0, 0), (1, 0), (30, 22), (31, 22), (32, 21)]
    results = register_stack(film(truth), fallback=None)
    assert results.ok
    assert shifts(results) == pytest.approx(np.array(truth), abs=0.05)


def test_only_the_frame_at_a_sudden_turn_is_searched_for(film):
    frames = film(DRIFT[:7])
    frames[4:] = frames[4:, ::-1, ::-1]
    results = register_stack(frames)
    assert [abs(r.transform.parameters["angle"]) for r in results] == pytest.approx(
        [0] * 4 + [180] * 3, abs=0.05
    )
    assert [index for index, result in enumerate(results) if result.stages[0].name != "catch"] == [4]
    assert register_stack(frames, reference="first", fallback=None).flagged == [4, 5, 6]


def test_previous_follows_a_scene_that_becomes_another(film, shifts):
    old, new = (film(DRIFT[:7], seed=seed) for seed in (1, 2))
    share = np.linspace(0, 1, 7)[:, None, None]
    results = register_stack((1 - share) * old + share * new, reference="previous", model="translation")
    assert results.ok
    assert shifts(results)[-1] == pytest.approx(DRIFT[6], abs=0.3)
    assert results[-1].error > results[1].error


def test_a_template_is_more_exact_in_heavy_noise(film, shifts):
    frames = film(DRIFT[:12], noise=0.9)
    frames[0] = film(DRIFT[:1], noise=1.5)[0]
    turns = {
        reference: np.std(
            [r.transform.parameters["angle"] for r in register_stack(frames, reference=reference)[1:]]
        )
        for reference in ("first", "template")
    }
    assert turns["template"] < turns["first"]


def test_one_channel_decides_for_all(film, shifts):
    noise = np.random.default_rng(0).integers(0, 65_000, (3, 80, 96), np.uint16)
    frames = np.stack([noise, *(film(DRIFT[:6:2], seed=seed) for seed in range(3))], axis=1)
    results = register_stack(frames, channel=2, channel_axis=1)
    assert shifts(results) == pytest.approx(DRIFT[:6:2], abs=0.02)
    aligned = results[2].warp(frames[2])
    assert aligned[1:, :70, 10:] == pytest.approx(frames[0, 1:, :70, 10:], abs=40)


def test_a_masked_part_has_no_say(film, shifts):
    frames, mask = film(DRIFT[:3]), np.ones((80, 96), bool)
    frames[:, :, :55], mask[:, :55] = frames[0, :, :55], False
    assert shifts(register_stack(frames, mask=mask)) == pytest.approx(DRIFT[:3], abs=0.1)


def test_the_number_of_threads_changes_nothing(film, monkeypatch):
    monkeypatch.setattr("regkit.stack.tracking._HEAVY", 0)  # as for large frames
    frames, before, found = film(DRIFT[:7], noise=0.3), cv2.getNumThreads(), []
    try:
        for threads in (1, 4):
            cv2.setNumThreads(threads)
            found.append([result.transform.matrix for result in register_stack(frames)])
    finally:
        cv2.setNumThreads(before)
    assert np.allclose(*found, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": 2}, "there is no frame 2"),
        ({"reference": "last"}, "'previous'"),
        ({"channel": 1}, "there is no channel 1"),
        ({"mask": np.ones((9, 9))}, "mask: its shape"),
        ({"axis": "Z"}, "does not name its axes"),
        ({"model": "rigd"}, "did you mean 'rigid'"),
        ({"channel_axis": 0}, "and channels"),
    ],
)
def test_a_wrong_option_is_an_error_and_not_a_flag(film, options, cause):
    with pytest.raises(RegkitError, match=cause):
        register_stack(film(DRIFT[:2]), **options)
