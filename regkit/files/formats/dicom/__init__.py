"""DICOM, through pydicom. What is written is a derived image of the one that was read."""

from regkit.files.formats.dicom.volumes import read, read_volume
from regkit.files.formats.dicom.writing import write, write_stack

__all__ = ["read", "read_volume", "write", "write_stack"]
