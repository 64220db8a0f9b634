"""TIFF, with ImageJ's and OME's conventions, through tifffile."""

from regkit.files.formats.tiff.reading import read
from regkit.files.formats.tiff.stacks import open_stack
from regkit.files.formats.tiff.writing import write, write_stack

__all__ = ["open_stack", "read", "write", "write_stack"]
