"""Aligning the frames of a time-lapse or a volume, with only a few of them in memory."""

from regkit.stack.api import register_stack
from regkit.stack.result import StackResult
from regkit.stack.table import apply_table

__all__ = ["StackResult", "apply_table", "register_stack"]
