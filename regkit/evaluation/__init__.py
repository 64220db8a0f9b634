"""Comparing pipelines on your own images, under known distortions and noise."""

from regkit.evaluation.api import evaluate
from regkit.evaluation.outcomes import Attempt, Evaluation, attempt
from regkit.evaluation.samples import Sample, read_samples
from regkit.evaluation.summary import Summary
from regkit.evaluation.trials import Trial

__all__ = ["Attempt", "Evaluation", "Sample", "Summary", "Trial", "attempt", "evaluate", "read_samples"]
