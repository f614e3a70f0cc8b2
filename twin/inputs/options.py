"""What a build or a sync is told besides its scans."""

import datetime
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ontology.errors import RailtwinError

MAX_WORKERS = 1024
LEAST_DRIFT, MOST_DRIFT = 0.001, 1.0  # m; a larger number is one in other units
LEAST_GAUGE, MOST_GAUGE = 0.6, 1.7  # m; railways in use have 600 to 1676 mm


def as_day(given: Any) -> datetime.date:
    """A date from a date, a datetime or ISO text. Raises ValueError."""
    if isinstance(given, datetime.datetime):
        return given.date()
    with suppress(ValueError):
        return datetime.date.fromisoformat(str(given).strip())
    raise ValueError("not a date; write it as year-month-day, such as 2026-03-14")


def as_code(given: Any) -> Any:
    return f"EPSG:{given}" if type(given) is int else given


def as_gauge(given: Any) -> float:
    """A gauge in m, from a number of metres or of millimetres. Raises ValueError."""
    with suppress(TypeError, ValueError, OverflowError):
        for metres in float(given), float(given) / 1000:
            if LEAST_GAUGE <= metres <= MOST_GAUGE and given is not True:
                return round(metres, 4)
    raise ValueError(f"not a gauge; give {LEAST_GAUGE} to {MOST_GAUGE} metres or as many mm, such as 1.524 or 1524")


def as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | os.PathLike) else given


@dataclass
class Options:
    """The options of `build` and `sync`, named as on the command line."""

    date: datetime.date | None = None
    crs: str | None = None
    base_iri: str | None = None
    rules: Sequence[Path] = ()
    control: Path | None = None
    gauge: float | None = None  # m
    drift: float | None = None  # m; this and `apart` are for a sync
    apart: bool = False
    model: Path | None = None
    workers: int | None = None
    scheduler: str | None = None

    @classmethod
    def of(cls, config: str | Path | None, rules: Sequence[str | Path] | str | Path, **given: Any) -> "Options":
        """The options from arguments. One that is None is taken from the `config` file."""
        chosen = {name: value for name, value in given.items() if value is not None}
        chosen |= {name: Path(chosen[name]) for name in ("control", "model") if name in chosen}
        if "crs" in chosen:
            chosen["crs"] = str(as_code(chosen["crs"]))
        for name, read in ("date", as_day), ("gauge", as_gauge):
            try:
                chosen |= {name: read(chosen[name])} if name in chosen else {}
            except ValueError as error:
                raise RailtwinError(f"--{name} {chosen[name]}: {error}") from error
        if not LEAST_DRIFT <= chosen.get("drift", LEAST_DRIFT) <= MOST_DRIFT:
            raise RailtwinError(
                f"--drift {chosen['drift']}: give metres from {LEAST_DRIFT} to {MOST_DRIFT}, such as 0.02"
            )
        if rules:
            chosen["rules"] = [Path(path) for path in as_list(rules)]
        if config is None:
            return cls(**chosen)
        from twin.inputs.config import read_config

        return cls(**dict(read_config(config)) | chosen)

    @property
    def affect_epoch(self) -> bool:
        """Whether any is given that changes what an epoch stores."""
        return bool(self.date or self.crs or self.rules or self.control or self.gauge or self.drift or self.model)
