"""The present state: how it follows from the epochs and the owner's corrections."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ontology.changes import Change
from ontology.detections import asset_id
from ontology.errors import RailtwinError
from ontology.history import Record
from ontology.inspection import Inspection, RegisterRow
from ontology.manifest import Manifest
from ontology.model import Asset, Assets, Track
from ontology.signoffs import Signoff
from twin.app.inspecting import inspect_twin, named_by_register, owner_of
from twin.app.recorded import Recorded
from twin.app.true_lengths import with_true_offsets
from twin.change.occupancy import OccupancyGrid
from twin.change.topology import merged_topology
from twin.corrections import CORRECTIONS
from twin.corrections.applying import corrected_assets, corrected_record, edits_of
from twin.corrections.boundary import area_of_file, area_of_range
from twin.corrections.clipped_inspection import clipped, labelled
from twin.corrections.clipping import Boundary
from twin.corrections.edits import Edits
from twin.corrections.lines import OwnersLine, TrackChainage, line_along
from twin.corrections.names import refuse_shared_names
from twin.corrections.properties import with_owners_data
from twin.corrections.referencing import referenced, referenced_history
from twin.corrections.resolving import Finder
from twin.corrections.schema import SignOff
from twin.corrections.signoffs import signoffs_of, stretch_of
from twin.deliver.places import Delivery
from twin.geometry.track_frame import TrackFrame
from twin.inputs.toml_files import entry
from twin.measure.inspecting import Inspected, inspect

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Present:
    """All that the derived files are made from. `assets` and `history` are cut to the `boundary`; `whole` is not."""

    manifest: Manifest
    assets: Assets
    history: list[Record]  # one per epoch
    whole: Assets
    inspect: Callable[[], Inspected]  # of the whole
    occupancy: Callable[[], OccupancyGrid] | None = None
    register: list[RegisterRow] | None = None  # how the owner's matched, if there is one
    boundary: Boundary | None = None
    signed: Callable[[Callable[[], Inspection]], list[Signoff]] = lambda inspection: []
    waiting: Sequence[str] = ()  # why each correction that this epoch cannot take is left out
    rules: Sequence[Path] = ()  # the user's files

    @cached_property
    def whole_inspection(self) -> Inspection:
        return self.inspect().inspection

    @cached_property
    def every_signoff(self) -> list[Signoff]:
        """Of the whole, those that have lapsed too."""
        return self.signed(lambda: self.whole_inspection)

    @cached_property
    def signoffs(self) -> list[Signoff]:
        """Those that are delivered, and that hold."""
        ids = {each.id for each in self.assets.everything()}
        inside = (
            each
            for each in self.every_signoff
            if each.kind == "asset" or not self.boundary or self.boundary.holds(each.position)[0]
        )
        return [each for each in inside if each.asset in ids and not each.lapsed]

    @cached_property
    def running_inspection(self) -> Inspection:
        """The inspection by the running chainage, which has no jumps."""
        whole, words = (
            self.whole_inspection,
            {each.finding: each.text for each in self.every_signoff if not each.lapsed},
        )
        for finding in whole.findings:
            finding.signoff = words.get(finding.id, "")
        return clipped(whole, self.boundary, self.assets) if self.boundary else whole

    @cached_property
    def inspection(self) -> Inspection:
        return labelled(self.running_inspection, self.assets.tracks)

    def delivery(self) -> Delivery:
        """What sheets and drawings are made from. It holds the surveys' slices, and so is not kept."""
        return Delivery(self.manifest, self.assets, self.whole, self.inspect(), self.boundary, self.signoffs)

    @property
    def changes(self) -> list[Change]:
        return self.history[-1].changes


