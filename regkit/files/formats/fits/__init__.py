"""FITS, through astropy. Rows stay in stored order, so (x, y) is FITS's own pixel coordinate less 1."""

from regkit.files.formats.fits.cubes import write_stack
from regkit.files.formats.fits.reading import read
from regkit.files.formats.fits.writing import write

__all__ = ["read", "write", "write_stack"]
