"""Running stages in order: which run, with which model, and which answer stands."""
