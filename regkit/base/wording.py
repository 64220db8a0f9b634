"""Naming an option as the user would type it in the interface that they are using."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, TypeAlias

Interface: TypeAlias = Literal["python", "command", "spec"]

_interface: ContextVar[Interface] = ContextVar("interface", default="python")


@contextmanager
def speaking(interface: Interface) -> Iterator[None]:
    """Word the options in this block's messages for `interface`."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def interface() -> Interface:
    """The interface that is in use."""
    return _interface.get()


def option(name: str, value: object = None) -> str:
    """An option to type: `model="affine"` in Python, `--model affine`, or `model = "affine"` in a spec.

    Args:
        name: Its name in Python.
        value: Without one, the option is only named. Text in capitals, such as "N", is a placeholder.
    """
    used = interface()
    if used == "command" or (used, name) == ("spec", "overwrite"):  # `regkit run` has that one flag
        flag = "--" + "no-" * (value is False) + name.replace("_", "-")
        return flag if value is None or isinstance(value, bool) else f"{flag} {value}"
    if value is None:
        return name
    if isinstance(value, str):
        value = value if value.isupper() else json.dumps(value, ensure_ascii=False)
    elif isinstance(value, bool) and used == "spec":
        value = json.dumps(value)
    return f"{name} = {value}" if used == "spec" else f"{name}={value}"


def length(value: float, unit: str) -> str:
    """An error, in "px" or "mm", to two digits. A microscope's is told in micrometres."""
    if unit == "mm" and value < 0.01:
        value, unit = 1000 * value, "\N{MICRO SIGN}m"
    return f"{float(f'{value:.2g}'):g} {unit}" if math.isfinite(value) else "unknown"


def shift_unit(millimetres: Iterable[float], *, in_patient: bool) -> tuple[float, str]:
    """The factor and the unit to tell a volume's shift in."""
    return (1, "mm") if in_patient or max(map(abs, millimetres)) >= 1 else (1000, "\N{MICRO SIGN}m")


class Ruler(NamedTuple):
    """Says the engine's lengths as the user counts them: an image's in pixels, and a volume's in millimetres.

    Attributes:
        millimetres: In one of the engine's pixels, or None for an image.
    """

    millimetres: float | None = None

    def length(self, pixels: float) -> str:
        factor, unit = self._unit()
        return f"{float(f'{pixels * factor:.2g}'):g} {unit}"

    def shift(self, pixels: Iterable[float]) -> str:
        factor, unit = self._unit()
        return f"({', '.join(f'{part * factor:z.0f}' for part in pixels)}) {unit}"

    def _unit(self) -> tuple[float, str]:
        if self.millimetres is None:
            return 1, "px"
        return (
            (self.millimetres, "mm")
            if self.millimetres > 0.05
            else (1000 * self.millimetres, "\N{MICRO SIGN}m")
        )
