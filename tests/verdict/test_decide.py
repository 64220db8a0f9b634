"""Each rule of the verdict, on findings that are made up: no image is needed."""

import math

import attrs
import numpy as np
import pytest

from regkit.geometry.families import Family
from regkit.geometry.matrices import lattice, translation
from regkit.geometry.parameters import by_names
from regkit.plugin import Bending, BlockMatches, Findings, Firmness, Objection, Planar
from regkit.verdict.consistency import CoarseMap, Consistency
from regkit.verdict.decide import decide
from regkit.verdict.facts import FOR_VOLUMES, Bend, SearchFacts

CENTRES = lattice((256, 256), 8)
ELSEWHERE = Planar(translation(40, 0))


def tiles(agreeing=64, height=0.5, offsets=0.0):
    offsets = offsets + np.random.default_rng(0).normal(0, 0.1, CENTRES.shape)
    precisions = np.tile(np.eye(2) / 4, (64, 1, 1))
    return BlockMatches(CENTRES, offsets, np.full(64, height), precisions, np.arange(64) < agreeing, 32, 2)


def found(**changes):
    usual = {"significance": 12, "correlation": 0.4, "overlap": 0.9, "spacing": 2, "tiles": tiles()}
    return Findings(**usual | changes)


def facts(model="similarity", **changes):
    family = Family(model)
    free = {name: kind for name, kind in by_names(family.parameters).items() if kind.free}
    usual = {"transform": Planar(), "centre": CENTRES.mean(0), "tolerance": 2.5}
    return SearchFacts(free=free, freedom=family.freedom, motions=family.motions, **usual | changes)


def judged(*answer, rival=None, **changes):
    return decide(answer, {ELSEWHERE: [rival]} if rival else {}, facts(**changes))


def test_a_clear_match_is_trusted():
    verdict = judged(found())
    assert verdict.ok
    assert verdict.confidence > 0.9
    assert 0 < verdict.error < 0.5


@pytest.mark.parametrize(
    ("significance", "model", "ok"),
    [(7.3, "similarity", False), (7.8, "similarity", True), (7.8, "affine", False), (8.2, "affine", True)],
)
def test_trust_needs_more_than_a_search_finds_by_chance(significance, model, ok):
    verdict = judged(found(significance=significance), model=model)
    assert verdict.ok == ok == (verdict.confidence >= 0.5)
    assert ok or ("chance" in verdict.reason and verdict.error == math.inf)


@pytest.mark.parametrize(
    ("model", "significance", "ok"), [("affine", 10, False), ("affine", 16, True), ("similarity", 10, True)]
)
def test_an_outline_alone_does_not_prove_a_stretch(model, significance, ok):
    rim = np.linalg.norm(CENTRES - CENTRES.mean(0), axis=1) > 115
    verdict = judged(found(significance=significance, tiles=tiles()._replace(agree=rim)), model=model)
    assert verdict.ok == ok != ("Only the outline" in verdict.reason)


def test_some_tiles_must_agree_on_their_own():
    assert not judged(found(tiles=tiles(agreeing=5))).ok
    assert judged(found(tiles=tiles()._replace(agree=np.arange(64) % 5 == 0))).ok


def test_a_few_tiles_that_agree_in_one_corner_say_too_little_of_the_rest():
    corner = (CENTRES < 120).all(1)
    assert "Only 25% of the overlap" in judged(found(tiles=tiles()._replace(agree=corner))).reason


@pytest.mark.parametrize(("model", "fewest"), [("translation", 2), ("similarity", 3), ("affine", 4)])
def test_the_tiles_must_say_more_than_the_model_can_fit(model, fewest):
    def only(count):
        return BlockMatches(*(each[:count] for each in tiles()[:5]), 32, 2)

    assert judged(found(tiles=only(fewest)), model=model).ok
    assert "chance" in judged(found(tiles=only(fewest - 1)), model=model).reason


def test_images_that_match_very_well_in_places_must_match_in_most():
    assert "Only 25% of the overlap" in judged(found(tiles=tiles(16, height=0.9))).reason
    assert judged(found(tiles=tiles(40, height=0.9))).ok


def test_an_equal_rival_makes_it_ambiguous():
    assert judged(found(), rival=found(significance=11.5)).status == "ambiguous"
    verdict = judged(found(), rival=found(significance=6, correlation=0.2))
    assert verdict.ok
    assert [(rival.transform, rival.strength) for rival in verdict.rivals] == [(ELSEWHERE, 0.5)]


def test_edges_that_all_run_one_way_leave_a_shift_free():
    stripes = Firmness(CENTRES, np.tile(np.diag([0.0, 1.0]), (64, 1, 1)))
    verdict = judged(found(correlation=0.9, firmness=stripes), model="translation")
    assert verdict.status == "ambiguous"
    assert "along x" in verdict.reason


def test_an_answer_at_a_limit_fails_only_if_the_tiles_would_go_on():
    assert judged(found(), pressed=("angle",)).ok
    assert "limit on angle" in judged(found(tiles=tiles(offsets=1.0)), pressed=("angle",)).reason


def test_a_misfit_names_the_model_that_would_follow_it():
    sheared = tiles(offsets=(CENTRES - 128) @ [[0, 0.04], [0.04, 0]])
    assert "affine" in judged(found(tiles=sheared)).reason


