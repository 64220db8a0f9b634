"""Reading specs: a pipeline said as data. A spec names registered plugins, and never runs code."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs

from regkit.base.checking import checked, mistake
from regkit.base.errors import PluginError, RegkitError, SpecError, unknown
from regkit.engine.stage import Stage
from regkit.geometry.limits import Limits
from regkit.spec.registry import Entry, registry
from regkit.spec.stages import PARTS, SETTINGS, Spec, check_first, check_order, evidence_of, stage_of
from regkit.spec.writing import VERSION

DEFAULT = "auto"
LARGEST_SPEC = 1 << 20  # Bytes. Anything larger is some other file, given by mistake.
DEEPEST_KEY = 100  # Dots in one key. tomllib's time and memory grow with their square.

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_TOO_DEEP = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{DEEPEST_KEY}}}".encode())

STAGE_KEYS = (*PARTS, "model", "needs", "limits", *SETTINGS)
SHARED_KEYS = ("version", "limits", "evidence", "run")


def load(source: object) -> Spec:
    """The spec that a preset's name, a file's path or a dict stands for."""
    if isinstance(source, Mapping):
        return _from_dict(source)
    if isinstance(source, str) and not is_path(source):
        return _preset(registry().find("preset", source))
    if not isinstance(source, str | os.PathLike):
        raise SpecError(f"pipeline: expected a preset's name, a spec's path or a Pipeline, not {source!r}")
    with within(source):
        return _from_dict(read_spec(source))


def is_path(text: str) -> bool:
    """Whether text names a spec file and not a preset."""
    return bool(re.search(r"[./\\]", text.rpartition(":")[2]))


@contextmanager
def within(place: object, joint: str = ": ") -> Iterator[None]:
    """Say where the mistakes in this block are."""
    try:
        yield
    except RegkitError as error:
        raise type(error)(f"{place}{joint}{error}") from error


def read_spec(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A spec file's tables, unchecked."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(LARGEST_SPEC + 1)
    except OSError as error:
        raise SpecError(f"cannot read the spec: {error.strerror}") from error
    if len(content) > LARGEST_SPEC:
        raise SpecError(f"this is too large to be a spec: the limit is {LARGEST_SPEC >> 20} MB")
    if deep := _TOO_DEEP.search(content):
        line = content.count(b"\n", 0, deep.start()) + 1
        raise SpecError(f"line {line}: a key has more than {DEEPEST_KEY} parts")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SpecError("a spec must be text, saved as UTF-8") from error
    except (ValueError, RecursionError) as error:
        hint = (
            "; write a Windows path with / or in 'single quotes'"
            if re.search(r"'\\'|hex", str(error))
            else ""
        )
        raise SpecError(f"not valid TOML: {error}{hint}") from error


def _from_dict(spec: Mapping[str, Any]) -> Spec:
    """What a spec's tables say."""
    version = checked(spec.get("version", VERSION), int, "version")
    if version != VERSION:
        hint = "; upgrade it from its source" if version > VERSION else ""
        raise mistake("version", f"this regkit reads version {VERSION}, not {version}{hint}")
    _check_keys(spec, (*SHARED_KEYS, "pipeline", "stage", *STAGE_KEYS), "")
    own = {key: value for key, value in spec.items() if key not in SHARED_KEYS}
    limits = Limits.of(spec.get("limits"))
    evidence = evidence_of(spec.get("evidence"))
    if "stage" in own:
        _check_alone(own, "stage", "put it in a [[stage]]")
        stages = tuple(_stages(own["stage"]))
        check_order(stages)
        return Spec(stages, limits, evidence)
    if "pipeline" in own or (not own and "run" in spec):
        _check_alone(own, "pipeline", "to change a preset, print it with `regkit plugins NAME` and edit that")
        name = checked(own.get("pipeline", DEFAULT), str, "pipeline")
        with within("pipeline"):
            preset = _preset(registry().find("preset", name))
        return Spec(
            preset.stages, preset.limits | limits, evidence if "evidence" in spec else preset.evidence
        )
    _check_complete(own, "")
    stage = stage_of(**own)
    check_first(stage, "")
    return Spec((stage,), limits, evidence)


@lru_cache(maxsize=64)
def _preset(entry: Entry) -> Spec:
    with within(f"preset {entry.name!r}"):
        spec = read_spec(entry.value)
        if "pipeline" in spec or "run" in spec:
            raise PluginError("a preset must list its own parts, with no 'pipeline' and no [run]")
        return _from_dict(spec)


def _stages(tables: object) -> Iterator[Stage]:
    if not isinstance(tables, list) or not all(isinstance(table, Mapping) for table in tables):
        raise mistake("stage", "expected one table for each stage, headed [[stage]] in double brackets")
    for index, table in enumerate(tables):
        place = f"stage[{index}]"
        _check_keys(table, STAGE_KEYS, place)
        _check_complete(table, place)
        with within(place, "."):
            stage = stage_of(**{key: value for key, value in table.items() if key != "limits"})
            limits = Limits.of(table.get("limits"))
        yield attrs.evolve(stage, limits=limits)


def _check_keys(table: Mapping[str, Any], known: tuple[str, ...], place: str) -> None:
    for key in table:
        if key not in known:
            raise mistake(place, unknown("key", key, known))


def _check_complete(table: Mapping[str, Any], place: str) -> None:
    for key in PARTS:
        if key not in table:
            raise mistake(place, f"{key!r} is missing")


def _check_alone(own: Mapping[str, Any], key: str, remedy: str) -> None:
    for other in own:
        if other != key:
            advice = "put it in [run] to set the answer's model" if other == "model" else remedy
            raise mistake(other, f"it cannot stand beside {key!r}; {advice}")