def derive(twin: Recorded) -> Present:
    """The one place where what the surveys found meets what the owner says."""
    assets, history, register = twin.surveyed, twin.records, None
    if edits := edits_of(twin, twin.corrections):
        assets, history = corrected_assets(assets, edits), [corrected_record(record, edits) for record in history]
        _check_taken(twin, edits)
        if edits.steps or edits.tracks or any(track.id in edits.ids for track in twin.surveyed.tracks):
            frames, identity = [TrackFrame(track.centreline) for track in assets.tracks], twin.manifest.id
            assets.topology = merged_topology(
                assets.topology, assets, frames, identity, lambda key: asset_id(identity, f"corrected {key}")
            )
    if twin.corrections.line.register_:
        assets, history, register = named_by_register(twin, assets, history)
    refuse_shared_names(twin, assets)
    if all(epoch.settings.get("true_lengths") for epoch in twin.manifest.epochs):  # an older twin's facts stay
        assets = with_true_offsets(assets, twin.manifest.crs)
    line, chainages = _chainages(twin, assets, register or [])
    whole = with_owners_data(twin, referenced(assets, chainages), register or [])
    history = referenced_history(history, assets, whole, chainages)
    inspection = partial(inspect_twin, twin, whole, history, edits)
    signed = partial(signoffs_of, _signed(twin, whole, register or []), twin.manifest, history)
    assets = whole
    if boundary := _boundary(twin, whole, line):
        assets = boundary.assets(whole)
        history = [boundary.record(record, whole, assets) for record in history]
    return Present(
        twin.manifest,
        assets,
        history,
        whole,
        inspection,
        twin.occupancy,
        register,
        boundary,
        signed,
        edits.waiting if edits else (),
        twin.rules,
    )


def check_owners_files(twin: Recorded) -> None:
    """Refuse a fault in the corrections, or in a file or an outline that they name, without the work on the surveys."""
    if twin.corrections.model_fields_set:
        whole = derive(twin).whole
        if twin.corrections.line.model_fields_set:
            inspect(whole, owner=owner_of(twin), crs=twin.manifest.crs)


def _check_taken(twin: Recorded, edits: Edits) -> None:
    """Refuse an entry that has no fit, or that cannot be taken. If another epoch may take it, that is only noted."""
    for wanted in edits.unfitted:
        raise RailtwinError(
            f"{wanted.where}: has not been fitted yet; run `railtwin refresh {twin.path}`, which reads the scans"
        )
    for cause in edits.waiting:
        if len(twin.manifest.epochs) == 1 and not twin.other_epochs():
            raise RailtwinError(cause)
        log.warning("left out for now: %s", cause)


def _signed(
    twin: Recorded, assets: Assets, register: list[RegisterRow]
) -> list[tuple[SignOff, Asset | Track | None, str]]:
    """Each sign-off's entry, with its asset and its place in the file."""
    if not twin.corrections.signoff:
        return []
    finder, things, found = Finder(twin, assets, register), {each.id: each for each in assets.everything()}, []
    for index, each in enumerate(twin.corrections.signoff):
        where = f"{twin.path / CORRECTIONS}: {entry('signoff', index)}"
        if asset := things.get((each.asset and finder.find(each.asset, where)) or ""):
            stretch_of(each, asset, where)
        found.append((each, asset, where))
    return found


def _chainages(
    twin: Recorded, assets: Assets, register: list[RegisterRow]
) -> tuple[OwnersLine | None, dict[str, TrackChainage]]:
    """The twin's line, and the chainage of each track: that line's, or that of the further line which lists it."""
    if not assets.tracks:
        return None, {}
    file, tracks = twin.path / CORRECTIONS, {track.id: track for track in assets.tracks}
    line, found = line_along(assets.tracks, twin.corrections.line, f"{file}: [line]", twin.ledger.axes)
    for index, further in enumerate(twin.corrections.lines):
        where, finder = f"{file}: {entry('lines', index)}", Finder(twin, assets, register)
        named = {name: asset for name in further.tracks if (asset := finder.find(name, where))}
        for name in (name for name, asset in named.items() if asset not in tracks):
            raise RailtwinError(f"{where}: {name!r} is no track; list the line's tracks")
        if own := [tracks[asset] for asset in dict.fromkeys(named.values())]:
            found |= line_along(own, further, where)[1]
    return line, found


def _boundary(twin: Recorded, assets: Assets, line: OwnersLine | None) -> Boundary | None:
    given, where = twin.corrections.line.boundary, f"{twin.path / CORRECTIONS}: [line]"
    if given is None or line is None:
        return None
    if isinstance(given, str):
        boundary = Boundary(area_of_file(twin.path / given, twin.manifest.crs, assets.tracks), assets.tracks)
    else:
        boundary = Boundary(area_of_range(given, line, where), assets.tracks)
    if not boundary.spans and not boundary.holds([point for axis in twin.ledger.axes for point in axis.points]).any():
        track = assets.tracks[0]  # an axis that runs through it is of another epoch's track
        x, y, _ = track.centreline[0]
        raise RailtwinError(
            f"{where}: no track lies within the boundary; check its chainages, or its coordinate system. {track.name} "
            f"starts at {track.ruler.text_at(track.start_station)}, at {x:.0f}, {y:.0f}"
        )
    return boundary
