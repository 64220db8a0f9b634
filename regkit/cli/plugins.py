"""`regkit plugins`: what is installed, and whether it keeps its contract."""

import inspect
import textwrap
import tomllib
from collections.abc import Iterator
from typing import Any

import attrs
from cyclopts import App

from regkit.base import checking
from regkit.base.errors import RegkitError, SpecError, unknown
from regkit.cli.terminal import NOT_TRUSTED
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.protocols import Correlating, Differentiable, KnowsChance, Readable, Trainable, Turnable
from regkit.spec import parts
from regkit.spec.reading import is_path
from regkit.spec.registry import KINDS, PLUGIN_FAULTS, PLURALS, Entry, Kind, cause_of, registry
from regkit.spec.writing import inline

ABILITIES: dict[Kind, dict[type, str]] = {
    "decomposition": {Turnable: "turned bands"},
    "measure": {
        Correlating: "all shifts by FFT",
        Differentiable: "Gauss-Newton terms",
        KnowsChance: "known chance level",
        Trainable: "fitted once an image",
    },
    "model": {Readable: "parameters read from a matrix"},
}

plugins = App(name="plugins")


@plugins.default
def show(name: str | None = None, /, *, expanded: bool = False) -> None:
    """List the plugins and presets, or show one.

    Args:
        name: A plugin, to read its documentation, or a preset, to print it as a spec that you can edit.
        expanded: Print the preset with every option spelled out, in place of its comments.
    """
    named = [] if name is None else _named(name)
    if expanded and not any(entry.kind == "preset" for entry in named):
        raise SpecError("--expanded needs the name of a preset")
    print("\n".join(_details(entry, expanded) for entry in named) if named else "\n".join(_listing()))


@plugins.command
def check(name: str, /, *, options: str = "") -> int:
    """Run the conformance suite. The exit status is 1 if a check fails.

    Args:
        name: A plugin; a package, for all that it offers; or a preset or spec file, for its parts.
        options: One plugin's options, as in a spec: "bins = 16, form = 'thesis'".
    """
    from regkit.testing import checks_for

    faults = []
    for kind, plugin in _subjects(name, _table(options)):
        print(kind, inline(parts.describe(kind, plugin)))
        for each in checks_for(plugin, kind):
            faults.append(fault := each.fault())
            print(f"  {'FAILED' if fault else 'ok':<6}  {each.name:<18}  {fault or each.promise}", flush=True)
    print(f"{faults.count(None)} of {len(faults)} checks passed")
    return NOT_TRUSTED if any(faults) else 0


def _named(name: str, *, or_package: bool = False) -> list[Entry]:
    found = [entry for kind in KINDS for entry in registry().entries(kind)]
    named = [entry for entry in found if entry.name == name]
    if or_package:
        named = named or [entry for entry in found if entry.source == name]
    if not named:
        raise SpecError(unknown("plugin or preset", name, (entry.name for entry in found)) + registry().notes)
    return named


def _table(text: str) -> dict[str, Any]:
    try:
        (table,) = tomllib.loads(f"options = {{ {text} }}").values()
    except ValueError as error:
        raise SpecError(
            f"--options: expected TOML, as in \"bins = 16, form = 'thesis'\", not {text!r}"
        ) from error
    if "name" in table:
        raise SpecError("--options: the plugin's name is not an option")
    return dict(table)


def _subjects(name: str, settings: dict[str, Any]) -> list[tuple[Kind, Any]]:
    """The configured plugins that a name stands for, each once."""
    entries = [] if is_path(name) else _named(name, or_package=True)
    if settings and [entry.kind != "preset" for entry in entries] != [True]:
        raise SpecError("--options needs the name of one plugin")
    found = [] if entries else list(_parts_of(name))
    for entry in entries:
        if entry.kind == "preset":
            found += _parts_of(entry.name)
        else:
            found.append((entry.kind, parts.build(entry.kind, {"name": entry.name, **settings})))
    return list({repr(subject): subject for subject in found}.values())


def _parts_of(pipeline: PipelineLike) -> Iterator[tuple[Kind, Any]]:
    method = load_pipeline(pipeline)
    for stage in method.stages:
        yield "decomposition", stage.decomposition
        yield "measure", stage.measure
        yield "optimizer", stage.optimizer
        yield from (("model", model) for model in stage.models)
    yield from (("evidence", evidence) for evidence in method.evidence)


def _listing() -> Iterator[str]:
    for kind in KINDS:
        yield PLURALS[kind]
        for entry in registry().entries(kind):
            try:
                lines = [_headline(entry), *_facts(entry)]
            except PLUGIN_FAULTS as error:  # An option's default may be computed by the plugin's own code.
                lines = [f"FAILED: {error if isinstance(error, RegkitError) else cause_of(error)}"]
            yield f"  {entry.name} ({entry.source})"
            yield from (f"      {line}" for line in lines if line)
        yield ""
    if failures := registry().failures:
        yield "FAILED"
        yield from (f"  {failure.source}: {failure.cause}" for failure in failures)
        yield ""
    yield "`regkit plugins NAME` shows a plugin's documentation, or prints a preset as a spec."


def _details(entry: Entry, expanded: bool) -> str:
    if entry.kind == "preset":
        return (load_pipeline(entry.name).to_toml() if expanded else _text(entry)).rstrip()
    body = "\n".join([inspect.getdoc(entry.value) or "", "", *_facts(entry)])
    return f"{entry.kind} {entry.name} ({entry.source})\n\n{textwrap.indent(body.strip(), '  ')}"


def _text(preset: Entry) -> str:
    load_pipeline(preset.name)  # A preset that is unreadable or wrong is reported, not printed.
    text: str = preset.value.read_text(encoding="utf-8-sig")
    return text


def _headline(entry: Entry) -> str:
    """The first line of a class's docstring, or of a preset's opening comment."""
    if entry.kind != "preset":
        return (inspect.getdoc(entry.value) or "").partition("\n")[0]
    line = _text(entry).partition("\n")[0]
    return line.lstrip("# ") if line.startswith("#") else ""


def _facts(entry: Entry) -> Iterator[str]:
    if entry.kind == "preset":
        return
    if fields := checking.fields_of(entry.value):
        yield "options: " + ", ".join(f"{name}{_default(field.default)}" for name, field in fields.items())
    offered = []
    for protocol, words in ABILITIES.get(entry.kind, {}).items():
        methods = [getattr(entry.value, name, None) for name in parts.members_of(protocol)]
        if all(methods):
            offered.append(f"{words} (with some options)" if isinstance(methods[0], property) else words)
    if offered:
        yield f"fast paths: {', '.join(offered)}"


def _default(default: object) -> str:
    if default is attrs.NOTHING:
        return " (required)"
    if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
        return " (computed)" if default.takes_self else _default(default.factory())  # type: ignore[attr-defined]
    return f" = {inline(checking.plain(default))}"
