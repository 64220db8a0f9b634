import attrs
import pytest

import regkit
import regkit.testing
from regkit.plugin import Parameter, compose
from tests.scenes import error, pair, photograph

REFERENCE = photograph(128)


@attrs.frozen
class ColumnScan:
    parameters = ("shear_y", "shift_x", "shift_y")

    def matrix(self, values):
        return compose(**values)


@attrs.frozen
class Stage:
    parameters = ("theta", "zoom", "dx", "dy")

    def declare(self):
        kinds = Parameter("angle"), Parameter("scale"), Parameter("shift", 0), Parameter("shift", 1)
        return dict(zip(self.parameters, kinds, strict=True))

    def matrix(self, values):
        return compose(
            angle=values["theta"], scale=values["zoom"], shift_x=values["dx"], shift_y=values["dy"]
        )


def test_shear_y_moves_where_no_other_parameters_do_its_job():
    moving, truth = pair(REFERENCE, shear_y=0.04, shift_x=1)
    result = regkit.Pipeline("intensity", "ncc", "gauss-newton", ColumnScan()).register(REFERENCE, moving)
    assert error(result, truth) < 0.05


def test_declared_parameters_are_searched_and_limited_by_what_they_do():
    moving, truth = pair(REFERENCE, angle=140, scale=1.2, shift_x=6)
    pipeline = regkit.Pipeline("orientation", "ncc", "grid", Stage(), keep=1)
    result = pipeline.register(REFERENCE, moving)
    assert "all-shifts" in result.stages[0].paths
    assert error(result, truth) < 0.5
    held = pipeline.register(REFERENCE, moving, limits={"shift_x": 4, "angle": (130, 150)})
    assert held.transform.parameters["shift_x"] == pytest.approx(4, abs=1e-6)


def test_a_declaration_is_checked():
    @attrs.frozen
    class Backwards(Stage):
        def matrix(self, values):
            return super().matrix({**values, "dx": -values["dx"]})

    def faults(model):
        return [check.fault() for check in regkit.testing.checks_for(model) if check.name == "declarations"]

    assert faults(Stage()) == [None]
    assert "'dx' is declared" in faults(Backwards())[0]
