"""The data of the report page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exporters.dates import date_runs
from exporters.pages import ruler_of
from exporters.report.packing import Packer
from ontology.changes import Change, Registration
from ontology.inspection import COVERAGE, SIGNS, Inspection, PastSeries, Quantity, Series
from ontology.manifest import Manifest
from ontology.model import Assets, Track

MILLIMETRE = 0.001
CHART_STEPS = {"mm": 0.01, "m": 0.001, "in": 0.001, "ft": 0.001}  # steps of a chart's values, by unit
DEFAULT_STEP = 0.0001  # for any other unit
PER_VERTEX = {"centreline", "gauge", "cant", "basis", "uncertainty", "kept_along"}  # packed, charted or left out
PLACE_REACH = 10.0  # m along a track, within which a measured place stands for the one whose history is asked for


class Backdrop(NamedTuple):
    """The scan's occupancy grid, in square blocks of cells. Arrays are (block, row, column); lengths are metres."""

    corners: NDArray[np.float64]  # (blocks, 3): the lowest x, y and z of each
    cell: float  # a cell's side
    layer: float  # the height that each bit of `occupied` stands for
    occupied: NDArray[np.uint32]
    bed: NDArray[np.uint16]  # the height of the track's bed over the corner, in `bed_step`; 0 where there is none
    bed_step: float


@dataclass(frozen=True)
class Report:
    """A twin as it stood after the manifest's last epoch."""

    manifest: Manifest
    assets: Assets
    inspection: Inspection
    changes: Sequence[Change] = ()
    registration: Registration | None = None
    backdrop: Backdrop | None = None
    rules: Mapping[str, str] = field(default_factory=dict)  # what each says, in plain words

    def document(self, packer: Packer) -> dict[str, Any]:
        assets, inspection, registration = self.assets, self.inspection, self.registration
        quantities, tracks = inspection.criteria.quantities(), {track.id: track for track in assets.tracks}
        packed = {name: _series(getattr(inspection, name), quantities, packer) for name in ("series", "history")}
        fired = {reason.rule for each in assets.everything() for reason in each.reasons}
        return {
            "twin": self.manifest.id,
            "crs": self.manifest.crs and self.manifest.crs.name,
            "epochs": _epochs(self.manifest),
            "quantities": {name: quantity._asdict() for name, quantity in quantities.items()},
            "project": assets.project and assets.project.name,
            "rules": {name: self.rules[name] for name in sorted(fired & self.rules.keys())},
            "coverage": COVERAGE,
            "signs": SIGNS,
            "reach": PLACE_REACH,
            "tracks": [_track(track, packer) for track in assets.tracks],
            "assets": assets.named(),
            "classes": assets.classes,
            "properties": assets.properties,
            "contradictions": assets.contradictions,
            "inspection": dict(inspection) | packed,
            "changes": [dict(change) | _running(change, tracks) for change in self.changes],
            "registration": registration and registration.figures(),
            "backdrop": self.backdrop and _backdrop(self.backdrop, packer),
        }


def _epochs(manifest: Manifest) -> list[dict[str, Any]]:
    """A summary of each epoch. Scans are named without their folders, since the page is shared."""
    return [
        {
            "number": epoch.number,
            "date": epoch.date,
            "date_from": epoch.date_from,
            "points": sum(source.points for source in epoch.sources),
            "files": [PureWindowsPath(source.path).name for source in epoch.sources],  # splits at either slash
            "passes": epoch.passes and epoch.passes.model_dump(),
        }
        for epoch in manifest.epochs
    ]


def _running(change: Change, tracks: Mapping[str, Track]) -> dict[str, Any]:
    """A change's running chainage, by which the page draws."""
    if not (change.chainage and tracks):
        return {"chainage": None}
    ruler = tracks.get(change.track or "", next(iter(tracks.values()))).ruler
    if change.stations and change.track in tracks and ruler.equations:  # they may give two places one chainage
        return {"chainage": ruler.running_at(sorted(change.stations)).tolist()}
    return {"chainage": [[*ruler.running_of(each), each][0] for each in change.chainage]}


def _track(track: Track, packer: Packer) -> dict[str, Any]:
    length, ruler = track.alignment.length, track.ruler
    stations = np.unique([track.start_station, track.start_station + length, *ruler.stations])
    stations = stations[(stations >= track.start_station) & (stations <= track.start_station + length)]
    lists: dict[str, Any] = {"stations": stations, "chainage": ruler.running_at(stations), "cant": track.cant}
    lists |= dict(zip("xyz", np.array(track.centreline).T, strict=True))
    packed = {name: packer.series(values, MILLIMETRE) for name, values in lists.items()}
    derived = {
        "length": length,
        "ruler": ruler_of(track),
        "date": track.date,
        "dates": date_runs(track.dates),
        "rails": track.known_rails.describe(),
    }
    return {name: value for name, value in track if name not in (*PER_VERTEX, "trackform")} | packed | derived


def _series(
    series: Sequence[Series | PastSeries], quantities: Mapping[str, Quantity], packer: Packer
) -> list[dict[str, Any]]:
    """A past series' values are packed as one list, epoch after epoch. A present one's dates are given as runs."""
    packed_series = []
    last: Sequence[float] | None = None
    for each in series:
        if each.chainage != last:  # most of a track's series share theirs
            last, chainage = each.chainage, packer.series(each.chainage, MILLIMETRE)
        _, unit, scale = quantities[each.quantity]
        step = CHART_STEPS.get(unit, DEFAULT_STEP)
        packed = {name: packer.series(getattr(each, name), step, scale) for name in ("values", "sigma")}
        own = {"stations": None, "dates": date_runs(each.dates)} if isinstance(each, Series) else {}
        packed_series.append(dict(each) | packed | own | {"chainage": chainage})
    return packed_series


def _backdrop(backdrop: Backdrop, packer: Packer) -> dict[str, Any]:
    grids = {"occupied": packer.grid(backdrop.occupied.astype("<u4")), "bed": packer.grid(backdrop.bed.astype("<u2"))}
    corners = {axis: packer.series(values, MILLIMETRE) for axis, values in zip("xyz", backdrop.corners.T, strict=True)}
    return backdrop._asdict() | grids | {"corners": corners, "side": backdrop.occupied.shape[-1]}
