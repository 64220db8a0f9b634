"""Fitting a job to its files and outputs before the search, so that nothing is ignored or refused late."""

from collections.abc import Iterable
from pathlib import Path

import attrs

from regkit.base.errors import InputError, SpecError
from regkit.base.wording import option
from regkit.engine.stage import Stage
from regkit.files.formats import named_by
from regkit.files.read import heeds_channel_axis
from regkit.geometry.matrices import is_affine
from regkit.protocols import Model, parameters_of
from regkit.spec import parts


def check_channel_axis(channel_axis: int | None, images: Iterable[Path]) -> None:
    """Refuse a channel axis that none of these files would heed."""
    if channel_axis is not None and not any(map(heeds_channel_axis, images)):
        raise SpecError(
            f"{option('channel_axis')} is for .npy, HDF5 and Zarr arrays; other formats name their axes"
        )


def keeps_storage(source: Path, output: Path | None, interpolation: str | None, fill: object) -> bool:
    """Whether a palette or inks are to go into the output: it is in their format, and asks for no colours."""
    if output is None or interpolation not in (None, "nearest") or isinstance(fill, tuple):
        return False
    return named_by(source) is named_by(output)


def affine_only(stages: tuple[Stage, ...], model: Model | None) -> tuple[Stage, ...]:
    """The stages without the models that georeferencing cannot hold, or an error if none is left."""
    choices = [stage.models for stage in stages] if model is None else [(model,)]
    for models in choices:
        if models and not any(map(_is_affine, models)):
            name = parts.name_of("model", models[0])
            raise InputError(f"georeferencing_only: georeferencing cannot hold the model {name}; use affine")
    if model is not None:
        return stages
    return tuple(attrs.evolve(stage, models=tuple(filter(_is_affine, stage.models))) for stage in stages)


def _is_affine(model: Model) -> bool:
    values = {name: parameter.rest + 0.01 for name, parameter in parameters_of(model).items()}
    return not hasattr(model, "bending") and is_affine(model.matrix(values))
