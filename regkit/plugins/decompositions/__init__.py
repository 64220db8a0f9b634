"""The built-in decompositions."""
