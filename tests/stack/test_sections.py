"""Serial sections: each is like its neighbours only."""

import attrs
import cv2
import numpy as np
import pytest
from scipy import ndimage

from regkit import register_stack
from regkit.geometry.matrices import lattice, project, rotation, translation
from regkit.stack.aligner import Aligner
from regkit.verdict.verdict import Verdict

SIDE, COUNT = 96, 9
POINTS = 16 + lattice((SIDE - 32,) * 2, 5)


@pytest.fixture(scope="module")
def cut():
    """Sections of one block, turned by up to so many degrees, and the matrices that lead to the first."""
    block = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(COUNT, 160, 160)), (2.2, 1.5, 1.5))

    def sections(degrees, *, bend=0.0):
        random, pixels = np.random.default_rng(1), np.indices((SIDE, SIDE))[::-1].transpose(1, 2, 0)
        poses = [
            translation(*80 + random.uniform(-4, 4, 2)) @ rotation(np.radians(turn)) @ translation(-48, -48)
            for turn in random.uniform(-degrees, degrees, COUNT)
        ]
        amounts = bend * random.uniform(-1, 1, (COUNT, 2)) * (np.arange(COUNT) > 0)[:, None]

        def to_block(index, points):
            return project(poses[index], points + amounts[index] * np.sin(points[..., ::-1] / 16))

        frames = [
            cv2.remap(np.float32(plane), np.float32(to_block(index, pixels)), None, cv2.INTER_CUBIC)
            for index, plane in enumerate(block)
        ]
        return np.array(frames), [project(np.linalg.inv(poses[0]), to_block(n, POINTS)) for n in range(COUNT)]

    return sections


def errors(results, truth):
    return np.array(
        [np.linalg.norm(r.transform(POINTS) - t, axis=1).mean() for r, t in zip(results, truth, strict=True)]
    )


@pytest.mark.parametrize("spoilt", [[], [4], [3, 4], [2, 6]])
def test_lost_sections_break_nothing(cut, spoilt):
    frames, truth = cut(40)
    frames[spoilt] = 0
    results = register_stack(frames, reference="previous")
    assert (results.flagged, results.anchor) == (spoilt, 0)
    assert np.delete(errors(results, truth), spoilt).max() < 0.8


def test_two_weak_matches_across_a_gap_confirm_each_other(cut, monkeypatch):
    (frames, truth), register = cut(40), Aligner._register
    frames[4] = 0

    def doubting(self, prepared, frame, start):
        """Real sections that far apart are found and doubted. These are either trusted or lost."""
        pair = [np.abs(frames - each.pixels).sum((1, 2)).argmin() for each in (self.reference, frame)]
        result = register(self, prepared, frame, start)
        return (
            attrs.evolve(result, verdict=Verdict(status="failed", reason="Weak."))
            if min(pair) < 4 < max(pair)
            else result
        )

    monkeypatch.setattr(Aligner, "_register", doubting)
    results = register_stack(frames, reference="previous")
    assert results.flagged == [4]
    assert "across a gap" in results[5].reason
    assert errors(results, truth)[5:].max() < 1 < results[5].error


def test_unrelated_parts_are_not_tied_across_a_gap(cut):
    frames, _ = cut(40)
    frames[4], frames[5:] = 0, frames[5:, ::-1]
    assert register_stack(frames[:8], reference="previous").flagged == [4, 5, 6, 7]


def test_a_torn_section_does_not_lead_the_rest_astray(cut):
    frames, truth = cut(3)
    frames[4, 48:] = np.roll(frames[4, 48:], 9, axis=1)
    results = register_stack(frames, reference="previous")
    assert {*results.flagged} <= {4}
    assert np.delete(errors(results, truth), 4).max() < 0.8


def test_a_part_that_nothing_ties_to_the_rest_is_aligned_within_itself_and_flagged(film, shifts):
    offsets = np.array([(n, 0) for n in range(7)])
    frames = np.concatenate([film(offsets[:3], seed=1), film(offsets[3:])])
    results = register_stack(frames, reference="previous", fallback=None)
    assert (results.flagged, results.anchor) == ([0, 1, 2], 3)
    assert "ties it to frame 3" in results[1].reason
    assert np.diff(shifts(results)[:3], axis=0) == pytest.approx(np.array([(1, 0)] * 2), abs=0.05)


def test_a_step_that_its_neighbours_contradict_is_outvoted(film, shifts):
    """Frames 3 and 4 share a bright ghost that moves otherwise than the scene, as a fold or a stain may."""
    offsets = np.array([(n, 0) for n in range(8)])
    frames = film(offsets, noise=0.1).astype(float)
    frames[3:5] += 1.3 * (film([(0, 0), (0, 12)], seed=5) - 20_000.0)
    results = register_stack(frames, reference="previous", model="translation", fallback=None)
    assert shifts(results) == pytest.approx(offsets, abs=0.3)


def test_sections_may_bend(cut):
    frames, truth = cut(3, bend=2.0)
    frames, truth = frames[:5], truth[:5]
    flat, bent = (
        register_stack(frames, reference="previous", model=m, tolerance=3) for m in ("rigid", "deformable")
    )
    assert bent.ok
    assert errors(bent, truth).mean() < 0.6 * errors(flat, truth).mean()
    assert min(result.transform.least_area for result in bent[1:]) > 0.5


def test_bends_do_not_fold_where_turned_sections_stick_out(cut):
    frames, _ = cut(40, bend=3.0)
    results = register_stack(frames[:6], reference="previous", model="deformable", tolerance=3)
    assert results.ok
    assert max(np.abs(result.transform.shifts).max() for result in results[1:]) < 15


@pytest.mark.parametrize("degrees", [2, 180])
def test_sections_need_no_choice_of_reference(cut, degrees):
    frames, truth = cut(degrees)
    results = register_stack(np.random.default_rng(0).normal(frames, 0.5 * frames.std()))
    assert results.ok
    assert errors(results, truth).max() < 1.5
