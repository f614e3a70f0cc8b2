"""What a build or a sync is told besides its scans."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_WORKERS = 1024


@dataclass
class Options:
    date: datetime.date | None = None
    crs: str | None = None
    base_iri: str | None = None
    rules: Sequence[Path] = ()
    control: Path | None = None
    model: Path | None = None
    workers: int | None = None
    scheduler: str | None = None

    @classmethod
    def of(cls, config: str | Path | None, rules: Sequence[str | Path], **given: Any) -> "Options":
        """What is not `given` is taken from the `config` file."""
        chosen = {name: value for name, value in given.items() if value is not None}
        chosen |= {name: Path(chosen[name]) for name in ("control", "model") if name in chosen}
        if rules:
            chosen["rules"] = [Path(path) for path in rules]
        if config is None:
            return cls(**chosen)
        from twin.config import read_config

        return cls(**dict(read_config(config)) | chosen)

    @property
    def shape_the_epoch(self) -> bool:
        return bool(self.date or self.crs or self.rules or self.control or self.model)
