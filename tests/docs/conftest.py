"""The files that the docs' examples name."""

import shutil

import cv2
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from astropy.io import fits

from regkit import Volume, write_image, write_volume
from regkit.synthetic import two_contrast_pair
from tests.tiles import slide
from tests.volumes import save_series, scans

SIDE = 128


def write_geotiff(path, bands):
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, len(bands), dtype="uint8", **grid) as raster:
        raster.write(np.array(bands, np.uint8))


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    turned = two_contrast_pair(SIDE, angle=5, scale=1, shift=(3, -2))
    shifted = two_contrast_pair(SIDE, angle=0, scale=1, shift=(3, -2))
    reference, moving, labels = turned.reference, turned.moving, turned.moving // 64

    pictures = {"reference": reference, "moving": moving, "cells": labels, "t1_labels": reference // 64}
    for name, pixels in pictures.items():
        write_image(folder / f"{name}.png", pixels)
    (folder / "spots.csv").write_text("x,y\n10,20\n", encoding="utf-8")
    for name, pixels in {"round1": reference, "round2": moving}.items():
        channels = np.array([pixels, pixels.T], np.uint16) * 200
        tifffile.imwrite(
            folder / f"{name}.ome.tif",
            channels,
            metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "CD8"]}},
        )
    rasters = {"basemap": [shifted.reference], "scene": [shifted.moving] * 4, "classes": [labels]}
    for name, bands in {**rasters, "clouds": [np.tri(SIDE, k=-90)]}.items():
        write_geotiff(folder / f"{name}.tif", bands)
    for name, pixels in {"t1": reference, "t2": moving, "pet": cv2.GaussianBlur(moving, (0, 0), 3)}.items():
        nibabel.save(nibabel.Nifti1Image(np.dstack([pixels.T] * 5), np.eye(4)), folder / f"{name}.nii")
    mr, ct = scans()
    save_series(folder / "ct", ct)
    write_volume(folder / "ct_pet.nrrd", ct)
    write_volume(folder / "mr.nii.gz", mr)
    write_volume(folder / "mr_labels.nii.gz", Volume(mr.voxels > 550, mr.affine))
    (folder / "targets.csv").write_text("x,y,z\n-10,20,50\n", encoding="utf-8")
    (folder / "tiles").mkdir()
    for number, tile in enumerate(slide(2, 3).tiles):
        write_image(folder / f"tiles/{number}.tif", tile)
    movie = [np.roll(reference, step, axis=1) for step in range(5)]
    tifffile.imwrite(folder / "movie.tif", movie, photometric="minisblack")
    (folder / "lights").mkdir()
    for name, pixels in {"r": shifted.reference, "ha": shifted.moving}.items():
        fits.writeto(folder / f"{name}.fits", pixels)
        fits.writeto(folder / f"lights/{name}.fits", np.roll(shifted.reference, len(name), axis=0))
    return folder


@pytest.fixture
def folder(samples, tmp_path, monkeypatch):
    """A working folder that holds the samples."""
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
