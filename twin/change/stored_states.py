"""Takes the states that epochs of format 1 hold into a history: their dates, and the ledger that they imply."""

from collections.abc import Iterable

from ontology.history import Given, Ledger, Record
from ontology.model import Assets, Day
from twin.change.names import given_to, label_of
from twin.geometry.axes import grown


def with_dates(state: Assets, day: Day, before: Assets | None) -> Assets:
    """Date a state in place. What is just as in the state `before` was not measured again, and keeps its date."""
    before = before or Assets()
    days = {at: then for track in before.tracks for at, then in zip(track.centreline, track.dates, strict=True)}
    for track in state.tracks:
        track.dates = [days.get(at, day) for at in track.centreline]
    known = {asset.id: asset for asset in before.named()}
    for asset in (*state.named(), *state.transients):
        old = known.get(asset.id)
        asset.date = old.date if old and (old.position, old.path) == (asset.position, asset.path) else day
    return state


def seeded(ledger: Ledger, records: Iterable[Record], last: Assets, numbers: dict[str, int]) -> Ledger:
    """The ledger with every id and name in `records`, the highest `numbers`, and the axes of the `last` state."""
    given = {(each.id, label_of(each.name)): each for each in ledger.given}
    tracks = {track.id: given_to(track.id, track.name, track) for track in last.tracks}
    for state in (state for record in records for state in record.states):
        first = tracks.get(state.id) or Given(id=state.id, name=state.name, type=state.type, position=state.position)
        given.setdefault((state.id, label_of(state.name)), first)
    return Ledger(
        given=list(given.values()),
        same={identity: identity for identity, _ in given} | ledger.same,
        numbers=ledger.numbers | numbers,
        axes=grown(ledger.axes, last.tracks),
    )
