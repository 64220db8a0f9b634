"""The picture formats that have a module of their own. Each takes some ms to import, so only one is."""

from importlib import import_module
from typing import Any


def dialect_of(name: str) -> Any:
    """The module with this format's `File`, `metadata_of` and `write`, or None if Pillow alone reads it."""
    return import_module(f"{__package__}.{name.lower()}") if name in ("PNG", "JPEG") else None
