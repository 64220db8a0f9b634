"""The rules for every kind of plugin."""

import contextlib
import copy
import pickle
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regkit.base import checking
from regkit.base.arrays import Array
from regkit.base.errors import SpecError
from regkit.engine.candidate import Candidate
from regkit.engine.picture import Picture
from regkit.engine.problem import Problem
from regkit.geometry.matrices import lattice
from regkit.spec import parts
from regkit.spec.registry import Kind
from regkit.spec.writing import inline
from regkit.testing.check import ConformanceError, Rule, Suite, require
from regkit.verdict.findings import Findings


def rules(suite: Suite) -> list[Rule]:
    """The rules that watch a plugin's calls, as `suite` exercises it."""

    def answers(plugin: object, ndim: int, seed: int = 0) -> list[tuple[str, Any]]:
        heard = []

        def call(method: Callable[..., Any], *arguments: object) -> Any:
            heard.append((_name(method), answer := method(*arguments)))
            return answer

        suite.exercise(plugin, call, ndim, seed)
        return heard

    def unchanged_inputs(plugin: object, ndim: int) -> None:
        """Its arguments are left as they were."""

        def call(method: Callable[..., Any], *arguments: object) -> Any:
            before = _snapshot(arguments)
            answer = method(*arguments)
            seen = f"`{_name(method)}` changed an argument"
            require(
                _same(before, arguments), seen, "the core reuses them, so write `a = a - b`, not `a -= b`"
            )
            return answer

        suite.exercise(plugin, call, ndim, 0)

    def repeatable(plugin: object, ndim: int) -> None:
        """The same input gives the same answer, whatever was asked in between."""
        first = [(name, answer, _snapshot(answer)) for name, answer in answers(plugin, ndim)]
        answers(plugin, ndim, seed=1)
        for name, answer, saved in first:
            seen = f"a later call overwrote what `{name}` had returned"
            require(_same(saved, answer), seen, "return a new array each time, not a shared buffer")
        for (name, _, saved), (_, again) in zip(first, answers(plugin, ndim), strict=True):
            remedy = "keep no state, and draw random numbers only from `problem.random` or a fixed seed"
            require(_same(saved, again), f"`{name}` gave two answers to one input", remedy)

    return [unchanged_inputs, repeatable]


def form_of(kind: Kind, plugin: object, ndim: int) -> Any:
    """The plugin to use in a dimension. A `SpecError` says that there is none."""
    form = parts.for_dimension(kind, plugin, ndim)
    require(
        all(hasattr(form, name) for name in parts.members_of(parts.PROTOCOLS[kind])),
        f"`for_dimension({ndim})` returned a {type(form).__name__}, which is no {kind}",
        "return `self` or another of its kind, or refuse with a SpecError",
    )
    return form


def dimensions(kind: Kind) -> Rule:
    """The rule for a plugin of this kind that has `for_dimension`."""

    def dimensions(plugin: object, _: int) -> None:
        """`for_dimension` gives a plugin of its kind, or refuses with a SpecError."""
        forms = []
        for ndim in 2, 3:
            with contextlib.suppress(SpecError):
                forms.append(form_of(kind, plugin, ndim))
        require(forms, "`for_dimension` refuses both images and volumes", "return a plugin for one at least")

    return dimensions


def pickles(plugin: object, _: int) -> None:
    """It can be pickled, as batches send it to other processes."""
    try:
        twin = pickle.loads(pickle.dumps(plugin))
    except (pickle.PickleError, AttributeError, TypeError) as error:
        remedy = "define the class at the top of a module, with no lambda or open resource in a field"
        raise ConformanceError(f"it cannot be pickled ({error}); {remedy}") from error
    remedy = "keep all that it needs in fields that compare by value, such as tuples"
    require(twin == plugin, "its pickled copy is not equal to it", remedy)


def frozen(plugin: Any, _: int) -> None:
    """It is a frozen attrs class."""
    remedy = "decorate the class with @attrs.frozen"
    require(attrs.has(type(plugin)), "it is not an attrs class", remedy)
    try:
        copy.copy(plugin).anything = None
    except attrs.exceptions.FrozenError:
        pass
    except AttributeError:
        raise ConformanceError(f"its options can be changed; {remedy}") from None
    else:
        raise ConformanceError(f"it can be changed; {remedy}")


def spec_options(plugin: object, _: int) -> None:
    """A spec can hold its options, and gives them back as they were."""
    remedy = "annotate each option as a number, bool, text, Literal, path, or a tuple of those"
    table = tomllib.loads(f"options = {inline(checking.unstructure(plugin))}")["options"]
    try:
        twin = checking.structure(type(plugin), table)
    except SpecError as error:
        raise ConformanceError(
            f"a spec that spells out its options is refused ({error}); {remedy}"
        ) from error
    for name, field in checking.fields_of(type(plugin)).items():
        given, found = getattr(plugin, field.name), getattr(twin, field.name)
        require(repr(found) == repr(given), f"{name} = {given!r} comes back from a spec as {found!r}", remedy)


OF_OPTIONS = frozen, pickles, spec_options
"""The rules that no dimension bears on."""


def _name(method: Callable[..., Any]) -> str:
    return getattr(method, "__name__", repr(method))


def _numbers(value: object) -> Iterator[Array]:
    """All the numbers in an argument or an answer."""
    if isinstance(value, Problem):
        value = [value.reference, value.moving]
    elif isinstance(value, Candidate):
        value = [value.score, value.transform(lattice((51,) * value.transform.ndim, 2))]
    elif isinstance(value, Picture):
        value = [value.pixels, value.mask]
    elif isinstance(value, Findings):
        value = [value.significance, value.correlation, len(value.objections), value.tiles]
    elif isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, np.ndarray | np.number | float | int):
        yield np.asarray(value)
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for item in value:
            yield from _numbers(item)


def _snapshot(value: object) -> list[Array]:
    return [array.copy() for array in _numbers(value)]


def _same(saved: list[Array], value: object) -> bool:
    now = list(_numbers(value))
    return len(now) == len(saved) and all(
        np.array_equal(old, new, equal_nan=True) for old, new in zip(saved, now, strict=True)
    )
