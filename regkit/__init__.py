"""Align images, volumes, movies and mosaics, even from different sensors."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name's module is imported on first use, so that `import regkit` loads no numerical library.
_HOMES = {
    "BudgetError": "base.errors",
    "Cascade": "pipeline",
    "Image": "images.image",
    "InputError": "base.errors",
    "Linear": "geometry.transform",
    "Pipeline": "pipeline",
    "Planar": "geometry.transform",
    "PluginError": "base.errors",
    "RegkitError": "base.errors",
    "RegkitWarning": "base.notices",
    "Result": "result",
    "SpecError": "base.errors",
    "TileGrid": "mosaic",
    "Transform": "geometry.transform",
    "Volume": "images.volume",
    "evaluate": "evaluation",
    "load_pipeline": "pipeline",
    "load_transform": "files.saved",
    "read_image": "files.read",
    "read_volume": "files.volumes",
    "register": "api",
    "register_batch": "batch",
    "register_mosaic": "mosaic",
    "register_stack": "stack",
    "warp": "warping",
    "write_image": "files.write",
    "write_volume": "files.volumes",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from regkit.api import register as register
    from regkit.base.errors import BudgetError as BudgetError
    from regkit.base.errors import InputError as InputError
    from regkit.base.errors import PluginError as PluginError
    from regkit.base.errors import RegkitError as RegkitError
    from regkit.base.errors import SpecError as SpecError
    from regkit.base.notices import RegkitWarning as RegkitWarning
    from regkit.batch import register_batch as register_batch
    from regkit.evaluation import evaluate as evaluate
    from regkit.files.read import read_image as read_image
    from regkit.files.saved import load_transform as load_transform
    from regkit.files.volumes import read_volume as read_volume
    from regkit.files.volumes import write_volume as write_volume
    from regkit.files.write import write_image as write_image
    from regkit.geometry.transform import Linear as Linear
    from regkit.geometry.transform import Planar as Planar
    from regkit.geometry.transform import Transform as Transform
    from regkit.images.image import Image as Image
    from regkit.images.volume import Volume as Volume
    from regkit.mosaic import TileGrid as TileGrid
    from regkit.mosaic import register_mosaic as register_mosaic
    from regkit.pipeline import Cascade as Cascade
    from regkit.pipeline import Pipeline as Pipeline
    from regkit.pipeline import load_pipeline as load_pipeline
    from regkit.result import Result as Result
    from regkit.stack import register_stack as register_stack
    from regkit.warping import warp as warp
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'regkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"regkit.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
