"""Generated inputs. Each function fills a folder with a job that is `times` the usual size."""

from pathlib import Path

import h5py
import nibabel
import numpy as np
import tifffile
from scipy import fft, ndimage

import regkit
from benchmarks import ct, huge, mosaic
from regkit.base.arrays import Array, Shape
from regkit.files.saved import save_transform
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import translation
from regkit.geometry.transform import linear

IMAGE_ENDINGS = (".png", ".ome.tif", ".ome.zarr", ".jp2", ".fits")
VOLUME_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".mha", ".ome.tif", ".ome.zarr")


def grown(shape: Shape, times: int) -> Shape:
    """A shape with so many times the samples."""
    return tuple(round(side * times ** (1 / len(shape))) for side in shape)


def texture(shape: Shape) -> Array:
    """Detail of every size, with unit contrast."""
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    axes = np.ix_(*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1]))
    frequency = np.float32(np.sqrt(sum(axis**2 for axis in axes)))
    weights = np.exp(-((4 * frequency) ** 2)) / (frequency + 0.01) ** (len(shape) / 2)
    scene = fft.irfftn(fft.rfftn(noise) * weights, shape)
    return scene / scene.std()


def seen(scene: Array, seed: int, *, shift: float = 0, bend: float = 0, noise: float = 0.1) -> Array:
    """The scene, shifted and bent by up to so many samples, and with noise."""
    random, places = np.random.default_rng(seed), np.indices(scene.shape, np.float32)
    waves = [np.sin(9 * axis / side + seed) for axis, side in zip(places, scene.shape, strict=True)]
    for axis, place in enumerate(places):
        place += random.uniform(-shift, shift) + bend * waves[axis - 1]
    light = ndimage.map_coordinates(scene, places, order=1, mode="grid-wrap")
    return (1000 + 150 * (light + noise * random.standard_normal(scene.shape, np.float32))).astype(np.uint16)


def _pair(folder: Path, shape: Shape, **motion: float) -> None:
    scene = texture(shape)
    for name, values in {"reference": seen(scene, 0), "moving": seen(scene, 1, shift=6, **motion)}.items():
        if len(shape) == 2:
            regkit.write_image(folder / f"{name}.tif", values)
        else:
            regkit.write_volume(folder / f"{name}.nii", regkit.Volume(values.astype(np.int16), np.eye(4)))


def _save_answer(folder: Path, ending: str, model: str | None = None) -> None:
    pair = (folder / f"{name}{ending}" for name in ("reference", "moving"))
    regkit.register(*pair, model=model).save(folder / "t.json")


def volumes(folder: Path, times: int) -> None:
    _pair(folder, grown((128,) * 3, times))
    _save_answer(folder, ".nii")


def bent_images(folder: Path, times: int) -> None:
    _pair(folder, shape := grown((512, 512), times), bend=shape[0] / 100)
    _save_answer(folder, ".tif", "deformable")


def bent_volumes(folder: Path, times: int) -> None:
    _pair(folder, shape := grown((96,) * 3, times), bend=shape[0] / 50)
    _save_answer(folder, ".nii", "deformable")


def _movie(folder: Path, shape: Shape, count: int, **motion: float) -> None:
    scene = texture(shape)
    frames = np.array([seen(scene, seed, shift=3, **motion) for seed in range(count)])
    if len(shape) == 2:
        tifffile.imwrite(folder / "movie.tif", frames, photometric="minisblack")
    else:
        nibabel.Nifti1Image(frames.T, np.diag([3, 3, 3, 1])).to_filename(folder / "run.nii")


def movie(folder: Path, times: int) -> None:
    _movie(folder, (256, 256), 100 * times)


def dim_movie(folder: Path, times: int) -> None:
    _movie(folder, (256, 256), 100 * times, noise=1.5)


def bent_movie(folder: Path, times: int) -> None:
    _movie(folder, (256, 256), 30 * times, bend=2)


def wide_movie(folder: Path, times: int) -> None:
    _movie(folder, grown((512, 512), times), 20)


def fmri(folder: Path, times: int) -> None:
    _movie(folder, (40, 64, 64), 20 * times)


def tiles(folder: Path, times: int) -> None:
    (folder / "tiles").mkdir()
    grid = regkit.TileGrid(*{1: (4, 5), 10: (10, 20)}[times], overlap=0.25)
    mosaic.scan(folder / "tiles", grid, 512, empty_share=0)
    rows = (f"tiles/{number}.tif,{x},{y}\n" for number, (x, y) in enumerate(grid.positions((512, 512))))
    (folder / "tiles.csv").write_text("file,x,y\n" + "".join(rows))


def slides(folder: Path, times: int) -> None:
    huge.make_pair(folder, grown((5000, 5000), times))


def bent_slides(folder: Path, times: int) -> None:
    _pair(folder, shape := grown((2000, 2000), times), bend=shape[0] / 300)


def image_files(folder: Path, times: int) -> None:
    image = regkit.Image.of(seen(texture(grown((1024, 1024), times)), 0))
    for ending in IMAGE_ENDINGS:
        regkit.write_image(folder / f"a{ending}", image)
    _save_shift(folder, image.frame)


def volume_files(folder: Path, times: int) -> None:
    volume = regkit.Volume(seen(texture(grown((128,) * 3, times)), 0).astype(np.int16), ct.AFFINE)
    for ending in VOLUME_ENDINGS:
        # A microscope's formats hold no place in a patient.
        own = regkit.Volume(volume.voxels, spacing=ct.SPACING) if ".ome." in ending else volume
        regkit.write_volume(folder / f"a{ending}", own)
    ct.write_series(folder / "dicom", volume)
    with h5py.File(folder / "a.h5", "w") as file:
        file["raw"] = volume.voxels
    _save_shift(folder, Frame(volume.frame.shape))


def _save_shift(folder: Path, frame: Frame) -> None:
    shift = linear(translation(*[1.5] * frame.ndim), reference=frame, moving=frame)
    save_transform(folder / "t.json", shift)
