"""The network as nodes and edges, and which edge leads to which."""

import math
from collections import defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ontology.detections import asset_id, track_key
from ontology.model import Assets, Edge, Link, Node, Topology
from twin.detect.network.junctions import fork_key, intersection_key
from twin.detect.network.meetings import END_TO_END, Fork, Meetings
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import TrackFrame

SAME_NODE = 1.0  # m along a track within which toes are one place, as in a three-way turnout


class EdgeEnd(NamedTuple):
    """An edge's end at a node."""

    edge: str
    at_start: bool
    track: int


def build_topology(twin_id: str, frames: list[TrackFrame], meetings: Meetings, assets: Assets) -> Topology:
    """The tracks as edges, cut at toes and diamonds. A train keeps to its track, or takes a branch from its toe."""
    forks = meetings.forks
    cuts, same = _cuts(frames, meetings)
    owners: dict[str, str | None] = {each.id: each.id for each in (*assets.switches, *assets.crossings)}
    forks_by_id = {asset_id(twin_id, fork_key(fork)): fork for fork in forks}
    owners |= {id_: _slip_of(fork, frames, assets) for id_, fork in forks_by_id.items() if id_ not in owners}
    nodes: dict[str, Node] = {}
    edge_ends: dict[str, list[EdgeEnd]] = defaultdict(list)
    edges = []
    for i, frame in enumerate(frames):
        for station, key in cuts[i]:
            x, y, z = frame.position(np.array([station]), 0.0)[0].round(4).tolist()
            owner = owners.get(asset_id(twin_id, key))
            nodes.setdefault(key, Node(id=asset_id(twin_id, f"node: {key}"), position=(x, y, z), asset=owner))
        for number, ((first, start), (last, end)) in enumerate(pairwise(cuts[i]), 1):
            edge = Edge(
                id=asset_id(twin_id, f"edge {number} of {track_key(i)}"),
                track=assets.tracks[i].id,
                start=nodes[start].id,
                end=nodes[end].id,
                start_station=round(first, 3),
                end_station=round(last, 3),
            )
            edges.append(edge)
            edge_ends[start].append(EdgeEnd(edge.id, True, i))
            edge_ends[end].append(EdgeEnd(edge.id, False, i))
    # A branch that leaves onwards is entered from the parent's edge that ends at the toe.
    entries = {(same[fork_key(fork)], fork.branch, fork.parent, not fork.onwards) for fork in forks}
    links = [
        Link(
            node=nodes[key].id,
            edges=(one.edge, other.edge),
            at_start=(one.at_start, other.at_start),
            navigable=one.track == other.track
            or (len(meeting) == 2 and key not in same)
            or any((key, a.track, b.track, b.at_start) in entries for a, b in ((one, other), (other, one))),
        )
        for key, meeting in edge_ends.items()
        for one, other in combinations(meeting, 2)
    ]
    return Topology(nodes=list(nodes.values()), edges=edges, links=links)


def _cuts(frames: list[TrackFrame], meetings: Meetings) -> tuple[list[list[tuple[float, str]]], dict[str, str]]:
    """Each track's nodes from end to end, as station and key; and the key of the node at each toe and diamond."""
    stops: list[list[tuple[float, str]]] = [[] for _ in frames]
    for fork in meetings.forks:
        stops[fork.parent].append((fork.station, fork_key(fork)))
    for each in meetings.intersections:
        for track, station in zip(each.tracks, each.stations, strict=True) if each.level else ():
            stops[track].append((station, intersection_key(each)))
    same = {key: key for track_stops in stops for _, key in track_stops}
    for track_stops in stops:
        for (before, first), (after, second) in pairwise(sorted(track_stops)):
            if after - before < SAME_NODE:
                same[second] = same[first]
    toes = {(fork.branch, fork.at_start): same[fork_key(fork)] for fork in meetings.forks}
    loose = [((i, first), frame.points[first - 1]) for i, frame in enumerate(frames) for first in (True, False)]
    loose = [each for each in loose if each[0] not in toes]
    places = np.reshape([place for _, place in loose], (-1, 3))
    for i, j in sorted(zip(*close_pairs(places, places, END_TO_END), strict=True)):
        (one, place), (other, there) = loose[i], loose[j]
        if one[0] < other[0] and math.dist(place, there) < END_TO_END:
            toes[one] = toes[other] = f"joint of {one} and {other}"
    cuts = []
    for i, frame in enumerate(frames):
        inner = {same[key]: station for station, key in sorted(stops[i])}
        start, end = toes.get((i, True), f"start of {track_key(i)}"), toes.get((i, False), f"end of {track_key(i)}")
        if frame.length > 4 * SAME_NODE and math.dist(*frame.points[[0, -1]]) < SAME_NODE and (i, False) not in toes:
            end = start  # a ring
        cuts.append([(0.0, start), *((station, key) for key, station in inner.items()), (frame.length, end)])
    return cuts, same


def _slip_of(fork: Fork, frames: list[TrackFrame], assets: Assets) -> str | None:
    """The id of the crossing, if any, whose slip this fork starts."""
    curve = frames[fork.branch]
    middle = curve.points[len(curve.points) // 2]
    return next((each.id for each in assets.crossings if math.dist(each.position, middle) < curve.length / 2), None)
