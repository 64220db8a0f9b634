"""`regkit plugins`: what is installed."""

import inspect
import textwrap
from collections.abc import Iterator

import attrs

from regkit import options
from regkit.errors import RegkitError, SpecError, unknown
from regkit.parts import members_of
from regkit.protocols import Correlating, Differentiable, KnowsChance, Readable, Trainable, Turnable
from regkit.registry import KINDS, Entry, Kind, registry
from regkit.spec import load_pipeline
from regkit.spec_writing import inline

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


def plugins(name: str | None = None, /, *, expanded: bool = False) -> None:
    """List the plugins and presets, or show one.

    Args:
        name: A plugin, to read its documentation, or a preset, to print it as a spec that you can edit.
        expanded: Print the preset with every option spelled out, in place of its comments.
    """
    found = [entry for kind in KINDS for entry in registry().entries(kind)]
    named = [entry for entry in found if entry.name == name]
    if name is not None and not named:
        raise SpecError(unknown("plugin or preset", name, (entry.name for entry in found)) + registry().notes)
    if expanded and not any(entry.kind == "preset" for entry in named):
        raise SpecError("--expanded needs the name of a preset")
    print("\n".join(_details(entry, expanded) for entry in named) if named else "\n".join(_listing()))


def _listing() -> Iterator[str]:
    for kind in KINDS:
        yield f"{kind}s"
        for entry in registry().entries(kind):
            try:
                lines = [_headline(entry), *_facts(entry)]
            except RegkitError as error:
                lines = [f"FAILED: {error}"]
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
    if fields := options.fields_of(entry.value):
        yield "options: " + ", ".join(f"{name}{_default(field.default)}" for name, field in fields.items())
    offered = [
        words
        for protocol, words in ABILITIES.get(entry.kind, {}).items()
        if all(hasattr(entry.value, method) for method in members_of(protocol))
    ]
    if offered:
        yield f"fast paths: {', '.join(offered)}"


def _default(default: object) -> str:
    if default is attrs.NOTHING:
        return " (required)"
    if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
        return " (computed)" if default.takes_self else _default(default.factory())  # type: ignore[attr-defined]
    return f" = {inline(options.plain(default))}"
