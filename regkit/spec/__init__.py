"""Saying what to run: hooks, the registry, a call's options, and specs."""
