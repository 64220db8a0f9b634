"""Whether an answer can be trusted: the findings of evidence plugins, and the decision on them."""