def test_any_evidence_may_object_and_the_most_significant_is_weighed():
    objecting = Findings(objections=[Objection("The slide is upside down.", "ambiguous")])
    verdict = judged(found(), objecting)
    assert (verdict.status, verdict.reason) == ("ambiguous", "The slide is upside down.")
    assert judged(found(significance=3), Findings(significance=12, overlap=1)).ok
    assert not judged(Findings()).ok


def test_a_bend_rests_on_the_linear_answer_unless_it_is_overwhelming():
    bend = Bend(bending=Bending(), least_area=0.8, beneath=judged(found(significance=5)))
    assert not judged(found(significance=12), bend=bend).ok
    assert judged(found(significance=20), bend=bend).ok
    assert not judged(found(significance=20), bend=attrs.evolve(bend, held=True)).ok
    folded = attrs.evolve(bend, least_area=-0.1, beneath=judged(found()))
    assert "folds" in judged(found(significance=20), bend=folded).reason


@pytest.mark.parametrize(("poses", "bar"), [(math.inf, 7.6), (3e5, 7.6), (3e3, 6.6), (1, 6.1)])
def test_the_bar_falls_with_the_poses_that_were_tried(poses, bar):
    assert judged(found(significance=bar + 0.05), poses=poses).ok
    assert not judged(found(significance=bar - 0.05), poses=poses).ok


def test_an_error_past_the_tolerance_fails():
    verdict = judged(found(), Findings(error=(0.4, math.inf)), tolerance=0.25)
    assert (verdict.status, verdict.error) == ("failed", 0.4)
    assert "past the tolerance of 0.25 px" in verdict.reason
    assert judged(found(), Findings(error=(0.4, math.inf)), tolerance=0.5).ok


def test_a_closer_look_may_bring_the_error_below_what_the_tiles_can_see():
    assert judged(found()).error > 0.02
    assert judged(found(), Findings(error=(0.004, 0.004))).error == 0.004


def test_the_covariance_is_long_where_the_tiles_hold_weakly():
    held = tiles()._replace(precisions=np.tile(np.diag([0.05, 0.45]), (64, 1, 1)))
    verdict = judged(found(tiles=held))
    assert verdict.covariance == pytest.approx(np.diag([0.9, 0.1]) * verdict.error**2)
    assert judged(found(significance=3)).covariance is None


def test_a_mirror_image_that_fits_far_better_is_named():
    def verdict(correlation, **changes):
        rival = found(significance=13 * correlation / 0.4, correlation=correlation)
        return decide([found()], {Planar([[-1, 0, 255], [0, 1, 0]]): [rival]}, facts(**changes))

    assert "far better as a mirror image" in verdict(0.6).reason
    assert verdict(0.4).ok  # a symmetric scene has no other answer unless mirrors are allowed
    assert "if it is mirrored" in verdict(0.4, mirror=True).reason


@pytest.mark.parametrize(("significance", "reason"), [(8, "from chance"), (10, "far better as a mirror")])
def test_a_volume_that_is_lost_is_not_called_flipped_for_its_outline(significance, reason):
    mirror = {Planar([[-1, 0, 255], [0, 1, 0]]): [found(significance=significance, correlation=0.3)]}
    assert reason in decide([found(significance=6, correlation=0.2)], mirror, facts(), FOR_VOLUMES).reason


def test_a_repeat_is_a_rival_though_less_of_it_overlaps():
    answer, repeat = (
        found(significance=30, correlation=0.9),
        found(significance=14, correlation=0.9, overlap=0.2),
    )
    assert "moved by (40, 0) px" in judged(answer, rival=repeat).reason
    assert judged(answer, rival=attrs.evolve(repeat, correlation=0.6)).ok
    assert judged(answer, rival=attrs.evolve(repeat, significance=6)).ok


def test_a_model_that_is_too_stiff_is_named_before_what_it_causes():
    sheared = found(tiles=tiles(offsets=(CENTRES - 128) @ [[0, 0.04], [0.04, 0]]))
    assert "affine" in judged(sheared, Findings(objections=[Objection("Two parts move.")])).reason


def dense(gap=0.5, growth=1.0, **changes):
    maps = (
        CoarseMap(np.full((16, 16), value, np.float32), np.diag([17.0, 17, 1])) for value in (gap, growth)
    )
    usual = {
        "least_area": 0.1,
        "beneath": judged(found()),
        "consistency": Consistency(*maps, np.ones((16, 16))),
    }
    return judged(found(significance=20), bend=Bend(bending=Bending(spacing=0), **usual | changes))


def test_a_dense_bend_s_error_counts_the_gaps_to_the_way_back():
    assert dense().ok
    assert dense(gap=2).error == pytest.approx(2, abs=0.05)
    assert "error may be" in dense(gap=3).reason


@pytest.mark.parametrize("growth", [0.2, 5])
def test_a_dense_bend_may_not_crumple(growth):
    assert "shrinks or swells" in dense(growth=growth).reason


def test_a_dense_bend_is_trusted_on_what_it_was_not_fitted_to():
    doubted = judged(found(significance=5))
    assert dense(held_out=[found(significance=12)]).ok
    assert not dense(held_out=[found(significance=9)]).ok
    assert not dense(held_out=[found(significance=12)], beneath=doubted).ok
    assert dense(held_out=[found(significance=17)], beneath=doubted).ok


def test_a_mirror_image_counts_on_any_evidence_though_an_outline_leads():
    answer = [found(significance=9, correlation=0.2), found(significance=14, correlation=0.94)]
    mirror = [found(significance=36, correlation=0.78), Findings()]
    assert "mirror image" in decide(answer, {Planar(np.diag([-1.0, 1, 1])): mirror}, facts()).reason
