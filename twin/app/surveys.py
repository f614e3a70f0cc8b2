"""A stored twin's epochs as its history takes them: named by the rules in force, and dated."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ontology.history import Ledger, Observation
from ontology.manifest import Crs, Epoch
from ontology.model import Assets, Day
from ontology.naming import name_assets, named_anew
from twin.app.gauges import with_stated_gauge
from twin.change.epoch import Surveyed
from twin.change.occupancy import OccupancyGrid, name_numbers
from twin.change.stored_states import seeded, with_dates
from twin.detect.network.meetings import find_meetings
from twin.detect.network.topology import build_topology
from twin.geometry.track_frame import frame_of
from twin.runtime.files import reading
from twin.store import format_1
from twin.store.cache import cached, key_of, loaded
from twin.store.epochs import CONTROL, OCCUPANCY, read_observation
from twin.store.folder import TwinFolder
from twin.store.layout import LEDGER
from twin.store.publishing import checksum
from twin.store.writing import twin_id


def named(observation: Observation, rules: Sequence[Path], day: Day, crs: Crs | None = None) -> Assets:
    """The assets that the rules make of what a survey observed, with their topology and date."""
    tracks = [track.model_copy(update={"dates": [day] * len(track.centreline)}) for track in observation.tracks]
    for track in tracks:
        track.trackform = [form.model_copy(update={"date": day}) for form in track.trackform]
        if track.rails:
            wear = [each.model_copy(update={"date": day}) for each in track.rails.wear]
            track.rails = track.rails.model_copy(update={"wear": wear})
    assets, frames = name_assets(observation.id, tracks, observation.detections, rules, crs), [*map(frame_of, tracks)]
    assets.topology = build_topology(observation.id, frames, find_meetings(frames), assets)
    for asset in (*assets.named(), *assets.transients):
        asset.date = day
    return assets


def surveys_of(twin: TwinFolder) -> dict[str, Surveyed]:
    """The twin's epochs in order of date, each under a key that follows all that it is made from."""
    rules, gauge, surveys = twin.manifest.rules_in_force, twin.manifest.last_added.gauge, {}
    states = [epoch for epoch in twin.manifest.epochs if epoch.format == 1]
    before: Surveyed | None = None
    for epoch in twin.manifest.epochs:
        files = [checksum(path) for path in twin.files_of(epoch)]
        key = key_of(epoch.folder, epoch.date, epoch.drift, gauge, files, rules, [*map(checksum, twin.rules)])
        identity = twin.manifest.id if not epoch.follows else twin_id(epoch.sources)
        survey = Surveyed(
            identity,
            epoch.date,
            partial(_assets, twin, epoch, key),
            partial(_occupancy, twin, epoch),
            drift=epoch.drift,
        )
        if epoch.has_control:
            with reading(twin.folder_of(epoch) / CONTROL) as path:
                survey.control = path, path.read_bytes()
        if epoch.format == 1:
            survey.record, survey.renamed = format_1.read_record(twin.chain_of(epoch)), rules != states[-1].rules
            survey.read_assets, before = partial(_state, twin, epoch, before, survey.renamed), survey
        surveys[key] = survey
    return surveys


def read_ledger(twin: TwinFolder) -> Ledger:
    """The twin's ledger. A twin of format 1 has none, or one of a migration that was cut short, and gets it here."""
    ledger, is_old = Ledger(), twin.manifest.format_version == 1
    with reading(twin.path / LEDGER) as path:
        if not is_old or path.exists():
            ledger = Ledger.model_validate_json(path.read_bytes(), extra="forbid")
    if not is_old:
        return ledger
    others = [epoch for epoch in twin.other_epochs() if epoch.format == 1]
    chains = filter(None, map(twin.chain_of, [*twin.manifest.epochs, *others]))
    with reading((last := twin.chain_of(twin.manifest.epochs[-1]))[-1] / format_1.EVIDENCE):
        numbers = name_numbers(format_1.read_evidence(last))
    return seeded(ledger, map(format_1.read_record, chains), format_1.read_state(last), numbers)


def _assets(twin: TwinFolder, epoch: Epoch, key: str) -> Assets:
    known = cached(twin.path, key, partial(loaded, Assets))
    assets = known or named(read_observation(twin.folder_of(epoch)), twin.rules, epoch.date, twin.manifest.crs)
    return with_stated_gauge(assets, twin.manifest.last_added.gauge)


def _state(twin: TwinFolder, epoch: Epoch, before: Surveyed | None, renamed: bool) -> Assets:
    state = with_dates(format_1.read_state(twin.chain_of(epoch)), epoch.date, before.assets if before else None)
    state = named_anew(state, twin.rules, twin.manifest.crs) if renamed else state
    return with_stated_gauge(state, twin.manifest.last_added.gauge)


def _occupancy(twin: TwinFolder, epoch: Epoch) -> OccupancyGrid:
    with reading(twin.folder_of(epoch) / (format_1.EVIDENCE if epoch.format == 1 else OCCUPANCY)) as path:
        content = format_1.read_evidence(twin.chain_of(epoch)) if epoch.format == 1 else path.read_bytes()
        return OccupancyGrid.from_bytes(content)
