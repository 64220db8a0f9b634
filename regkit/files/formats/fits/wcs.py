"""The cards of a header that place its pixels on the sky."""

import math
import re
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
from astropy.io import fits

from regkit.base.arrays import Points
from regkit.geometry.frame import PixelSize
from regkit.geometry.places import Sky

# The standard's cards for axes 1 and 2, with their alternates; SIP; IRAF's; and a scanned plate's solution.
_PLACING = re.compile(
    r"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|CRDER|CSYER|CNAME)[12][A-Z]?"
    r"|(PC|CD)0?[12]_0?[12][A-Z]?|(PC|CD)00[12]00[12]|(PV|PS)0?[12]_\d+[A-Z]?|(LONPOLE|LATPOLE|WCSNAME)[A-Z]?"
    r"|[AB]P?_(ORDER|DMAX|\d+_\d+)|PROJP\d+|WAT[012]_\d+|AMD(RE)?[XY]\d+|PPO\d|CNPIX[12]|PLT(RA|DEC).+|[XY]PIXELSZ"
)
# These also qualify other cards, such as the target's position.
_SYSTEM = re.compile(r"(RADESYS|EQUINOX)[A-Z]?|RADECSYS|EPOCH")
# Distortions that are tables in other extensions.
_TABLED = re.compile(r"(C[PQ](DIS|ERR)|D[PQ]|D2IM(DIS|ERR)?)[12][A-Z]?(\..*)?|D2IMEXT|NPOLEXT|AXISCORR")
_SUMMARY = re.compile(r"ORIENTAT|S_REGION|OC[XY]\d+")


def sky_of(header: Any) -> Sky | None:
    if not any(name in header for name in ("CTYPE1", "CRPIX1", "PLTRAH")):
        return None
    cards = [
        card for card in header.cards if _PLACING.fullmatch(card.keyword) or _SYSTEM.fullmatch(card.keyword)
    ]
    return Sky("\n".join(card.image.rstrip() for card in cards), tabled=any(map(_TABLED.fullmatch, header)))


def place(header: Any, sky: Sky | None) -> None:
    """Replace a header's own place on the sky. Its further axes, such as frequency, stay."""
    for name in list(header):
        if any(kind.fullmatch(name) for kind in (_PLACING, _TABLED, _SUMMARY, *[_SYSTEM] * bool(sky))):
            header.remove(name, ignore_missing=True, remove_all=True)
    if sky is None:
        return
    new = _cards(sky)
    # One header has either a CD matrix, or a PC matrix with CDELT, for all of its axes.
    for axis in (axis for axis in range(3, 10) if f"CTYPE{axis}" in header):
        scale = header.get(f"CDELT{axis}", 1.0) * header.get(f"PC{axis}_{axis}", 1.0)
        header[f"CD{axis}_{axis}" if "CD1_1" in new else f"CDELT{axis}"] = header.get(
            f"CD{axis}_{axis}", scale
        )
        for name in list(header):
            other = "PC" if "CD1_1" in new else "(PC|CD)"
            if re.fullmatch(rf"{other}(0?{axis}_\d+|0?[12]_0?{axis})", name):
                header.remove(name)
    header.extend(new)


def _cards(sky: Sky) -> Any:
    """The cards as they must be for the sky's own grid."""
    header = fits.Header.fromstring(sky.cards, sep="\n")
    if sky.origin == (0, 0) and sky.step == (1, 1):
        return header
    if "CRPIX1" not in header and "PLTRAH" in header:  # A plate solution becomes its standard form.
        header = _solution(header).to_header(relax=True)
    for alternate in {name[6:] for name in header if name.startswith(("CRPIX", "CTYPE"))}:
        matrix = next((kind for kind in ("PC", "CD") if f"{kind}1_1{alternate}" in header), None)
        matrix = matrix or (None if "CROTA2" in header and not alternate else "PC")
        for axis, (origin, step) in enumerate(zip(sky.origin, sky.step, strict=True), 1):
            name = f"CRPIX{axis}{alternate}"
            header[name] = (header.get(name, 0) - 1 - origin) / step + 1
            if step != 1 and matrix is None:
                header[f"CDELT{axis}"] = header.get(f"CDELT{axis}", 1) * step
            for row in (1, 2) if step != 1 and matrix else ():
                name = f"{matrix}{row}_{axis}{alternate}"
                header[name] = header.get(name, float(row == axis)) * step
    x, y = sky.step
    for name in list(header):
        if term := re.fullmatch(r"([AB])P?_(\d+)_(\d+)", name):
            header[name] *= x ** int(term[2]) * y ** int(term[3]) / (x if term[1] == "A" else y)
        elif name.startswith(("AMD", "PPO", "CNPIX", "PLT")):
            del header[name]
    return header


def _solution(header: Any) -> Any:
    from astropy.wcs import WCS

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It tells of each old-fashioned card that it has understood.
        return WCS(header, naxis=2)


@lru_cache(8)
def _celestial(sky: Sky) -> Any:
    """The solution, if it gives two angles and a scale. The pixels are still good if it does not."""
    if not re.search(r"^(CDELT[12]|CD[12]_[12]|AMDX1) ", sky.cards, re.MULTILINE):
        return None
    try:
        solution = _solution(_cards(sky))
        return solution if solution.is_celestial else None
    except (ValueError, MemoryError, KeyError, TypeError):  # wcslib's words for one that it cannot use
        return None


def pixel_size(sky: Sky | None) -> PixelSize | None:
    if sky is None or (solution := _celestial(sky)) is None:
        return None
    scale = solution.pixel_scale_matrix
    return PixelSize.stated(math.hypot(*scale[:, 0]), math.hypot(*scale[:, 1]), "deg")


def across(points: Points, source: Sky, target: Sky) -> Points:
    """Where pixels of one image lie in another. They are NaN where the two solutions do not say."""
    first, second = _celestial(source), _celestial(target)
    if first is None or second is None:
        return np.full_like(points, np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if first.wcs.lngtyp in ("RA", "GLON") and second.wcs.lngtyp in ("RA", "GLON"):
                return np.column_stack(second.world_to_pixel(first.pixel_to_world(*points.T)))
            if (first.wcs.lngtyp, first.wcs.lng) == (second.wcs.lngtyp, second.wcs.lng):  # such as the Sun's
                return np.column_stack(second.world_to_pixel_values(*first.pixel_to_world_values(*points.T)))
        except (ValueError, TypeError):
            pass
    return np.full_like(points, np.nan)
