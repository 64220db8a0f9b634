import pytest

from regkit import testing
from regkit.parts import PROTOCOLS
from regkit.plugins.measures.conditional_entropy import ConditionalEntropy
from regkit.registry import Registry

DEFAULTS = [entry.name for kind in PROTOCOLS for entry in Registry(list).entries(kind)]
VARIANTS = [
    {"name": "curvelet", "bands": "wedges"},
    {"name": "dtcwt", "levels": [2, 3]},
    {"name": "dwt", "bands": "detail"},
    {"name": "orientation", "step": 4},
]
KNOWN_FAULTS = {(ConditionalEntropy, "terms"): "on smooth bands its curvature is ten times too high"}


@testing.parametrize(*DEFAULTS, *VARIANTS)
def test_conforms(check, request):
    if reason := KNOWN_FAULTS.get((type(check.plugin), check.name)):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=testing.ConformanceError))
    check()
