"""Non-rigid parametrizations: bending a linear answer. They need scipy, which is slow to import."""
