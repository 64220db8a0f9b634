from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np
import pytest

from regkit.base.checking import structure, unstructure
from regkit.base.errors import SpecError


@attrs.frozen
class Inner:
    size: int = 1


@attrs.frozen
class Options:
    bins: int = attrs.field(default=32, validator=attrs.validators.ge(2))
    weight: float = 1.0
    soft: bool = False
    mode: Literal["low", "high"] = "low"
    order: Literal[1, 2] = 1
    level: int | None = 3
    size: int | Literal["auto"] = "auto"
    names: tuple[str, ...] = ()
    ends: tuple[float, float] = (0.0, 1.0)
    steps: Sequence[int] = ()
    rates: dict[str, float] = attrs.Factory(dict)
    inner: Inner = Inner()
    kind: str = attrs.field(default="a", validator=attrs.validators.in_(["a", "b"]))


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("bins", np.int64(8), 8),
        ("weight", 2, 2.0),
        ("weight", "inf", float("inf")),
        ("level", "none", None),
        ("size", 5, 5),
        ("names", ["a", "b"], ("a", "b")),
        ("names", "ab", ("ab",)),
        ("ends", [1, 2], (1.0, 2.0)),
        ("steps", [1, 2], (1, 2)),
        ("rates", {"a": 1}, {"a": 1.0}),
        ("inner", {"size": 4}, Inner(4)),
    ],
)
def test_plain_data_becomes_the_declared_type_and_back(name, given, expected):
    built = structure(Options, {name: given})
    assert getattr(built, name) == expected
    assert type(getattr(built, name)) is type(expected)
    assert structure(Options, unstructure(built)) == built


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin": 8}, "measure: unknown option 'bin'; did you mean 'bins'?"),
        ({"bins": 3.9}, "measure.bins: expected a whole number, not 3.9"),
        ({"bins": True}, "measure.bins: expected a whole number, not True"),
        ({"bins": "8"}, "measure.bins: expected a whole number, not '8'"),
        ({"bins": 1}, "measure: 'bins' must be >= 2: 1"),
        ({"weight": float("nan")}, "measure.weight: expected a number, not nan"),
        ({"soft": "false"}, "measure.soft: expected true or false, not 'false'"),
        ({"soft": 0}, "measure.soft: expected true or false, not 0"),
        ({"mode": "hihg"}, "measure.mode: unknown value 'hihg'; did you mean 'high'?"),
        ({"order": True}, "measure.order: expected 1 or 2, not True"),
        ({"level": 2.5}, "measure.level: expected a whole number or 'none', not 2.5"),
        ({"names": ["a", 1]}, "measure.names: expected a list (each text), not ['a', 1]"),
        ({"ends": [1, 2, 3]}, "measure.ends: expected [a number, a number], not [1, 2, 3]"),
        ({"rates": {"a": "1"}}, "measure.rates: expected a table, not {'a': '1'}"),
        ({"inner": {"sise": 1}}, "measure.inner: unknown option 'sise'; did you mean 'size'?"),
        ({"kind": "c"}, "measure: 'kind' must be in ['a', 'b'] (got 'c')"),
    ],
)
def test_a_mistake_gives_its_place_and_cause(options, message):
    with pytest.raises(SpecError) as caught:
        structure(Options, options, "measure")
    assert str(caught.value) == message


def test_an_option_with_no_default_is_required():
    with pytest.raises(SpecError, match="'size' is missing"):
        structure(attrs.make_class("Needy", ["size"]), {})
