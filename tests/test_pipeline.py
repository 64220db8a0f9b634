import pickle

import attrs
import numpy as np
import pytest

import regkit
from regkit import Cascade, Pipeline, SpecError
from regkit.plugins.measures.mi import MutualInformation
from regkit.synthetic import two_contrast_pair

PAIR = two_contrast_pair(96, angle=0, scale=1, shift=(3, -2))


def quick(**settings):
    return Pipeline("dtcwt", "ncc", "grid", "translation", **settings)


@attrs.frozen
class Closeness:
    power: float = 2.0

    def score(self, reference, moving, mask):
        return -float(np.mean(np.abs(reference - moving)[:, mask] ** self.power))


def test_a_part_is_a_name_a_mapping_or_an_instance():
    by_mapping = Pipeline("dtcwt", {"name": "mi", "bins": 12}, "grid", "rigid")
    assert by_mapping == Pipeline("dtcwt", MutualInformation(bins=12), "grid", "rigid")
    assert by_mapping != Pipeline("dtcwt", "mi", "grid", "rigid")
    assert by_mapping.to_dict()["measure"].items() >= {"name": "mi", "bins": 12}.items()


def test_an_unregistered_part_runs_and_is_recorded():
    pipeline = Pipeline("intensity", Closeness(), "grid", "translation", limits={"shift": 6})
    result = pipeline.register(PAIR.reference[4:-4, 4:-4], PAIR.reference[2:-6, 7:-1])
    assert np.allclose(result.transform.matrix[:2, 2], [3, -2], atol=0.5)
    assert result.spec["measure"] == {"name": f"{__name__}.Closeness", "power": 2.0}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Pipeline("dtcwt", Closeness, "grid", "rigid"), r"write Closeness\(\)"),
        (
            lambda: Pipeline("dtcwt", "mi", Closeness(), "rigid"),
            "Closeness is no optimizer: it lacks `optimize`",
        ),
        (lambda: Pipeline("dtcwt", "mi", "grid").prepare(PAIR.reference), "'model' is missing"),
        (lambda: quick(when="doubt").prepare(PAIR.reference), "a first stage cannot"),
        (lambda: Cascade(quick()), "takes a list"),
        (lambda: Cascade([quick(), "auto"]), r"stage\[1\]: expected a Pipeline"),
        (
            lambda: Cascade([Cascade([quick(limits={"angle": (1, 2)})], limits={"angle": 0})]),
            "shares no value",
        ),
    ],
)
def test_mistakes_in_code_are_named(build, message):
    with pytest.raises(SpecError, match=message):
        build()


def test_nested_cascades_flatten_and_their_limits_bound_only_their_stages():
    inner = Cascade([quick(name="a", limits={"shift": (0, 9)}), quick(name="b")], limits={"shift": 5})
    outer = Cascade([inner, quick(name="c")])
    limits = {stage.name: stage.limits.get("shift") for stage in outer.stages}
    assert limits == {"a": (0, 5), "b": (-5, 5), "c": None}
    assert not outer.limits


def test_a_call_replaces_the_limits_name_by_name():
    pipeline = quick(limits={"shift_x": (20, 30), "shift_y": 8})
    assert pipeline.register(PAIR.reference, PAIR.moving).transform.matrix[0, 2] >= 20 - 1e-9
    result = pipeline.register(PAIR.reference, PAIR.moving, limits={"shift_x": 8})
    assert result.spec["limits"] == {"shift_x": [-8, 8], "shift_y": [-8, 8]}
    assert np.allclose(result.transform.matrix, PAIR.truth.matrix, atol=1.5)


def test_prepared_and_pickled_pipelines_give_the_same_answer():
    pipeline = regkit.load_pipeline("auto")
    expected = regkit.register(PAIR.reference, PAIR.moving).transform.matrix
    prepared = pickle.loads(pickle.dumps(pipeline)).prepare(PAIR.reference)
    for each in (prepared, prepared, pickle.loads(pickle.dumps(prepared))):
        assert np.allclose(each.register(PAIR.moving).transform.matrix, expected, rtol=0, atol=1e-6)
    assert np.allclose(expected, PAIR.truth.matrix, atol=0.5)


@pytest.mark.parametrize(
    "option",
    [{"seed": -1}, {"seed": 1.5}, {"mirror": "no"}, {"tolerance": 0}, {"model": "rigd"}, {"pipeline": 3}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(SpecError, match=f"^{next(iter(option))}: "):
        regkit.register(PAIR.reference, PAIR.moving, **option)
