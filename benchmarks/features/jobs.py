"""Each feature, as a call in Python and as a command."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.features import inputs


class Inputs(NamedTuple):
    write: Callable[[Path, int], None]
    size: str


class Job(NamedTuple):
    """`call` is timed, and what comes `before` it is not. Outputs go in the folder `out`."""

    name: str
    inputs: Inputs
    call: str
    command: str
    before: str = ""


def registering(name: str, given: Inputs, ending: str, model: str | None = None) -> Job:
    pair, flags = (f"reference{ending}", f"moving{ending}"), f"--model {model}" if model else ""
    command = f"register {' '.join(pair)} {flags} -o out/a{ending}"
    return Job(name, given, f"register(*{pair}, model={model!r})", command)


def applying(name: str, given: Inputs, ending: str, *, inverse: bool = False) -> Job:
    source, read = "reference" if inverse else "moving", "read_volume" if ending == ".nii" else "read_image"
    before = f"image, transform = {read}('{source}{ending}'), load_transform('t.json')"
    command = f"apply t.json {source}{ending} -o out/a{ending}" + " --inverse" * inverse
    return Job(name, given, f"warp(image, transform{'.inverse' * inverse})", command, before)


def reporting(name: str, given: Inputs, ending: str) -> Job:
    pair = f"reference{ending}", f"moving{ending}"
    command = f"register {' '.join(pair)} --report out/a.html"
    return Job(name, given, "found.report('out/a.html')", command, f"found = register(*{pair})")


def stacking(name: str, given: Inputs, file: str = "movie.tif", **options: str) -> Job:
    flags = " ".join(f"--{key} {value}" for key, value in options.items())
    return Job(name, given, f"register_stack('{file}', **{options})", f"stack {file} {flags} -o out/{file}")


def stitching(name: str, given: Inputs, tiles: str) -> Job:
    return Job(name, given, f"register_mosaic('{tiles}')", f"mosaic {tiles} -o out/a.ome.tif")


def copying(given: Inputs, kind: str, source: str, output: str | None = None) -> Job:
    name = f"`{source.removeprefix('a')}`" + (f" to `{output.removeprefix('a')}`" if output else "")
    call = f"write_{kind}('out/{output or source}', read_{kind}('{source}'))"
    return Job(name, given, call, f"apply t.json {source} -o out/{output or source}")


VOLUMES = Inputs(inputs.volumes, "128³")
BENT_IMAGES, BENT_VOLUMES = Inputs(inputs.bent_images, "512 px"), Inputs(inputs.bent_volumes, "96³")
MOVIE = Inputs(inputs.movie, "100 x 256 px")
TILES = Inputs(inputs.tiles, "20 x 512 px")
SLIDES = Inputs(inputs.slides, "5,000 px")
IMAGE_FILES, VOLUME_FILES = Inputs(inputs.image_files, "1,024 px"), Inputs(inputs.volume_files, "128³")

PARTS = {
    "volumes": [
        registering("volumes", VOLUMES, ".nii"),
        applying("their warp", VOLUMES, ".nii"),
        reporting("their report", VOLUMES, ".nii"),
    ],
    "deformable": [
        registering("`deformable` images", BENT_IMAGES, ".tif", "deformable"),
        applying("their warp", BENT_IMAGES, ".tif"),
        applying("and its inverse", BENT_IMAGES, ".tif", inverse=True),
        registering("`deformable` volumes", BENT_VOLUMES, ".nii", "deformable"),
        applying("their warp", BENT_VOLUMES, ".nii"),
        applying("and its inverse", BENT_VOLUMES, ".nii", inverse=True),
    ],
    "movies": [
        stacking("a movie", MOVIE),
        stacking("as sections", MOVIE, reference="previous"),
        stacking("a dim movie", Inputs(inputs.dim_movie, "100 x 256 px")),
        stacking("a `deformable` movie", Inputs(inputs.bent_movie, "30 x 256 px"), model="deformable"),
        stacking("a movie whose frames grow", Inputs(inputs.wide_movie, "20 x 512 px")),
        stacking("a stack of volumes", Inputs(inputs.fmri, "20 x 64 x 64 x 40"), "run.nii"),
    ],
    "mosaics": [stitching("a mosaic", TILES, "tiles.csv"), stitching("with no positions", TILES, "tiles")],
    "slides": [
        registering("slides", SLIDES, ".tif"),
        reporting("their report", SLIDES, ".tif"),
        registering("`deformable` slides", Inputs(inputs.bent_slides, "2,000 px"), ".tif", "deformable"),
    ],
    "formats": [
        *(copying(IMAGE_FILES, "image", f"a{ending}") for ending in inputs.IMAGE_ENDINGS),
        *(copying(VOLUME_FILES, "volume", f"a{ending}") for ending in inputs.VOLUME_ENDINGS),
        *(copying(VOLUME_FILES, "volume", source, "a.nii") for source in ("dicom", "a.h5")),
    ],
}
