"""Writing stages back as a spec: plain data, or TOML text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from regkit.base.checking import NONE, plain
from regkit.engine.stage import Stage
from regkit.spec import parts
from regkit.spec.stages import Spec

VERSION = 1


def spec_of(spec: Spec) -> dict[str, Any]:
    """The spec as plain data, with every option spelled out."""
    tables = [_table(stage) for stage in spec.stages]
    shared = {"limits": plain(spec.limits)} if spec.limits else {}
    shared["evidence"] = [parts.describe("evidence", evidence) for evidence in spec.evidence]
    if spec.is_one_stage:
        return {"version": VERSION, **tables[0], **shared}
    return {"version": VERSION, **shared, "stage": tables}


def _table(stage: Stage) -> dict[str, Any]:
    models = [parts.describe("model", model) for model in stage.models]
    table = {
        "name": stage.name,
        "decomposition": parts.describe("decomposition", stage.decomposition),
        "measure": parts.describe("measure", stage.measure),
        "optimizer": parts.describe("optimizer", stage.optimizer),
        "model": models[0] if len(models) == 1 else models,
        "limits": plain(stage.limits),
        "resolution": stage.resolution,
        "keep": stage.keep,
        "overlap": stage.overlap,
        "when": stage.when,
        "then": list(stage.then),
        "to_scale": stage.to_scale,
        "unless": stage.unless,
        "needs": stage.needs and parts.describe("model", stage.needs),
        "only": stage.only,
        "stiffness": stage.stiffness,
    }
    return {key: value for key, value in table.items() if value}


def toml_of(spec: Mapping[str, Any]) -> str:
    """A spec as people write one, with a line for each part. TOML libraries give each part a section."""
    sections = [_lines({key: value for key, value in spec.items() if key not in ("stage", "run")})]
    sections += [f"[[stage]]\n{_lines(stage)}" for stage in spec.get("stage", ())]
    if "run" in spec:
        sections.append(f"[run]\n{_lines(spec['run'])}")
    return "\n".join(sections)


def _lines(table: Mapping[str, Any]) -> str:
    return "".join(f"{_pair(key, value)}\n" for key, value in table.items())


def _pair(key: str, value: object) -> str:
    return f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else inline(key)} = {inline(value)}"


def inline(value: object) -> str:
    """Plain data as one TOML value."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pair(key, item) for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    # JSON writes text, numbers and booleans as TOML does, except that it leaves DEL bare.
    return json.dumps(NONE if value is None else value, ensure_ascii=False).replace("\x7f", r"\u007f")
