"""Steering: which candidate leads, and that steering has no say in the verdict."""

import attrs

import regkit
from regkit.cascade.examiner import Examiner
from regkit.cascade.ranking import CandidateRanker
from regkit.engine.runner import Runner
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import translation
from regkit.plugin import Candidate, Findings, Planar
from regkit.plugins.evidence.edges import Edges
from regkit.plugins.models.translation import Translation
from tests.scenes import error, pair, photograph, picture, texture


def shifted(x, y):
    return Candidate(Planar(translation(x, y)), 0.0, Translation())


@attrs.frozen
class Astray:
    """An optimizer that spoils whatever it is handed."""

    def optimize(self, problem, starts):
        return [problem.candidate(Planar(translation(9, 0)) @ starts[0].transform)]


@attrs.frozen
class Mute:
    def gather(self, reference, moving, transform):
        return Findings(significance=2, overlap=1)


@attrs.frozen
class Undiscerning:
    """It finds every pose as good as the identity."""

    def gather(self, reference, moving, transform):
        return Edges().gather(reference, moving, Planar())


def test_a_later_stage_may_not_spoil_the_answer_that_the_evidence_chose():
    moving, truth = pair(reference := photograph(128), shift_x=2)
    near = "intensity", "ncc", "gauss-newton", "translation"
    stages = (
        regkit.Pipeline(*near),
        regkit.Pipeline(*near, when="doubt"),
        regkit.Pipeline(*near[:2], Astray()),
    )
    result = regkit.Cascade(stages).register(reference, moving)
    assert result.ok
    assert error(result, truth) < 0.1


def test_where_no_evidence_stands_out_the_shades_choose_the_best_guess():
    scene = texture((200, 200), sigmas=(6,))
    runner = Runner(picture(scene[:160, :160]), picture(abs(scene[20:180, 15:175] - 120)))
    wrong, right = shifted(-4, 3), shifted(15, 20)
    assert CandidateRanker(runner, Examiner(runner, [Mute()])).ranked([wrong, right])[0] is right


def test_a_new_rival_counts_against_an_answer_that_was_trusted_before():
    runner = Runner(*[picture(texture((128, 128)))] * 2)
    examiner, before, after = Examiner(runner, [Undiscerning()]), shifted(0, 0), shifted(0.01, 0)
    assert examiner.verdict(before, [], Limits(), 1.0).ok
    verdict = examiner.verdict(after, [shifted(30, 0)], Limits(), 1.0)
    assert verdict.status == "ambiguous"


@attrs.frozen
class Favouring:
    """Its significance at a shift of 0, and at any other."""

    at_rest: float
    elsewhere: float
    fallback: bool = False

    def gather(self, reference, moving, transform):
        return Findings(significance=self.elsewhere if transform.matrix[0, 2] else self.at_rest, overlap=1)


def test_an_answer_that_was_spared_the_fallback_meets_a_rival_on_it():
    runner = Runner(*[picture(texture((64, 64)))] * 2)
    examiner = Examiner(runner, [Favouring(15, 3), Favouring(25, 19, fallback=True)])
    right, wrong = shifted(0, 0), shifted(9, 0)
    assert CandidateRanker(runner, examiner).ranked([right, wrong])[0] is right
