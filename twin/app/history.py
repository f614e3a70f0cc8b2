"""Listing a twin's epochs, taking the last one back, and bringing its derived files up to date."""

from dataclasses import dataclass
from pathlib import Path

from ontology.errors import RailtwinError
from ontology.manifest import Epoch
from twin.app.twin import Twin
from twin.app.writing import republish, updating


@dataclass(frozen=True)
class Log:
    """A twin's epochs, and those that were taken back."""

    twin: Twin
    taken_back: list[Epoch]  # still on disk

    @property
    def epochs(self) -> list[Epoch]:
        return self.twin.manifest.epochs


def log(twin: Twin | str | Path) -> Log:
    """The twin's epochs, oldest first. `log(...).twin.present.history` has the changes of each."""
    opened = twin if isinstance(twin, Twin) else Twin(twin)
    opened.repair()
    return Log(opened, opened.other_epochs())


def undo(twin: Twin | str | Path) -> Twin:
    """Take the last epoch back. Its folder stays, and syncing the same scans again takes it up."""
    with updating(twin) as opened:
        if (count := len(opened.manifest.epochs)) == 1:
            raise RailtwinError(
                f"{opened.path}: has only its first epoch, which stays; to start over, build a new twin"
            )
        return republish(opened.at(count - 1))


def refresh(twin: Twin | str | Path) -> Twin:
    """Apply corrections.toml, and write every derived file anew."""
    with updating(twin) as opened:
        return republish(opened)
