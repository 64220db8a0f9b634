"""Against CurveLab itself, where it is installed."""

import pytest

from regkit import testing

pytest.importorskip("curvelops")


def test_conforms():
    for bands in "approximation", "wedges":
        testing.assert_conforms({"name": "curvelab", "bands": bands})
