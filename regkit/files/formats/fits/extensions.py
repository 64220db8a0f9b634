"""What a FITS image's values measure, and which of a file's other extensions belong with it."""

import re
from typing import Any, Literal, TypeAlias

from regkit.images.quantity import Quantity

Role: TypeAlias = Literal["flags", "labels", "error", "variance", "weight"]

# Real files spell their units too freely for a parser: "ELECTRONS/S", "e-/s" and "DN" are none of astropy's.
_AMOUNT = re.compile(
    r"(?<![a-z])([mnuk]?jy|janskys?|adus?|dns?|counts?|cts?|cps|electrons?|e-|e(?=/|$)|photons?|ph|ergs?|w"
    r"|(nano)?magg(y|ies)|nmgy)(?![a-z])"
)
_PER_ANGLE = re.compile(r"(?<![a-z])(sr|ster|beam|arcsec|arcmin|deg|rad|mas)")

_ROLES: dict[Role, str] = {
    "flags": r"(\w*_?DQ|QUAL(ITY)?|FLAGS?|\w*MASK|MSK|BPM|BADPIX|CON|CTX)",
    "labels": r"(SEG\w*|LABELS?)",
    "error": r"(ERR\w*|\w+_ERR(OR)?|SIGMA|UNC\w*|RMS|NOISE|STD\w*)",
    "weight": r"(WHT|WEIGHTS?|IVAR|INVVAR|IVM)",
    "variance": r"(VAR\w*|STAT)",
}
# astropy's CCDData says so which its UNCERT is.
_UNCERTAINTIES: dict[str, Role] = {"VarianceUncertainty": "variance", "InverseVariance": "weight"}
# These describe the old grid, and mean nothing on another.
_OF_THE_GRID = ("WCSDVARR", "D2IMARR", "WCSCORR", "HDRLET", "ASDF", "WCS-TAB")


def role_of(unit: Any) -> Role | None:
    named = (role for role, names in _ROLES.items() if re.fullmatch(names, unit.name.upper()))
    return _UNCERTAINTIES.get(unit.header.get("UTYPE"), next(named, None))


def is_flux(header: Any) -> bool:
    """Whether its unit is an amount in each pixel, and not a brightness."""
    unit = str(header.get("BUNIT", "")).lower()
    return bool(_AMOUNT.search(unit)) and not _PER_ANGLE.search(unit)


def quantity_of(unit: Any, science: Any, *, whole: bool) -> Quantity:
    """That of an extension, given the image that it belongs with, and whether its values are integers.

    Errors are scaled so that those of an aperture, summed in quadrature, stay right.
    """
    role, variance = role_of(unit), 1 if is_flux(science.header) else -1
    if role == "flags" and whole:
        # Outside the image a context has no bits, and a quality flag says "bad".
        return Quantity(kind="flags", background=None if unit.name in ("CON", "CTX") else 1)
    if role in ("flags", "labels"):
        return Quantity(kind="labels")
    if role == "weight":
        return Quantity(kind="amounts", area_power=-variance, background=0)
    if role:
        return Quantity(kind="amounts", area_power=variance if role == "variance" else variance / 2)
    if is_flux(unit.header):
        return Quantity(kind="amounts", area_power=1)
    return Quantity(kind="amounts" if unit.header.get("BUNIT") else None)


def moves_with(unit: Any, science: Any) -> bool:
    """Whether an image extension lies on the science image's grid, and is not another detector's."""
    if unit.shape not in (science.shape, science.shape[-2:]) or unit.ver != science.ver:
        return False
    pointing = ("CRVAL1", "CRVAL2", "CRPIX1", "CRPIX2", "DETSEC")
    elsewhere = any(unit.header[key] != science.header.get(key) for key in pointing if key in unit.header)
    sibling = unit.name and re.sub(r"\d", "", unit.name) == re.sub(r"\d", "", science.name)
    return not (elsewhere or (sibling and not role_of(unit)))


def stays_true(unit: Any) -> bool:
    """Whether an extension holds no pixels, and nothing else of the grid."""
    return unit.name not in _OF_THE_GRID and not (unit.is_image and len(unit.shape) >= 2)
