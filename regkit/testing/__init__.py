"""The conformance suite: what regkit assumes of a plugin, as checks that anyone can run.

A plugin is given as a registered name, a table of "name" and options, or a configured instance.
"""

from regkit.testing.check import Check, ConformanceError
from regkit.testing.suite import assert_conforms, checks_for, parametrize

__all__ = ["Check", "ConformanceError", "assert_conforms", "checks_for", "parametrize"]
