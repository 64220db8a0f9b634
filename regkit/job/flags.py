"""How options are grouped and parsed when they come as flags."""

import re
import tomllib
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

OUTPUTS, SEARCH, READING, WARPING = (
    Parameter(group=Group(title, sort_key=order))
    for order, title in enumerate(["Outputs", "Search", "Reading", "The aligned image"])
)
RUNNING = Parameter(group=Group("Running", sort_key=-1))


def _text(_: object, tokens: Sequence[Token]) -> str:
    return tokens[0].value


def channel_of(text: str) -> int | str:
    """A channel as it is typed: digits are its number, and all else is its name."""
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else text


def _channel(_: object, tokens: Sequence[Token]) -> int | str:
    return channel_of(tokens[0].value)


def _limits(_: object, tokens: Sequence[Token]) -> dict[str, list[float]]:
    limits = {}
    for item in re.split(r"\s*,\s*", tokens[0].value.strip()):
        name, _, ends = (part.strip() for part in item.partition("="))
        name = name.replace("-", "_")
        if name in limits:
            raise ValueError(f"{name} is given twice")
        try:
            limits[name] = [float(end) for end in ends.split(":")]
        except ValueError:
            raise ValueError("write it as angle=10,scale=0.9:1.1") from None
    return limits


def _model(_: object, tokens: Sequence[Token]) -> str | dict[str, Any]:
    name, comma, options = tokens[0].value.partition(",")
    try:
        return tomllib.loads(f"table = {{{options}}}")["table"] | {"name": name.strip()} if comma else name
    except tomllib.TOMLDecodeError:
        raise ValueError("write a model's options as deformable,stiffness=10,reach=0.2") from None


def _numbers(kind: type, example: str, *, several: bool = True) -> Parameter:
    """A flag that takes a number, or several with commas between. cyclopts would round 1.5 to an int."""

    def convert(_: object, tokens: Sequence[Token]) -> Any:
        try:
            values = tuple(map(kind, tokens[0].value.split(",", -1 if several else 0)))
        except ValueError:
            raise ValueError(f"write it as {example}") from None
        return values if len(values) > 1 else values[0]

    return Parameter(converter=convert, n_tokens=1, metavar="N[,N...]" if several else "N")


# A spec can say more than a flag can, such as a matrix, so these flags are not parsed by type.
AS_TEXT = Parameter(converter=_text, n_tokens=1, accepts_keys=False, json_dict=False, json_list=False)
AS_MODEL = Parameter(converter=_model, n_tokens=1, accepts_keys=False, json_dict=False, metavar="NAME")
AS_LIMITS = Parameter(converter=_limits, n_tokens=1, accepts_keys=False, json_dict=False, metavar="RANGES")
WHOLE = _numbers(int, "a whole number", several=False)
CHANNEL = Parameter(converter=_channel, n_tokens=1, metavar="N|NAME")
PAGE = _numbers(int, "3, or 3,0 for two axes")
Page = Annotated[int | tuple[int, ...] | None, READING, PAGE]
LEVELS = _numbers(float, "0.5, or 0,0.5,1")
FILL = _numbers(float, "0, nan or 255,0,0")
ANTIALIAS = Parameter(negative="--no-antialias")
