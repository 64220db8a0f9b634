"""What the commands say to a person, and to the shell."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from regkit.base.progress import listening
from regkit.base.wording import length, shift_unit

if TYPE_CHECKING:
    from regkit.result import Result

ALIGNED, NOT_TRUSTED, BAD_INPUT = 0, 1, 2
INTERRUPTED = 130  # What a shell reports for Ctrl-C.

PATIENCE = 0.7  # Seconds before progress shows. Shorter flickers on ordinary pairs; longer looks hung.
REDRAW = 0.1  # Seconds between redraws.
BAR_WIDTH = 24


def complain(cause: object) -> None:
    """Say what went wrong, on one line."""
    print("regkit:", " ".join(line.strip() for line in str(cause).splitlines() if line), file=sys.stderr)


def in_words(parameters: Mapping[str, float], *, in_patient: bool = False) -> str:
    """A linear transform's parameters on one line, without the shears and tilts that it does not have."""
    if "shift_z" in parameters:
        return _in_space(parameters, in_patient)
    scale_x, scale_y = (f"{parameters[name]:.4f}" for name in ("scale_x", "scale_y"))
    words = [
        f"angle {parameters['angle']:z.2f} deg",
        f"scale {scale_x}" if scale_x == scale_y else f"scale ({scale_x}, {scale_y})",
        f"shift ({parameters['shift_x']:z.2f}, {parameters['shift_y']:z.2f}) px",
    ]
    if round(parameters["shear_x"], 4):
        words.append(f"shear {parameters['shear_x']:.4f}")
    if parameters["tilt_x"] or parameters["tilt_y"]:
        words.append(f"tilt ({parameters['tilt_x']:.2g}, {parameters['tilt_y']:.2g}) per px")
    return ", ".join(words)


def _in_space(parameters: Mapping[str, float], in_patient: bool) -> str:
    def listed(kind: str, form: str, axes: Sequence[str] = "xyz") -> list[str]:
        return [format(parameters[f"{kind}_{axis}"], form) for axis in axes]

    scales, shears = listed("scale", ".4f"), listed("shear", "z.4f", ("xy", "xz", "yz"))
    shifts = [parameters[f"shift_{axis}"] for axis in "xyz"]
    factor, unit = shift_unit(shifts, in_patient=in_patient)
    words = [
        f"angles ({', '.join(listed('angle', 'z.2f'))}) deg",
        f"scale {scales[0]}" if len(set(scales)) == 1 else f"scale ({', '.join(scales)})",
        f"shift ({', '.join(f'{factor * shift:z.2f}' for shift in shifts)}) {unit}" + ", LPS" * in_patient,
    ]
    return ", ".join(words + [f"shear ({', '.join(shears)})"] * any(map(float, shears)))


def summary(result: "Result") -> str:
    """The verdict first, then the transform."""
    facts = result.to_dict()
    known = result.ok and facts["error"] is not None
    error = f", error about {length(result.error, result.unit)}" if known else ""
    in_patient = bool(result.transform.reference and result.transform.reference.anatomy)
    transform = f": {in_words(facts['parameters'], in_patient=in_patient)}" if facts["parameters"] else ""
    return (
        f"{result.status}: {result.reason}\n"
        f"  {'' if result.ok else 'best attempt, '}{result.model}{transform}\n"
        f"  confidence {result.confidence:.2f}, overlap {result.overlap:.0%}{error}"
    ) + _on_the_ground(facts.get("ground", {}))


def _on_the_ground(ground: Mapping[str, float | None]) -> str:
    words = []
    if ground.get("east") is not None:
        words.append("correction {east:z.2f} m east, {north:z.2f} m north".format_map(ground))
    if ground.get("rmse") is not None:
        words.append("RMSE {rmse:.2f} m, CE90 {ce90:.2f} m at {tie_points} tie points".format_map(ground))
    return f"\n  {'; '.join(words)}" if words else ""


class _Bar:
    """One line of progress, which appears only once a task has lasted and is wiped when the task ends."""

    def __init__(self) -> None:
        self._due: float | None = None
        self._width = 0
        self._firsts: dict[str, tuple[float, int]] = {}

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        self._due = now + PATIENCE if self._due is None else self._due
        # The pace is taken from the first step on, as that one also pays for starting up.
        since, first = self._firsts.setdefault(label, (now, done))
        if done == total:
            del self._firsts[label]
            self.wipe()
        elif now >= self._due:
            self._due = now + REDRAW
            line = f"{label} [{'#' * (BAR_WIDTH * done // total):<{BAR_WIDTH}}] {done}/{total}"
            if done > first:
                line += f", {timedelta(seconds=round((now - since) / (done - first) * (total - done)))} left"
            print(f"\r{line:<{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = len(line)

    def wipe(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
            self._width = 0


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of long searches in this block, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    bar = _Bar()
    try:
        with listening(bar):
            yield
    finally:
        bar.wipe()
