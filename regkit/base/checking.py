"""Turning plain data into attrs classes and back, strictly: 3.9 is not an int, nor "false" a bool."""

import enum
import math
import os
import reprlib
import types
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import attrs
import numpy as np

from regkit.base.errors import SpecError, unknown

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")

NONE = "none"
"""Stands for None in TOML, which has no word for it."""

SCALARS: dict[type, Any] = {
    bool: bool | np.bool_,
    int: Integral,
    float: Real,
    str: str,
    Path: str | os.PathLike,
}
WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    Real: "a number",
    str: "text",
    Path: "a path",
    type(None): repr(NONE),
}


def at(place: str, key: str) -> str:
    """The place of `key` in the table at `place`."""
    return f"{place}.{key}" if place else key


def mistake(place: str, cause: str) -> SpecError:
    return SpecError(f"{place}: {cause}" if place else cause)


def fields_of(cls: type) -> "dict[str, attrs.Attribute[Any]]":
    """A class's options, by the names that its constructor takes."""
    if not attrs.has(cls):
        return {}
    return {field.alias: field for field in attrs.fields(cls) if field.init}


def structure(cls: type[T], options: Mapping[str, Any], place: str = "") -> T:
    """Build `cls` from `options`. A mistake is a `SpecError` that starts with its place."""
    fields = fields_of(cls)
    for name in options:
        if name not in fields:
            raise mistake(place, unknown("option", name, fields))
    for name, field in fields.items():
        if field.default is attrs.NOTHING and name not in options:
            raise mistake(place, f"{name!r} is missing")
    if options:
        attrs.resolve_types(cls)  # type: ignore[type-var]
    values = {name: _for_field(fields[name], value, at(place, name)) for name, value in options.items()}
    try:
        return cls(**values)
    except (TypeError, ValueError) as error:
        # attrs's validators put their message first, and then the field and the value.
        raise mistake(place, str(error.args[0] if error.args else error)) from error


def _for_field(field: "attrs.Attribute[Any]", value: object, place: str) -> Any:
    return value if field.type is None else checked(value, field.type, place)


def checked(value: object, expected: Any, place: str) -> Any:
    """`value` as the type `expected`, if it is one already or is how plain data writes one."""
    if get_origin(expected) is Annotated:
        expected = get_args(expected)[0]
    if type(value) is expected and not _is_nan(value):
        return value
    if attrs.has(expected) and isinstance(value, Mapping):
        return structure(expected, value, place)
    try:
        return (_strict_hook(expected) or _converter().structure)(value, expected)
    except Exception as error:
        if get_origin(expected) is Literal and isinstance(value, str):
            raise mistake(place, unknown("value", value, map(str, get_args(expected)))) from error
        raise mistake(place, f"expected {in_words(expected)}, not {reprlib.repr(value)}") from error


def in_words(expected: Any) -> str:
    """A type, as a user would say it."""
    origin, members = get_origin(expected), get_args(expected)
    if _is_union(expected):
        return " or ".join(map(in_words, members))
    if origin is Literal:
        return " or ".join(map(repr, members))
    if origin is tuple and ... not in members:
        return f"[{', '.join(map(in_words, members))}]"
    if _is_list(expected) and members:
        return f"a list (each {in_words(members[0])})"
    if origin in (dict, Mapping):
        return "a table"
    return WORDS.get(expected) or getattr(expected, "__name__", str(expected))


def unstructure(instance: object) -> dict[str, Any]:
    """Every option of `instance`, as data that strict JSON can hold."""
    return {name: plain(getattr(instance, field.name)) for name, field in fields_of(type(instance)).items()}


def plain(value: object) -> Any:
    """`value` as data that strict JSON can hold. What has no such form is recorded by its repr."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return unstructure(value) if attrs.has(type(value)) else repr(value)


def _is_union(expected: Any) -> bool:
    return get_origin(expected) in (Union, types.UnionType)


def _is_list(expected: Any) -> bool:
    return get_origin(expected) in (tuple, list, Sequence, set, frozenset)


def _scalar(value: Any, expected: type) -> Any:
    if expected is float and value in ("inf", "-inf"):
        return float(value)
    is_flag = isinstance(value, bool | np.bool_)
    if not isinstance(value, SCALARS[expected]) or is_flag != (expected is bool) or _is_nan(value):
        raise TypeError
    return expected(value)


def _is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def _literal(value: Any, expected: Any) -> Any:
    (choice,) = (
        c for c in get_args(expected) if c == value and isinstance(c, bool) == isinstance(value, bool)
    )
    return choice


def _union(value: Any, expected: Any) -> Any:
    members = get_args(expected)
    if type(None) in members:
        is_choice = any(NONE in get_args(member) for member in members)
        if value is None or (isinstance(value, str) and value == NONE and not is_choice):
            return None
    for member in (member for member in members if member is not type(None)):
        try:
            return checked(value, member, "")
        except SpecError:
            continue
    raise TypeError


def _instance(value: Any, expected: Any) -> Any:
    if not isinstance(value, get_origin(expected) or expected):
        raise TypeError
    return value


def _strict_hook(expected: Any) -> Callable[[Any, Any], Any] | None:
    """Our hook for a type that cattrs would convert too freely."""
    if expected in SCALARS:
        return _scalar
    if get_origin(expected) is Literal:
        return _literal
    if _is_union(expected):
        return _union
    if _is_list(expected):
        return _list
    return _nested if attrs.has(expected) else None


@cache
def _converter() -> "cattrs.BaseConverter":
    """It serves the other types, such as dicts and enums. Few options have those, so it loads late."""
    import cattrs

    converter = cattrs.BaseConverter(structure_fallback_factory=lambda _: _instance)
    for scalar in SCALARS:
        converter.register_structure_hook(scalar, _scalar)
    converter.register_structure_hook_func(
        lambda expected: _strict_hook(expected) is not None, lambda value, cls: checked(value, cls, "")
    )
    return converter


def _nested(value: Any, cls: type) -> Any:
    return structure(cls, value) if isinstance(value, Mapping) else _instance(value, cls)


def _list(value: Any, expected: Any) -> Any:
    """A lone value is a list of one. cattrs's own hook would take text as a list of its letters."""
    origin: Any = get_origin(expected)
    members = get_args(expected) or (Any,)
    if isinstance(value, Mapping):
        raise TypeError
    if not isinstance(value, list | tuple | set | frozenset | np.ndarray):
        value = [value]
    if origin is not tuple or ... in members:
        members = members[:1] * len(value)
    items = [checked(item, member, "") for item, member in zip(value, members, strict=True)]
    return tuple(items) if origin == Sequence else origin(items)
