"""PNG, JPEG and the other picture formats, through Pillow."""

from regkit.files.formats.pictures.reading import read
from regkit.files.formats.pictures.writing import write

__all__ = ["read", "write"]
