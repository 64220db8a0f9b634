"""Measure the peak memory and CPU time of registering and writing a large CT pair, from each format.

Each measurement is a process of its own, and memory is that whole process's resident peak (Linux or macOS).
The scans are drawn from a formula, so the truth is exact.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom

import regkit
from regkit.base.arrays import Matrix
from regkit.geometry.matrices import centre_of, lattice, project, scaling, translation
from regkit.geometry.terms import compose_3d

SHAPE, SPACING = (400, 512, 512), (0.8, 0.8, 1.0)
AFFINE = scaling(*SPACING) @ translation(*-centre_of(SHAPE))
MOTION = compose_3d(angle_x=2, angle_y=-1.5, angle_z=3, shift_x=4, shift_y=-3, shift_z=5)
BODY = 170, 120, 260  # its half axes, in mm
WAVES, NOISE, PADDING = 60, 15, -2000


def scan(motion: Matrix, seed: int) -> regkit.Volume:
    """A body of plane waves in air, inside the scanner's round field of view."""
    scene, sensor = np.random.default_rng(0), np.random.default_rng(seed)
    ways, lengths = scene.normal(size=(WAVES, 3)), np.geomspace(6, 120, WAVES)
    ways *= (2 * np.pi / lengths / np.linalg.norm(ways, axis=1))[:, None]
    to_body, (y, x) = (motion @ AFFINE)[:3], np.ogrid[: SHAPE[1], : SHAPE[2]]
    along_x, along_y, along_z, offsets = (ways @ to_body).T
    phases, voxels = offsets + scene.uniform(0, 7, WAVES), np.empty(SHAPE, np.int16)
    for z in range(SHAPE[0]):
        waves = (np.exp(1j * (y * along_y + z * along_z + phases)) @ np.exp(1j * along_x[:, None] * x)).imag
        radius = np.sqrt(sum((a * x + b * y + c * z + d) ** 2 for a, b, c, d in to_body / np.c_[list(BODY)]))
        plane = (1000 + 30 * waves) * np.clip(100 * (1 - radius), 0, 1) - 1000
        plane += NOISE * sensor.standard_normal(plane.shape, np.float32)
        voxels[z] = np.where(np.hypot(x - 255.5, y - 255.5) < 256, plane.clip(-1024), PADDING)
    return regkit.Volume(voxels, AFFINE)


def write_series(folder: Path, volume: regkit.Volume) -> None:
    folder.mkdir()
    for z, plane in enumerate(volume.voxels):
        data = pydicom.Dataset()
        data.SOPClassUID, data.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
        data.ImageOrientationPatient, data.PixelSpacing = [1, 0, 0, 0, 1, 0], list(SPACING[:2])
        data.ImagePositionPatient = project(AFFINE, np.array([0, 0, z])).round(4).tolist()
        data.set_pixel_data(plane, "MONOCHROME2", 16)
        data.add_new("PixelPaddingValue", "SS", PADDING)
        data.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def make(endings: list[str]) -> None:
    for seed, (name, motion) in enumerate({"reference": np.eye(4), "moving": MOTION}.items(), 1):
        volume = scan(motion, seed)
        for ending in endings:
            if ending == ".dicom":
                write_series(Path(name + ending), volume)
            else:
                regkit.write_volume(name + ending, volume)


def run(folder: str, *arguments: str) -> tuple[float, float]:
    """The CPU seconds and the peak bytes of one Python process."""
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed: {said.decode()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(endings: list[str], pipeline: str) -> None:
    inputs, corners = 2 * np.prod(SHAPE) * 2, project(AFFINE, lattice(SHAPE, 2))
    with tempfile.TemporaryDirectory() as folder:
        run(
            folder, str(Path(__file__).resolve()), "--make", *endings
        )  # A child's peak starts from its parent's.
        for ending in endings:
            pair, output = (f"reference{ending}", f"moving{ending}"), f"out{ending.replace('dicom', 'nii')}"
            commands = {
                "register": (*pair, "--pipeline", pipeline, "--transform", "t.json", "--report", "r.html"),
                "apply": ("t.json", pair[1]),
            }
            for name, arguments in commands.items():
                seconds, peak = run(folder, "-m", "regkit", name, *arguments, "-o", output, "--overwrite")
                world = regkit.load_transform(Path(folder, "t.json")).world
                error = np.linalg.norm(project(world, corners) - project(MOTION, corners), axis=1).max()
                print(
                    f"{ending} {name}: {seconds:.1f} s, peak {peak / 1e6:.0f} MB, "
                    f"{peak / inputs:.2f} times the pair, error {error:.3f} mm",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endings", nargs="*", default=[".nii", ".nii.gz", ".nrrd", ".mha", ".dicom"])
    parser.add_argument("--pipeline", default="auto", help="a preset, or a spec's absolute path")
    parser.add_argument("--make", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make:
        make(options.endings)
    else:
        measure(options.endings, options.pipeline)


if __name__ == "__main__":
    main()
