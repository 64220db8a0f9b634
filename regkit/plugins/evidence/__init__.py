"""The built-in evidence."""
