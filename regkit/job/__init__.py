"""Aligning files: what `regkit register`, `regkit run` and batches share."""
