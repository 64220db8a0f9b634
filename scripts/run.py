"""Run regkit or its tests from a clone, on a machine that has only Python and pip.

    python scripts/run.py regkit demo
    python scripts/run.py pytest

The first run makes `.venv` and installs the pinned versions into it. `regkit` gets only what it needs;
any other tool gets the development dependencies too.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PINS = ROOT / "constraints.txt"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    """Install the project, unless that was done since its dependencies last changed."""
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed{extras}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}; this happens once.", file=sys.stderr)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt")
    # The machine's own pip does the work, as Debian's Python cannot put one in a new environment.
    pip = [sys.executable, "-m", "pip", "--python", ENVIRONMENT, "--disable-pip-version-check", "--quiet"]
    if subprocess.call([*pip, "install", "--constraint", PINS.name, "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The installation failed; pip says why above.")
    stamp.write_text(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (This script runs before pip can check.)
        sys.exit("regkit needs Python 3.11 or later.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    tool, *arguments = sys.argv[1:]
    install("" if tool == "regkit" else "[dev]")
    return subprocess.call([PROGRAMS / "python", "-m", tool, *arguments])


if __name__ == "__main__":
    sys.exit(main())
