"""A rule, the suite that holds a kind's rules, and one rule bound to one plugin."""

import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np

from regkit.base.errors import PluginError
from regkit.spec.registry import PLUGIN_FAULTS, cause_of

Rule: TypeAlias = Callable[[Any, int], None]
"""It takes a plugin and a dimension, and raises if it is broken. Its docstring says what must hold."""


class ConformanceError(PluginError, AssertionError):
    """A plugin broke its contract. The message says what was seen, and what to change."""


def require(holds: object, seen: str, remedy: str) -> None:
    if not holds:
        raise ConformanceError(f"{seen}; {remedy}")


@attrs.frozen
class Suite:
    """The rules for one kind of plugin.

    Attributes:
        exercise: Calls each of a plugin's methods through `call(method, *arguments)`, on inputs of a
            dimension, drawn from a seed. The rules that all kinds share watch those calls.
        rules: Each rule, and the optional method that a plugin must have for it to apply.
    """

    exercise: Callable[[Any, Callable[..., Any], int, int], None]
    rules: dict[Rule, str | None] = attrs.Factory(dict)

    def rule(self, needs: str | None = None) -> Callable[[Rule], Rule]:
        """A decorator that adds a rule."""

        def add(rule: Rule) -> Rule:
            self.rules[rule] = needs
            return rule

        return add


@attrs.frozen(eq=False)
class Check:
    """One rule, bound to one plugin. Calling it raises `ConformanceError` if the plugin breaks the rule.

    Attributes:
        plugin: The configured instance, in its form for the dimension.
        ndim: 2 if it is checked on images, and 3 if on volumes.
    """

    plugin: Any
    _rule: Rule = attrs.field(repr=False)
    ndim: int = 2

    @property
    def name(self) -> str:
        """A short name, such as "masks" or, on volumes, "masks-3d"."""
        return self._rule.__name__.replace("_", "-") + ("-3d" if self.ndim == 3 else "")

    @property
    def promise(self) -> str:
        """What must hold, in a sentence."""
        return (inspect.getdoc(self._rule) or "").partition("\n")[0]

    def __call__(self) -> None:
        try:
            with np.errstate(all="ignore"):  # The rules judge the NaN itself, whatever the warning filters.
                self._rule(self.plugin, self.ndim)
        except ConformanceError:
            raise
        except PLUGIN_FAULTS as error:
            place = _place(error, self.plugin)
            raise ConformanceError(f"{cause_of(error)}{place}; this must hold: {self.promise}") from error

    def fault(self) -> str | None:
        """Run it, and return what to change, or None if it passes."""
        try:
            self()
        except ConformanceError as error:
            return str(error)
        return None


def _place(error: BaseException, plugin: object) -> str:
    """The last line of the plugin's own module on the way to an error."""
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb((error.__cause__ or error).__traceback__)
        if frame.f_globals.get("__name__") == type(plugin).__module__
    ]
    return places[-1] if places else ""


@attrs.frozen
class Formed:
    """A plugin's form for one dimension, as a part of a pipeline, which would ask it for its form again."""

    plugin: Any

    def for_dimension(self, ndim: int) -> Any:
        return self.plugin

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plugin, name)


@attrs.frozen
class Without:
    """A plugin with one fast path hidden, so that the core takes its fallback."""

    plugin: Any
    hidden: str

    def __getattr__(self, name: str) -> Any:
        if name == self.hidden:
            raise AttributeError(name)
        return getattr(self.plugin, name)
