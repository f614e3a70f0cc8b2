"""The limits, the ballast profile and the clearance outline that apply: the shipped ones, under the owner's own."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ontology.alignment import Floats
from ontology.errors import RailtwinError
from ontology.inspection import QUANTITIES, Criteria, Level, Limit
from ontology.rails import STANDARD_GAUGE
from ontology.texts import read_bytes
from twin.inputs.toml_files import LARGEST_SETTINGS, Table, parse_toml, with_keys

SHIPPED = Path(__file__).with_name("limits.toml")
SPEED, OUTLINE = 120.0, "G1"  # assumed: km/h at the top of the class from 80, and the smallest of the outlines
STANDARD = 1.4  # m; the shipped limits of FOR_STANDARD do not fit a narrower gauge
FOR_STANDARD = {"spacing", "platform_height", "platform_offset", "mast_offset", "wire_height"}
MM = 1e-3
LEVELS: tuple[Level, ...] = get_args(Level)


def family(quantity: str) -> str:
    return quantity.removesuffix("_left").removesuffix("_right")


def _unquoted(given: Any) -> Any:
    with suppress(ValueError):
        return float(given) if isinstance(given, str) else given
    return given


def _both_ends(bound: Any) -> Any:
    """One number stands for as much either way."""
    one = _unquoted(bound)
    ends = [*map(_unquoted, bound)] if isinstance(bound, list) else [-one, one] if type(one) in (int, float) else []
    if len(ends) != 2 or any(type(end) not in (int, float) for end in ends):
        raise ValueError("write a number such as 2.5, or [low, high]")
    if not ends[0] < ends[1]:
        raise ValueError("a low limit is not under its high one; write [low, high], or one number above 0")
    return ends


FAMILIES = list(dict.fromkeys(map(family, QUANTITIES)))
Number = Annotated[float, Field(strict=True), BeforeValidator(_unquoted)]  # each use bounds it, which keeps NaN out
Size = Annotated[Number, Field(ge=0, le=2000)]
Ends = Annotated[tuple[float, float], BeforeValidator(_both_ends)]
Bounds = Annotated[dict[Level, Ends], BeforeValidator(lambda table: with_keys(table, LEVELS))]
Corner = tuple[Annotated[Number, Field(ge=0, le=2700)], Annotated[Number, Field(ge=0, le=8000)]]  # of the space kept


class Profile(Table):
    """The ballast profile, in mm. The shipped file sets every value; these defaults let an owner's leave some out."""

    sleeper_overhang: Size = 0
    shoulder: Size = 0
    slope: Annotated[Number, Field(gt=0, le=10)] = 1
    depth: Size = 0
    heap: Size = 0
    tolerance: Size = 0


class _Speed(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Bounds]
    up_to: Annotated[Number, Field(gt=0)]

    @model_validator(mode="before")
    @classmethod
    def _spelt(cls, given: Any) -> Any:
        return with_keys(given, ["up_to", *FAMILIES])


class _File(Table):
    name: str = ""
    limits: Annotated[dict[str, Bounds], BeforeValidator(lambda table: with_keys(table, FAMILIES))] = Field({})
    speeds: list[_Speed] = Field([])
    sources: Annotated[dict[str, str], BeforeValidator(lambda table: with_keys(table, FAMILIES))] = Field({})
    ballast: Profile = Profile()
    outlines: dict[str, Annotated[list[Corner], Field(min_length=2, max_length=100)]] = Field({})


@dataclass
class Limits:
    """All that a line is judged by, at any speed."""

    criteria: Criteria
    profile: Profile
    outline: Floats  # (n, 2) in m: the right half, from the bottom up
    classes: dict[float, dict[str, Bounds]]  # by the rising speed in km/h that each goes up to
    own: set[str]  # the limits that the owner set

    def require(self, speed: float, source: object) -> None:
        """Refuse a speed that no class reaches, and blame `source`."""
        _class_of(speed, list(self.classes), source)

    def of(self, quantity: str, nominal_gauge: float, *alike: float, speed: float | None = None) -> list[Limit]:
        """A quantity's limits on the scale of its series, the mildest first, at the line's speed or at this one.

        Where the track may as well have one of the `alike` gauges, a gauge is at fault only if it is so for them all.
        """
        key = family(quantity)
        unfit = key in FOR_STANDARD - self.own or (key == "clearance" and self.criteria.outline_assumed)
        if unfit and nominal_gauge < STANDARD:
            return []
        bounds = self.classes[_class_of(speed or self.criteria.speed, list(self.classes), SHIPPED.name)].get(key, {})
        scale, gauges = QUANTITIES[quantity].scale, (nominal_gauge, *alike)
        zeros = (min(gauges), max(gauges)) if key == "gauge" else (0.0, 0.0)
        if key == "cant" and key not in self.own and nominal_gauge < STANDARD:
            scale /= round(nominal_gauge / STANDARD_GAUGE, 1)  # about the same tilt
        found = []
        for level in (level for level in LEVELS if level in bounds):
            ends = zip(zeros, bounds[level], strict=True)
            low, high = (round(zero + end / scale, 7) if math.isfinite(end) else None for zero, end in ends)
            found.append(Limit(level=level, low=low, high=high))
        return found


def load_limits(
    path: Path | None = None, speed: float | None = None, outline: str | None = None, source: str | None = None
) -> Limits:
    """The shipped limits under the file at `path`. A message blames `source` for a bad `speed` or `outline`."""
    file = path or SHIPPED.name
    shipped, own = _read(SHIPPED), _read(path) if path else _File()
    by_speed = {each.up_to: each.model_extra or {} for each in reversed(own.speeds or shipped.speeds)}
    owners = {*own.limits, *(key for each in own.speeds for key in each.model_extra or {})}
    classes = {
        top: shipped.limits | bounds | own.limits | (bounds if own.speeds else {})
        for top, bounds in sorted(by_speed.items())
    }
    used, used_keys = speed or SPEED, {key for bounds in classes.values() for key in bounds}
    top = _class_of(used, list(classes), (speed and source) or file)
    title = called = own.name or (path.name if path else shipped.name)
    if path and used_keys - owners:
        title = f"{called} for {', '.join(key for key in FAMILIES if key in owners) or 'none'}; else {shipped.name}"
    sources = shipped.sources | {key: own.sources.get(key, called) for key in owners}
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
        limits=f"{title}; {max(each for each in (0, *classes) if each < top):g} to {top:g} km/h",
        limits_assumed=path is None,
        outline=name,
        outline_assumed=outline is None and not own.outlines,
        sources={key: sources[key] for key in FAMILIES if key in used_keys},
    )
    profile = shipped.ballast.model_copy(update=own.ballast.model_dump(exclude_unset=True))
    return Limits(criteria, profile, np.array(outlines[name]) * MM, classes, owners)


def _class_of(speed: float, tops: list[float], source: object) -> float:
    """The first of the rising `tops` that reaches a speed."""
    if not 0 < speed <= tops[-1]:
        raise RailtwinError(
            f"{source}: the speed is {speed:g}, and the limits go up to {tops[-1]:g} km/h; "
            "correct the speed, or add a [[speeds]] class to a limits file of your own"
        )
    return next(top for top in tops if top >= speed)


def _read(path: Path) -> _File:
    file = parse_toml(read_bytes(path, LARGEST_SETTINGS), path, _File)
    for name, corners in file.outlines.items():
        heights = np.array(corners)[:, 1]
        if (np.diff(heights) < 0).any() or np.ptp(heights) < 100:
            raise RailtwinError(f"{path}: the outline {name!r} does not rise; list its points upwards, in mm")
    return file
