from regkit import testing
from regkit.spec.parts import PROTOCOLS
from regkit.spec.registry import Registry

DEFAULTS = [entry.name for kind in PROTOCOLS for entry in Registry(list).entries(kind)]
VARIANTS = [
    {"name": "curvelet", "bands": "wedges"},
    {"name": "dtcwt", "levels": [2, 3]},
    {"name": "dtcwt", "levels": [1, 2], "stride": 2},
    {"name": "dwt", "bands": "detail"},
    {"name": "dwt", "bands": "detail", "wavelet": "db4"},
    {"name": "hidden-state", "form": "robust"},
    {"name": "orientation", "step": 4},
]


@testing.parametrize(*DEFAULTS, *VARIANTS)
def test_conforms(check):
    check()
