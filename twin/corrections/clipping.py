"""Cuts the assets and their history to the boundary. Ids, names, stations and chainage stay."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from ontology.alignment import Floats, stations_of
from ontology.detections import Bar, Point, asset_id
from ontology.history import Record
from ontology.model import ASSET_LISTS, Asset, Assets, Edge, Node, Topology, Track
from twin.corrections.referencing import PROPERTIES, track_of, with_chainage
from twin.geometry.axes import REACH
from twin.geometry.track_frame import TrackFrame, frame_of, place_facts
from twin.geometry.track_parts import DECIMALS, part_of

SHORTEST = 2.0  # m of a track or a long asset that are worth delivering
LONG = ("Cable", "Bed", "Ledge", "Screen", "Ridge", "Roof", "Cover", "Stated")  # shapes that are cut, and not dropped


class Boundary:
    """An area in the twin's CRS, and the parts of each of its tracks that lie in it.

    A track's first part has its id and name. Where it comes back in, that is "Track 1, part 2".
    """

    def __init__(self, area: shapely.Geometry, tracks: Sequence[Track]) -> None:
        self.area = area
        shapely.prepare(area)
        self.parts: dict[str, list[Track]] = {}
        self.spans: dict[str, tuple[float, float]] = {}  # the stations of each part, by its id
        for track in tracks:
            spans = self._spans(np.array(track.centreline)) + track.start_station
            self.parts[track.id] = []
            for number, (first, last) in enumerate(spans.tolist(), 1):
                part = part_of(track, first, last)
                if number > 1:
                    own = {"id": asset_id(track.id, f"part {number}"), "name": f"{track.name}, part {number}"}
                    part = part.model_copy(update=own)
                self.parts[track.id].append(part)
                self.spans[part.id] = first, last

    def holds(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Which of the points (n, 2 or 3) lie in it."""
        x, y = np.asarray(points, float).reshape(-1, np.shape(points)[-1] or 2).T[:2]
        return shapely.intersects_xy(self.area, x, y)

    def part_at(self, track: str, station: float) -> str | None:
        """The id of the part of a track that is nearest to one of its stations. None if none of it is delivered."""
        spans = ((self.spans[part.id], part.id) for part in self.parts.get(track, ()))
        return min(((max(first - station, station - last), part) for (first, last), part in spans), default=(0, None))[
            1
        ]

    def assets(self, whole: Assets) -> Assets:
        frames = {track.id: frame_of(track, REACH, np.inf) for track in whole.tracks}
        lists: dict[str, list] = {
            name: [kept for each in getattr(whole, name) if (kept := self._cut(each, frames.get(track_of(each))))]
            for name in (*ASSET_LISTS, "transients")
        }
        lists["tracks"] = list(chain(*self.parts.values()))
        ids = {each.id for each in chain(*lists.values())}
        lists = {name: [self._related(each, ids) for each in things] for name, things in lists.items()}
        fields = {"topology": self._topology(whole.topology, frames, ids)}
        contradictions = [each for each in whole.contradictions if each.asset in ids]
        return with_chainage(whole.model_copy(update=lists | fields | {"contradictions": contradictions}))

    def record(self, record: Record, whole: Assets, delivered: Assets) -> Record:
        """A record of the `delivered` assets, of those that have gone from inside, and of the changes there."""
        kept, known = ({each.id for each in assets.everything()} for assets in (delivered, whole))
        states = [
            each for each in record.states if each.id in kept or (each.id not in known and self.holds(each.position)[0])
        ]
        changes = []
        for change in record.changes:
            first, last = sorted(change.stations or (0, 0))
            part = self.part_at(change.track or "", (first + last) / 2)
            reaches = part and change.stations and first < self.spans[part][1] and last > self.spans[part][0]
            if self.holds(change.position)[0] or (reaches and last > first and change.asset in kept):
                track = part or (None if change.track in known else change.track)
                parts = [each for each in change.parts if each in kept or each not in known]
                changes.append(change.model_copy(update={"track": track, "parts": parts}))
        return record.model_copy(update={"states": states, "changes": changes})

    def _spans(self, points: Floats) -> Floats:
        """(n, 2): from where to where a line is inside, as distances along it in plan."""
        line = shapely.LineString(points[:, :2])
        if self.area.covers(line):
            return np.array([[0.0, line.length]])
        crossings = shapely.points(shapely.get_coordinates(line.intersection(self.area.boundary)))
        cuts = np.unique(np.r_[0, shapely.line_locate_point(line, crossings), line.length])
        inside = self.holds(shapely.get_coordinates(shapely.line_interpolate_point(line, (cuts[1:] + cuts[:-1]) / 2)))
        spans = cuts[np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2)]
        return spans[np.diff(spans)[:, 0] >= SHORTEST]

    def _pieces(self, line: Sequence[Point]) -> Iterator[Sequence[Point]]:
        points = np.array(line)
        along = stations_of(points)
        if along[-1] < SHORTEST:
            yield from [line] * int(self.holds(points).any())
            return
        for first, last in self._spans(points):
            at = np.r_[first, along[(along > first) & (along < last)], last]
            cut = np.column_stack([np.interp(at, along, axis) for axis in points.T]).round(DECIMALS)
            yield [(x, y, z) for x, y, z in cut.tolist()]

    def _cut(self, asset: Asset, frame: TrackFrame | None) -> Asset | None:
        """What is delivered of an asset. A long one that has lost its position has it at the nearest place left."""
        inside = bool(self.holds(asset.position)[0])
        lines = [line for line in (asset.path, *(bar.axis for bar in asset.body)) if len(line) > 1]
        if asset.shape not in LONG or not lines or self.holds([*chain(*lines)]).all():
            return asset if inside or (asset.shape in LONG and lines) else None
        body: list[Bar] = [
            bar.model_copy(update={"axis": piece}) for bar in asset.body if bar.axis for piece in self._pieces(bar.axis)
        ]
        path = max(self._pieces(asset.path), key=len, default=[]) if len(asset.path) > 1 else []
        if not (path if len(asset.path) > 1 else body):
            return None
        points = {name: point for name, point in asset.points.items() if self.holds(point)[0]}
        fields = {"path": path, "body": body, "points": points}
        facts = {name: value for name, value in asset.facts.items() if name not in PROPERTIES}
        if not inside:
            left = np.array(path or [point for bar in body for point in bar.axis])
            position = left[np.linalg.norm(left - asset.position, axis=1).argmin()]
            fields["position"] = tuple(position.tolist())  # type: ignore[assignment]
            if frame and np.isfinite(placed := frame.locate(position[None])[:, 0]).all():
                facts |= place_facts(*placed)
        return asset.model_copy(update=fields | {"facts": facts})

    def _related(self, thing: Asset | Track, ids: set[str]) -> Asset | Track:
        """Without its relations to what is not delivered. An asset whose track is not keeps only its chainage."""
        station = thing.facts.get("station")

        def delivered(other: str) -> str | None:
            if other in self.parts:
                return self.part_at(other, station if isinstance(station, int | float) else -np.inf)
            return other if other in ids else None

        kept = {name: list(filter(None, map(delivered, others))) for name, others in thing.relations.items()}
        return thing.model_copy(update={"relations": {name: others for name, others in kept.items() if others}})

    def _topology(self, topology: Topology, frames: dict[str, TrackFrame], ids: set[str]) -> Topology:
        """The edges as far as they lie inside, each with a new node where it is cut."""
        nodes, edges = list(topology.nodes), list[Edge]()
        ends: dict[tuple[str, str], str] = {}  # by an old edge and one of its nodes, the edge that still ends there
        for old in topology.edges:
            pieces = [(part.id, *self.spans[part.id]) for part in self.parts[old.track]]
            pieces = [each for each in pieces if min(each[2], old.end_station) - max(each[1], old.start_station) > 0.01]
            for number, (part, first, last) in enumerate(pieces):
                edge = old.model_copy(update={"track": part, "id": asset_id(old.id, part) if number else old.id})
                for end, station, sign in ("start", first, 1), ("end", last, -1):
                    if sign * (station - getattr(old, f"{end}_station")) > 0.01:
                        place = frames[old.track].position(station)[0].round(DECIMALS).tolist()
                        nodes.append(Node(id=asset_id(edge.id, f"cut {end}"), position=place, asset=None))
                        edge = edge.model_copy(update={end: nodes[-1].id, f"{end}_station": round(station, 3)})
                    ends[old.id, getattr(edge, end)] = edge.id
                edges.append(edge)
        links = [
            link.model_copy(update={"edges": tuple(ends[edge, link.node] for edge in link.edges)})
            for link in topology.links
            if all((edge, link.node) in ends for edge in link.edges)
        ]
        used = {node for _, node in ends}
        nodes = [each if each.asset in ids else each.model_copy(update={"asset": None}) for each in nodes]
        return Topology(nodes=[each for each in nodes if each.id in used], edges=edges, links=links)
