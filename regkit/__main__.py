"""`python -m regkit` is the `regkit` command."""

import sys

from regkit.cli import program

if __name__ == "__main__":
    sys.exit(program())
