"""A twin as its surveys show it, before the owner's corrections: the history that is derived from its epochs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from twin.store.cache import cached, dumped, key_of, loaded
from twin.store.folder import TwinFolder

if TYPE_CHECKING:  # here and below: these bring NumPy and numba, which a query of an up-to-date twin does without
    from ontology.history import Ledger, Record
    from ontology.model import Assets
    from twin.change.epoch import Surveyed
    from twin.change.occupancy import OccupancyGrid
    from twin.change.replay import Replayed
    from twin.corrections.fits import Fitted, Wanted


class Recorded(TwinFolder):
    """A twin folder with its history, which is read from the cache or else derived when first needed."""

    @cached_property
    def surveys(self) -> dict[str, "Surveyed"]:
        """The epochs in order of date, by their keys in the cache."""
        from twin.app.surveys import surveys_of

        self.check_system()
        return surveys_of(self)

    @cached_property
    def stored_ledger(self) -> "Ledger":
        from twin.app.surveys import read_ledger

        return read_ledger(self)

    @cached_property
    def replayed(self) -> "Replayed":
        from twin.change.occupancy import OccupancyGrid
        from twin.change.replay import History, Replayed

        history_key, grid_key = self._keys()
        history = cached(self.path, history_key, partial(loaded, History))
        if history and (grid := cached(self.path, grid_key, OccupancyGrid.from_bytes)):
            return Replayed(history, grid, self.stored_ledger)
        return self.replay()

    @property
    def surveyed(self) -> "Assets":
        """The present state, without the corrections."""
        return self.replayed.history.merged.assets

    @property
    def records(self) -> list["Record"]:
        return self.replayed.history.records

    @property
    def ledger(self) -> "Ledger":
        return self.replayed.ledger

    def occupancy(self) -> "OccupancyGrid":
        return self.replayed.occupancy or [*self.surveys.values()][-1].read_occupancy()

    def fitted(self, wanted: "Wanted") -> "Fitted | None":
        """What was fitted for an entry of the corrections. It follows its survey, if that has been registered anew."""
        from twin.corrections.fits import read_fit

        fit, placements = read_fit(self.path, wanted), self.replayed.history.placements
        by_folder = dict(zip((each.folder for each in self.manifest.epochs), placements, strict=True))
        return fit.following(placement) if fit and (placement := by_folder.get(fit.epoch)) else fit

    def with_corrections(self, content: bytes) -> Self:
        """The same surveys with this in place of corrections.toml. What has been read of them is shared."""
        other = type(self)(self.path, self.manifest)
        other.surveys, other.stored_ledger, other.replayed = self.surveys, self.stored_ledger, self.replayed
        other.corrections_file = content
        return other

    def replay(self, known: "Replayed | None" = None) -> "Replayed":
        """Derive the history from the epochs. `known` is that of all but the last."""
        from twin.change.replay import replay

        return replay(self.manifest.id, [*self.surveys.values()], self.stored_ledger, self.corrections.names, known)

    def for_cache(self) -> dict[str, Callable[[], bytes]]:
        """What is worth keeping of this state, by key. A history that took no merging is not."""
        observed = {key: survey for key, survey in self.surveys.items() if not survey.record}
        entries: dict[str, Callable[[], bytes]] = {
            key: partial(lambda survey: dumped(survey.assets), survey) for key, survey in observed.items()
        }
        if grid := self.replayed.occupancy:
            entries |= zip(self._keys(), (partial(dumped, self.replayed.history), grid.to_bytes), strict=True)
        return entries

    def _keys(self) -> tuple[str, str]:
        return key_of("history", *self.surveys), key_of("occupancy", *self.surveys)
