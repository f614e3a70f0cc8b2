"""The network as nodes and edges, and which edge leads to which."""

from collections import defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ontology.findings import asset_id, track_key
from ontology.model import Assets, Edge, Link, Node, Topology
from twin.detect.path import Path
from twin.network.junctions import fork_key, intersection_key
from twin.network.meetings import find_forks, find_intersections

SAME_NODE = 1.0  # m along a track within which toes are one place, as in a three-way turnout


class Arm(NamedTuple):
    """An edge's end at a node."""

    edge: str
    at_start: bool
    track: int


def build_topology(twin_id: str, paths: list[Path], assets: Assets) -> Topology:
    """Tracks are cut at toes and diamonds. A train keeps to its track there, or takes a branch from before the toe."""
    forks = find_forks(paths)
    stops: list[list[tuple[float, str]]] = [[] for _ in paths]  # by track: (station, the node's key)
    for fork in forks:
        stops[fork.parent].append((fork.station, fork_key(fork)))
    for each in find_intersections(paths):
        for track, station in zip(each.tracks, each.stations, strict=True) if each.level else ():
            stops[track].append((station, intersection_key(each)))
    merged: dict[str, str] = {}
    for track_stops in stops:
        track_stops.sort()
        for (before, first), (after, second) in pairwise(track_stops):
            if after - before < SAME_NODE:
                merged[second] = merged.get(first, first)
    ends = {(fork.branch, fork.at_start): fork_key(fork) for fork in forks}
    owners = {
        fork: crossing.id
        for crossing in assets.crossings
        for fork in [crossing.id, *crossing.relations.get("hasFork", [])]
    }
    owners |= {switch.id: switch.id for switch in assets.switches}

    topology, arms, nodes = Topology(), defaultdict[str, list[Arm]](list), {}
    for i, path in enumerate(paths):
        start, end = (
            ends.get((i, at_start), f"{name} of {track_key(i)}") for at_start, name in ((True, "start"), (False, "end"))
        )
        inner = [(station, key) for station, key in stops[i] if key not in merged]
        cuts = [(station, merged.get(key, key)) for station, key in [(0.0, start), *inner, (path.length, end)]]
        for station, key in cuts:
            x, y, z = path.beside(np.array([station]), 0.0)[0].round(4).tolist()
            node = Node(
                id=asset_id(twin_id, f"node: {key}"), position=(x, y, z), asset=owners.get(asset_id(twin_id, key))
            )
            nodes.setdefault(key, node)
        for number, ((first, one), (last, other)) in enumerate(pairwise(cuts), 1):
            edge = Edge(
                id=asset_id(twin_id, f"edge {number} of {track_key(i)}"),
                track=assets.tracks[i].id,
                start=nodes[one].id,
                end=nodes[other].id,
                start_station=round(first, 3),
                end_station=round(last, 3),
            )
            topology.edges.append(edge)
            arms[one].append(Arm(edge.id, True, i))
            arms[other].append(Arm(edge.id, False, i))
    topology.nodes = list(nodes.values())

    # A branch is entered from the parent's edge that ends at the toe if it leaves onwards, else from the one that starts.
    entries = {(merged.get(fork_key(f), fork_key(f)), f.branch, f.parent, not f.onwards) for f in forks}
    for key, node_arms in arms.items():
        for one, other in combinations(node_arms, 2):
            turns_off = any((key, a.track, b.track, b.at_start) in entries for a, b in ((one, other), (other, one)))
            topology.links.append(
                Link(
                    node=nodes[key].id,
                    edges=(one.edge, other.edge),
                    at_start=(one.at_start, other.at_start),
                    navigable=one.track == other.track or turns_off,
                )
            )
    return topology
