"""One epoch, as the history is derived from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ontology.history import Record
from ontology.model import Assets, Day
from twin.change.occupancy import OccupancyGrid


@dataclass(eq=False)
class Surveyed:
    """What one survey showed, in its own frame. Its files are read only if they are needed."""

    id: str  # the twin's own for the survey that it was built from
    date: Day
    read_assets: Callable[[], Assets]  # named by the rules in force, and dated
    read_occupancy: Callable[[], OccupancyGrid]
    control: tuple[Path, bytes] | None = None  # the file of the points that it is adjusted to, and its content
    drift: float | None = None  # m, as stated
    # An epoch of format 1 has the twin's state for its assets, and a record of its own.
    record: Record | None = None
    renamed: bool = False  # other rules have named that state since

    @cached_property
    def assets(self) -> Assets:
        return self.read_assets()

    def assets_once(self) -> Assets:
        """Its assets without keeping them, so that a pass over many epochs holds one at a time."""
        return self.assets if "assets" in vars(self) else self.read_assets()
