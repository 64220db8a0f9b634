# mypy: disable-error-code="empty-body"
"""The hooks through which every plugin, built-in or not, offers its parts.

A package names one module under the entry-point group `regkit`, and marks that module's hooks with
`hookimpl`. The five kinds of part are offered as {name: class}. In place of a class, the text
"package.module:Class" puts off the import until the name is used.

The module may set `regkit_interface = 2`, the version of the interface that it was written for.
"""

from collections.abc import Mapping
from os import PathLike
from typing import TypeAlias

import pluggy

INTERFACE_VERSION = 2
"""Raised whenever the hooks or protocols gain something that a plugin could depend on."""

PROJECT = "regkit"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

Parts: TypeAlias = Mapping[str, type | str]


@hookspec
def regkit_decompositions() -> Parts:
    """Offer classes that meet `Decomposition`."""


@hookspec
def regkit_measures() -> Parts:
    """Offer classes that meet `Measure`."""


@hookspec
def regkit_optimizers() -> Parts:
    """Offer classes that meet `Optimizer`."""


@hookspec
def regkit_models() -> Parts:
    """Offer classes that meet `Model`."""


@hookspec
def regkit_evidence() -> Parts:
    """Offer classes that meet `Evidence`."""


@hookspec
def regkit_presets() -> Mapping[str, str | PathLike[str]]:
    """Offer whole pipelines, as the paths of their spec files."""
