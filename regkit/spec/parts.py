"""A pipeline's parts: from a name, a table or an instance to a plugin, and back."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar, cast

from regkit.base import checking
from regkit.base.errors import PluginError, RegkitError, SpecError
from regkit.engine.problem import Optimizer
from regkit.protocols import Decomposition, Measure, Model
from regkit.spec.registry import Kind, cause_of, registry
from regkit.verdict.findings import Evidence

T = TypeVar("T")
Part: TypeAlias = str | Mapping[str, Any] | T
"""A registered name, a mapping of "name" and options, or a configured instance."""

PROTOCOLS: dict[Kind, type] = {
    "decomposition": Decomposition,
    "measure": Measure,
    "optimizer": Optimizer,
    "model": Model,
    "evidence": Evidence,
}


def members_of(protocol: type) -> list[str]:
    """The methods and properties that a protocol asks for."""
    return [name for name in vars(protocol) if not name.startswith("_")]


def build(kind: Kind, part: object, place: str = "") -> Any:
    """The plugin that `part` stands for."""
    place = place or kind
    if isinstance(part, str):
        part = {"name": part}
    if isinstance(part, Mapping):
        part = _from_table(kind, part, place)
    elif isinstance(part, type):
        raise SpecError(f"{place}: expected an instance, not a class; write {part.__name__}()")
    elif type(part).__module__ == "builtins":
        raise SpecError(f"{place}: expected a name, or a table with a name and options, not {part!r}")
    if missing := [name for name in members_of(PROTOCOLS[kind]) if not hasattr(part, name)]:
        raise SpecError(f"{place}: {type(part).__name__} is no {kind}: it lacks `{missing[0]}`")
    return part


def _from_table(kind: Kind, table: Mapping[str, Any], place: str) -> object:
    settings = dict(table)
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise SpecError(f'{place}: the table must say which {kind} it is, with name = "..."')
    try:
        cls = registry().find(kind, name).value
    except RegkitError as error:
        raise type(error)(f"{place}: {error}") from error
    try:
        return checking.structure(cls, settings, place)
    except RegkitError:
        raise
    except Exception as error:
        raise PluginError(f"{place}: {kind} {name!r} could not be built: {cause_of(error)}") from error


def for_dimension(kind: Kind, plugin: T, ndim: int) -> T:
    """The plugin's form for images or for volumes. One that does not say that it takes volumes is refused."""
    if hasattr(plugin, "for_dimension"):
        return cast(T, plugin.for_dimension(ndim))
    if ndim != 2:
        raise SpecError(f"the {kind} {name_of(kind, plugin)!r} takes images only, not volumes")
    return plugin


def name_of(kind: Kind, plugin: object) -> str:
    """A plugin's registered name or, if it has none, its class's full name, which no spec can load."""
    cls = type(plugin)
    return registry().name_of(kind, cls) or f"{cls.__module__}.{cls.__qualname__}"


def describe(kind: Kind, plugin: object) -> dict[str, Any]:
    """The table that says `plugin`, with every option spelled out."""
    return {"name": name_of(kind, plugin), **checking.unstructure(plugin)}
