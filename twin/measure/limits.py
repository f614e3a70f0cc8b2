"""The limits, the ballast profile and the clearance outline that apply: the shipped ones, under the owner's own."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ontology.errors import RailtwinError
from ontology.inspection import QUANTITIES, Criteria, Level, Limit
from twin.detect.path import Floats
from twin.measure.files import read_text

SHIPPED = Path(__file__).with_name("limits.toml")
SPEED, OUTLINE = 120.0, "G1"  # assumed: km/h at the top of the class from 80, and the smallest of the outlines
STANDARD = 1.4  # m; the shipped limits of FOR_STANDARD do not fit a narrower gauge
FOR_STANDARD = {"spacing", "platform_height", "platform_offset", "mast_offset", "wire_height"}
MM = 1e-3
LEVELS: tuple[Level, ...] = get_args(Level)

Size = Annotated[float, Field(ge=0, le=2000)]
Bounds = dict[Level, Annotated[float, Field(gt=0)] | tuple[float, float]]
Corner = tuple[Annotated[float, Field(ge=0, le=2700)], Annotated[float, Field(ge=0, le=8000)]]  # the space that is kept


class Profile(BaseModel, extra="forbid"):
    """Of the ballast, in mm."""

    sleeper_overhang: Size
    shoulder: Size
    slope: Annotated[float, Field(gt=0, le=10)]
    depth: Size
    heap: Size
    tolerance: Size


class _Speed(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Bounds]
    up_to: Annotated[float, Field(gt=0)]


class _File(BaseModel, extra="forbid", strict=False):
    name: str = ""
    limits: dict[str, Bounds] = {}
    speeds: list[_Speed] = []
    ballast: Profile
    outlines: dict[str, Annotated[list[Corner], Field(min_length=2, max_length=100)]] = {}


@dataclass
class Limits:
    criteria: Criteria
    profile: Profile
    outline: Floats  # (n, 2) in m: the right half, from the bottom up
    bounds: dict[str, Bounds]
    own: set[str]  # the limits that the owner set

    def of(self, quantity: str, nominal_gauge: float) -> list[Limit]:
        """On the scale of the series, the mildest first."""
        key = _family(quantity)
        unfit = key in FOR_STANDARD - self.own or (key == "clearance" and self.criteria.outline_assumed)
        if unfit and nominal_gauge < STANDARD:
            return []
        bounds, scale, zero = self.bounds.get(key, {}), QUANTITIES[quantity].scale, nominal_gauge * (key == "gauge")
        found = []
        for level in (level for level in LEVELS if level in bounds):
            low, high = (round(zero + end / scale, 7) if math.isfinite(end) else None for end in _ends(bounds[level]))
            found.append(Limit(level=level, low=low, high=high))
        return found


def load_limits(
    path: Path | None = None, speed: float | None = None, outline: str | None = None, source: str | None = None
) -> Limits:
    """`source` is where `speed` and `outline` are written, and takes the blame for them."""
    file = path or SHIPPED.name
    shipped = _read(SHIPPED, {})
    own = _read(path, shipped.ballast.model_dump()) if path else _File(ballast=shipped.ballast)
    classes, used = sorted(own.speeds or shipped.speeds, key=lambda each: each.up_to), speed or SPEED
    if not 0 < used <= classes[-1].up_to:
        raise RailtwinError(
            f"{(speed and source) or file}: the speed is {used:g}, and the limits go up to {classes[-1].up_to:g} km/h; "
            "correct the speed, or add a [[speeds]] class to a limits file of your own"
        )
    below = [0, *(each.up_to for each in classes if each.up_to < used)]
    chosen = classes[len(below) - 1]
    by_speed = chosen.model_extra or {}
    owners = own.limits | (by_speed if own.speeds else {})
    outlines = shipped.outlines | own.outlines
    name = outline or next(iter(own.outlines), OUTLINE)
    if name not in outlines:
        name = next((each for each in reversed(outlines) if each.casefold() == name.casefold()), name)
    if name not in outlines:
        raise RailtwinError(
            f"{source or file}: there is no outline {name!r}; choose one of {', '.join(outlines)}, "
            "or draw it under [outlines] in a limits file of your own"
        )
    criteria = Criteria(
        speed=used,
        speed_assumed=speed is None,
        limits=f"{own.name or (path.name if path else shipped.name)}; {below[-1]:g} to {chosen.up_to:g} km/h",
        limits_assumed=path is None,
        outline=name,
        outline_assumed=outline is None and not own.outlines,
    )
    return Limits(criteria, own.ballast, np.array(outlines[name]) * MM, shipped.limits | by_speed | owners, set(owners))


def _family(quantity: str) -> str:
    return quantity.removesuffix("_left").removesuffix("_right")


def _ends(bound: float | tuple[float, float]) -> tuple[float, float]:
    return bound if isinstance(bound, tuple) else (-bound, bound)


def _read(path: Path, ballast: dict[str, Any]) -> _File:
    try:
        fields = tomllib.loads(read_text(path))
        given = fields.get("ballast", {})
        file = _File.model_validate(fields | {"ballast": ballast | given if isinstance(given, dict) else given})
    except tomllib.TOMLDecodeError as error:
        raise RailtwinError(f"{path}: not valid TOML ({error}); mend that line") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"][:4] if "[" not in str(part) and "-" not in str(part))
        raise RailtwinError(f"{path}: {where}: {first['msg']}; follow the form of {SHIPPED}") from error
    known = dict.fromkeys(map(_family, QUANTITIES))
    for table in (file.limits, *(each.model_extra or {} for each in file.speeds)):
        for key, bounds in table.items():
            if key not in known:
                raise RailtwinError(f"{path}: nothing is called {key!r}; use one of {', '.join(known)}")
            lows, highs = np.array([_ends(bounds[level]) for level in LEVELS if level in bounds]).reshape(-1, 2).T
            if not (lows < highs).all():
                raise RailtwinError(f"{path}: {key}: a low limit is not under its high one; write [low, high]")
    for name, corners in file.outlines.items():
        heights = np.array(corners)[:, 1]
        if (np.diff(heights) < 0).any() or np.ptp(heights) < 100:
            raise RailtwinError(f"{path}: the outline {name!r} does not rise; list its points upwards, in mm")
    return file
