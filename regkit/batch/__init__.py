"""Aligning many pairs of files, on any executor, with results that outlast the run."""

from regkit.batch.api import register_batch
from regkit.batch.pairs import Pair, pairs_with, read_pairs
from regkit.batch.records import Record
from regkit.batch.running import Batch
from regkit.batch.workers import Workers

__all__ = ["Batch", "Pair", "Record", "Workers", "pairs_with", "read_pairs", "register_batch"]
