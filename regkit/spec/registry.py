"""Finding plugins by name. One that fails to import, raises or clashes harms only itself."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import attrs
import pluggy

from regkit.base.errors import PluginError, SpecError, unknown
from regkit.spec import hookspecs

Kind: TypeAlias = Literal["decomposition", "measure", "optimizer", "model", "evidence", "preset"]
KINDS: tuple[Kind, ...] = get_args(Kind)
PLURALS = {kind: kind if kind == "evidence" else f"{kind}s" for kind in KINDS}
HOOKS = {f"regkit_{plural}": kind for kind, plural in PLURALS.items()}

Source: TypeAlias = tuple[str, Callable[[], object]]
"""A package's name, and the function that imports the module with its hooks."""

BUILT_IN = "built-in"
NAME = re.compile(r"[A-Za-z0-9][\w-]*")

# A module that calls sys.exit() while it is imported must not end the user's program.
PLUGIN_FAULTS = (Exception, SystemExit)


def cause_of(error: BaseException) -> str:
    """Someone else's exception, on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, PluginError) else f"{type(error).__name__}: {text}"


@attrs.frozen
class Failure:
    """Something that a package offered and that cannot be used."""

    source: str
    cause: str


@attrs.frozen
class Entry:
    """A registered name.

    Attributes:
        source: The package that offers it.
        target: A class, the "module:Class" that leads to one, or a preset's path.
    """

    kind: Kind
    name: str
    source: str
    target: Any

    @cached_property
    def value(self) -> Any:
        """The class, or the preset's path."""
        try:
            return Path(self.target) if self.kind == "preset" else self._load_class()
        except PLUGIN_FAULTS as error:
            what = f"{self.kind} {self.name!r} ({self.source})"
            raise PluginError(f"{what} failed to load: {cause_of(error)}") from error

    def _load_class(self) -> type:
        cls = pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
        if not (isinstance(cls, type) and attrs.has(cls)):
            raise PluginError(f"expected a class decorated with @attrs.frozen, not {cls!r}")
        return cls

    def names(self, cls: type) -> bool:
        """Whether this is the entry for `cls`. Another package's class is not imported to find out."""
        if not isinstance(self.target, str):
            return self.target is cls
        module, _, name = self.target.partition(":")
        if name != cls.__qualname__ or module.partition(".")[0] != cls.__module__.partition(".")[0]:
            return False
        try:
            return self.value is cls
        except PluginError:
            return False


@attrs.define
class _Catalogue:
    """What some packages offer."""

    entries: list[Entry] = attrs.Factory(list)
    failures: list[Failure] = attrs.Factory(list)

    @classmethod
    def of(cls, sources: Iterable[Source]) -> "_Catalogue":
        catalogue = cls()
        for source, load in sources:
            try:
                hooks = _hooks_of(load())
            except PLUGIN_FAULTS as error:
                catalogue.failures.append(Failure(source, cause_of(error)))
                continue
            for name, hook in hooks.items():
                try:
                    catalogue._add(source, name, hook)
                except PLUGIN_FAULTS as error:
                    catalogue.failures.append(Failure(source, f"{name}: {cause_of(error)}"))
        return catalogue

    def _add(self, source: str, hook_name: str, hook: pluggy.HookCaller) -> None:
        if hook_name not in HOOKS:
            raise PluginError(unknown("hook", hook_name, HOOKS))
        (offer,) = hook() or [None]
        if not isinstance(offer, Mapping):
            raise PluginError(f"expected it to return a dict by name, not {type(offer).__name__}")
        for name, target in offer.items():
            if isinstance(name, str) and NAME.fullmatch(name):
                self.entries.append(Entry(HOOKS[hook_name], name, source, target))
            else:
                self.failures.append(Failure(source, f"{name!r} is no name: use letters, digits and hyphens"))


def _hooks_of(plugin: object) -> dict[str, pluggy.HookCaller]:
    wanted = getattr(plugin, "regkit_interface", 1)
    if wanted > hookspecs.INTERFACE_VERSION:
        raise PluginError(
            f"it was written for plugin interface {wanted}, and this regkit has "
            f"{hookspecs.INTERFACE_VERSION}; upgrade regkit from its source"
        )
    # A manager for each, because one call across all would lose every answer if any plugin raised.
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    if not (hooks := manager.get_hookcallers(plugin)):
        raise PluginError("it has no hooks; mark them with @regkit.plugin.hookimpl")
    return {hook.name: hook for hook in hooks}


def installed() -> Iterator[Source]:
    """The packages that have an entry point in the group `regkit`."""
    from importlib.metadata import entry_points

    for point in entry_points(group=hookspecs.PROJECT):
        yield point.dist.name if point.dist else point.name, point.load


class Registry:
    """All plugins, by kind and name.

    A built-in name always means the built-in, so other packages are imported only when some other name is
    asked for. A name that several of them claim must be qualified, as "package:name".
    """

    def __init__(self, find_sources: Callable[[], Iterable[Source]] = installed) -> None:
        self._find_sources = find_sources
        self._built_in = _Catalogue.of([(BUILT_IN, partial(importlib.import_module, "regkit.plugins"))])

    @cached_property
    def _others(self) -> _Catalogue:
        catalogue = _Catalogue.of(sorted(self._find_sources(), key=lambda source: source[0]))
        claims = [*self._built_in.entries, *catalogue.entries]
        for index, entry in enumerate(catalogue.entries):
            rivals = [
                c.source for c in claims if c is not entry and (c.kind, c.name) == (entry.kind, entry.name)
            ]
            if rivals:
                qualified = f"{entry.source}:{entry.name}"
                catalogue.entries[index] = attrs.evolve(entry, name=qualified)
                cause = f"{entry.kind} {entry.name!r} clashes with {rivals[0]}'s; ask for it as {qualified!r}"
                catalogue.failures.append(Failure(entry.source, cause))
        return catalogue

    def entries(self, kind: Kind) -> Iterator[Entry]:
        """Every name of a kind, the built-in ones first."""
        yield from (entry for entry in self._built_in.entries if entry.kind == kind)
        yield from (entry for entry in self._others.entries if entry.kind == kind)

    @property
    def failures(self) -> list[Failure]:
        """Packages, hooks and names that were turned away. An entry's `value` raises its own failure."""
        return [*self._built_in.failures, *self._others.failures]

    @property
    def notes(self) -> str:
        """The failures, to follow a message about an unknown name: one of them may be why it is unknown."""
        return "".join(f" ({failure.source} has a fault: {failure.cause})" for failure in self.failures)

    def find(self, kind: Kind, name: str) -> Entry:
        """The entry with this name."""
        if found := next((entry for entry in self.entries(kind) if entry.name == name), None):
            return found
        names = [entry.name for entry in self.entries(kind)]
        if claims := [repr(known) for known in names if known.endswith(f":{name}")]:
            raise SpecError(f"several packages offer the {kind} {name!r}; say {' or '.join(claims)}")
        raise SpecError(unknown(kind, name, names) + self.notes)

    def name_of(self, kind: Kind, cls: type) -> str | None:
        """The name under which a class is registered, if it is."""
        return next((entry.name for entry in self.entries(kind) if entry.names(cls)), None)


@cache
def registry() -> Registry:
    """The built-in plugins and those of installed packages."""
    return Registry()
