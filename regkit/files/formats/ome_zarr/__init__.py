"""OME-Zarr, through zarr: versions 0.1 to 0.5 of OME-NGFF are read, and 0.4 and 0.5 are written."""

from regkit.files.formats.ome_zarr.reading import open_stack, read
from regkit.files.formats.ome_zarr.writing import write, write_stack

__all__ = ["open_stack", "read", "write", "write_stack"]
