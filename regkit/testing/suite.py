"""Choosing the checks for a plugin, by its kind and by what it can do."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from regkit.base.errors import SpecError, unknown
from regkit.spec import parts
from regkit.spec.parts import Part
from regkit.spec.registry import PLUGIN_FAULTS, Kind, registry
from regkit.testing import decompositions, evidence, measures, models, optimizers, shared
from regkit.testing.check import Check, ConformanceError, Suite

if TYPE_CHECKING:
    import pytest

SUITES: dict[Kind, Suite] = {
    "decomposition": decompositions.SUITE,
    "measure": measures.SUITE,
    "optimizer": optimizers.SUITE,
    "model": models.SUITE,
    "evidence": evidence.SUITE,
}


def checks_for(plugin: Part[Any], kind: Kind | None = None) -> list[Check]:
    """Every check that applies to a plugin, its fast paths' included, in each dimension that it takes.

    Args:
        plugin: A registered name, a table of "name" and options, or a configured instance.
        kind: Needed only if plugins of several kinds share the name.
    """
    kind = kind or _kind_of(plugin)
    if kind not in parts.PROTOCOLS:
        raise SpecError(unknown("kind", kind, parts.PROTOCOLS))
    plugin = parts.build(kind, plugin)
    suite, checks = SUITES[kind], []
    for ndim, form in _forms(kind, plugin).items():
        rules = [rule for rule, needs in suite.rules.items() if needs is None or hasattr(form, needs)]
        other = "rotate" if ndim == 2 else "turn"  # each dimension has its own name for that fast path
        rules = [rule for rule in rules if suite.rules[rule] != other]
        checks += [Check(form, rule, ndim) for rule in (*rules, *shared.rules(suite))]
    own = [shared.dimensions(kind)] if hasattr(plugin, "for_dimension") else []
    return [*checks, *(Check(plugin, rule) for rule in (*own, *shared.OF_OPTIONS))]


def _forms(kind: Kind, plugin: object) -> dict[int, Any]:
    """The plugin's form in each dimension that it takes. The rule `dimensions` reports a faulty one."""
    forms = {}
    for ndim in 2, 3:
        with contextlib.suppress(*PLUGIN_FAULTS):
            forms[ndim] = shared.form_of(kind, plugin, ndim)
    return forms


def assert_conforms(plugin: Part[Any], kind: Kind | None = None) -> None:
    """Run `checks_for(plugin, kind)`.

    Raises:
        ConformanceError: Some failed. It lists each, with what to change.
    """
    checks = checks_for(plugin, kind)
    if faults := [f"[{check.name}] {fault}" for check in checks if (fault := check.fault())]:
        raise ConformanceError(f"{type(checks[-1].plugin).__name__}: {' '.join(faults)}")


def parametrize(*plugins: Part[Any]) -> "pytest.MarkDecorator":
    """A pytest decorator that runs a test once for each check of each plugin, passed as `check`."""
    import pytest

    suites = [checks_for(plugin) for plugin in plugins]
    names = [f"{type(checks[-1].plugin).__name__}-{check.name}" for checks in suites for check in checks]
    return pytest.mark.parametrize("check", [check for checks in suites for check in checks], ids=names)


def _kind_of(plugin: object) -> Kind:
    if isinstance(plugin, str | Mapping):
        label = plugin if isinstance(plugin, str) else plugin.get("name")
        entries = [entry for kind in parts.PROTOCOLS for entry in registry().entries(kind)]
        kinds = [entry.kind for entry in entries if entry.name == label]
        if not kinds:
            raise SpecError(unknown("plugin", label, (entry.name for entry in entries)) + registry().notes)
    else:
        label = plugin.__name__ if isinstance(plugin, type) else type(plugin).__name__
        members = {kind: parts.members_of(protocol) for kind, protocol in parts.PROTOCOLS.items()}
        kinds = [kind for kind in members if all(hasattr(plugin, name) for name in members[kind])]
        if not kinds:
            needs = (f"{' and '.join(names)} ({kind})" for kind, names in members.items())
            raise SpecError(f"{label} is no plugin: it needs {', or '.join(needs)}")
    if len(kinds) > 1:
        raise SpecError(f"{label!r} may be the {' or the '.join(kinds)}; say which, with kind=")
    return kinds[0]
