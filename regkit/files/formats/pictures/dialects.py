"""The picture formats that have a module of their own. JPEG's is slow to import, so it waits for a JPEG."""

from importlib import import_module
from typing import Any


def dialect_of(name: str) -> Any:
    """The module with this format's `File`, `metadata_of` and `write`, or None if Pillow alone reads it."""
    return import_module(f"{__package__}.{name.lower()}") if name in ("PNG", "JPEG") else None
