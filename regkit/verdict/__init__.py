"""Whether an answer can be trusted, judged on evidence that the optimizer did not fit."""
