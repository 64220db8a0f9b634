"""Limits as ranges of the terms that `terms.compose` takes."""

from regkit.geometry.limits import Limits, Range


def by_term(limits: Limits) -> dict[str, Range]:
    """`shift` is two terms, while `scale` is one of its own, which multiplies both axes."""
    shifts = {name: ends for name in ("shift_x", "shift_y") if (ends := limits.on(name))}
    return {**{name: ends for name, ends in limits.items() if name != "shift"}, **shifts}
