"""From pairs and options to tasks: what each pair reads, what it writes, and what decides its answer."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from regkit import __version__
from regkit.base.checking import plain
from regkit.base.errors import SpecError
from regkit.base.wording import Interface, interface, option
from regkit.batch.pairs import EXTRAS, IMAGES, Pair, names_of
from regkit.job.options import FOR_IMAGES, Job
from regkit.job.run_table import output_name, writes_volume
from regkit.pipeline import Method

FOLDERS = {"output": "aligned", "transform": "transforms", "report": "reports", "valid": "valid"}
"""Where each kind of output goes, below the batch's folder."""


@attrs.frozen
class Task:
    """All that a worker needs for one pair. Its paths are absolute, as a worker may run in another folder.

    Attributes:
        name: What the records call it.
        recipe: A digest of all but the files that decides its outputs.
        report: Where its report goes. One that is not trusted gets it even if `job` asks for none.
        drafts: Where each output is to be written. The batch itself puts them in place.
        interface: The one that its messages are worded for.
    """

    name: str
    reference: Path
    moving: Path
    job: Job
    pipeline: Method
    recipe: str
    report: Path
    drafts: Mapping[Path, Path] = attrs.Factory(dict)
    interface: Interface = attrs.Factory(interface)

    def inputs(self) -> dict[str, Path]:
        """The files that it reads, by role."""
        extras = {role: path for role in EXTRAS if isinstance(path := getattr(self.job, role), Path)}
        return {"reference": self.reference, "moving": self.moving, **extras}

    def outputs(self) -> dict[str, Path]:
        """The files that it may write, by kind."""
        return self.job.outputs() | {"report": self.report, "thumbnail": self.report.with_suffix(".jpg")}


def with_folders(job: Job, folder: Path, *, images: bool, valid: bool, report: bool) -> Job:
    """`job`, with a folder below `folder` for each wanted output that it does not name itself."""
    if not images and (idle := job.changed(*FOR_IMAGES) + ["valid"] * valid):
        raise SpecError(
            f"{idle[0]} bears on the aligned images, so it has no effect with {option('images', False)}"
        )
    wanted = {"output": images, "transform": True, "report": report, "valid": valid}
    folders: dict[str, Any] = {kind: folder / name for kind, name in FOLDERS.items() if wanted[kind]}
    folders |= job.outputs() | ({} if images else {"output": None})
    job = attrs.evolve(job, **folders)
    job.check()
    _ = job.options  # A mistake in them is met now, and not in every pair.
    return job


def plan(pairs: Sequence[Pair], pipeline: Method, job: Job, folder: Path) -> list[Task]:
    """A task for each pair. The outputs that `job` names are folders."""
    shared = {name: getattr(job, name) for name in attrs.fields_dict(Job)}
    shared |= {name: value.absolute() for name, value in shared.items() if isinstance(value, Path)}
    recipe, kinds, tasks = _recipe(pipeline, Job(**shared)), list(job.outputs()), []
    for pair, name in zip(pairs, names_of(pairs), strict=True):
        own: dict[str, Any] = {role: path.absolute() for role, path in pair.files().items()}
        reference, moving = map(own.pop, IMAGES)
        chosen = pair.choices()
        paged = "moving_page" in chosen
        for kind in kinds:
            volume = not paged and writes_volume(kind, moving, job)
            own[kind] = shared[kind] / output_name(kind, name, moving, volume=volume)
        its_job = Job(**shared | own | chosen)
        its_recipe = f"{recipe} {json.dumps(plain(chosen))}" if chosen else recipe
        report = its_job.report or folder.absolute() / FOLDERS["report"] / output_name("report", name, moving)
        tasks.append(Task(name.as_posix(), reference, moving, its_job, pipeline, its_recipe, report))
    return tasks


def _recipe(pipeline: Method, job: Job) -> str:
    """Files count by their content, which the records hold, and not by their place."""
    chosen = {name: getattr(job, name) for name in job.changed() if name != "overwrite"}
    options = {name: "a path" if isinstance(value, Path) else value for name, value in chosen.items()}
    text = json.dumps(plain([__version__, pipeline.to_dict(), options]), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
