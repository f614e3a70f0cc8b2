"""From points to detections: candidates, pieces, whole cables, their spans, and what is measured on them."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ontology.detections import Bar, Detection, Fact, track_key
from twin.detect.cables import view
from twin.detect.cables.arcs import Ints
from twin.detect.cables.candidates import OVER, find_candidates
from twin.detect.cables.hangers import find_hangers
from twin.detect.cables.joining import join
from twin.detect.cables.placing import HEADROOM, OverTrack, beneath, followed, over_tracks
from twin.detect.cables.spans import SHORTEST_SPAN, VERTEX, Cable, fit_cable
from twin.detect.cables.supports import SUPPORT, abreast
from twin.detect.cables.tracing import LONG, trace
from twin.detect.site import Site
from twin.geometry.places import points
from twin.geometry.track_frame import TrackFrame

# A candidate lies off its wire by the wire's radius and the laser's spot, and by the scan's noise.
GATE, GATE_SIGMAS = 0.04, 3.5  # m, and multiples of the noise on the rails
GATE_HOLDS = 0.75  # share of the tracks' length that is no noisier: too narrow a gate splits a wire lengthwise
GATE_RANGE = 0.07, 0.16  # m: passes misfit by the first; over the second, an overlap's wires would run together
HANGER_WIDTH = 0.005  # m, assumed


def find_cables(site: Site) -> list[Detection]:
    """The detections of the shapes Cable and Hanger."""
    cables = _cables(site)
    if not cables:
        return []
    frames = [TrackFrame(cable.path, 2 * OVER, 2 * HEADROOM[1]) for cable in cables]
    under = list(beneath(frames))
    _share_supports(cables, frames, under)
    lines = [cable.path for cable in cables]
    over, beside = list(over_tracks(lines, site.tracks)), abreast(lines, [cable.supports for cable in cables])
    detections = list(
        site.pool.priority_map(partial(_detection, site), range(len(cables)), cables, frames, over, under)
    )
    for i, (detection, placed, others) in enumerate(zip(detections, over, beside, strict=True)):
        links = {
            "runsOver": [track_key(track) for track in followed(placed.track)],
            "hangsAbove": [_key(other) for other in followed(under[i])],
            "supportedAbreastOf": [_key(other) for other in others],
        }
        detection.links = {name: keys for name, keys in links.items() if keys}
    return detections + _hangers(site, cables, frames, under)


def _cables(site: Site) -> list[Cable]:
    """The fitted cables, lifted to their axes, each running as its nearest track does, and sorted by station."""
    noises, lengths = zip(*((track.noise, len(track.cant)) for track in site.tracks), strict=True)
    noise = np.quantile(np.repeat(noises, lengths), GATE_HOLDS)
    gate = float(np.clip(GATE + GATE_SIGMAS * noise, *GATE_RANGE))
    [(long, short)] = site.pool.priority_map(trace, [find_candidates(site)], [gate])
    wires = join(long, short, gate, site.pool.priority_map)
    fitted = site.pool.priority_map(partial(fit_cable, gate=gate), wires)
    cables = [cable for cable in fitted if cable]
    if not cables:
        return []
    lift = view.SURFACE * view.RADIUS * (1 if view.seen_from_below(site) else -1)
    middles = np.array([cable.path[len(cable.path) // 2 :][:2] for cable in cables])
    (tracks, here), (_, next_) = (site.network.nearest(middles[:, k]) for k in (0, 1))
    for cable, backwards in zip(cables, next_[0] < here[0], strict=True):
        cable.path[:, 2] += lift
        if backwards:
            cable.path, cable.supports = cable.path[::-1], len(cable.path) - 1 - cable.supports[::-1]
    return [cables[i] for i in np.lexsort((here[2], here[0] // SHORTEST_SPAN, tracks)) if tracks[i] >= 0]


def _share_supports(cables: list[Cable], frames: list[TrackFrame], under: list[Ints]) -> None:
    """Give a wire the supports of the one that it hangs from, as it may pass them with no kink of its own."""
    for upper, lowers in zip(list(cables), under, strict=True):
        for i in followed(lowers):
            stations = frames[i].locate(upper.path[upper.supports[lowers[upper.supports] == i]])[0]
            at, own = np.searchsorted(frames[i].stations[:-2], stations - VERTEX / 2).clip(min=1), cables[i].supports
            new = np.searchsorted(own, at - SHORTEST_SPAN / 2) == np.searchsorted(own, at + SHORTEST_SPAN / 2)
            cables[i] = replace(cables[i], supports=np.sort(np.r_[own, at[new]]))


def _detection(site: Site, i: int, cable: Cable, frame: TrackFrame, over: OverTrack, under: Ints) -> Detection:
    line, cable_sigma = points(cable.path), float(np.hypot(cable.uncertainty, view.SURFACE_SIGMA))
    facts = {"length": frame.length, "seenShare": cable.seen} | _span_facts(cable, frame) | _track_facts(cable, over)
    counted = over.track >= 0 if "wireHeight" in facts else slice(None)
    facts["aboveCableShare"] = float(np.mean(under[counted] >= 0))
    facts["aloneShare"] = view.alone_share(site.tiles.cloud(), cable)
    if (clearance := view.ground_clearance(site.tiles.cloud(), cable)) is not None:
        facts["groundClearance"] = clearance
    sigmas = dict.fromkeys(("sag", "wireHeight", "undersideHeight", "leastUndersideHeight"), cable_sigma)
    if tracks := followed(over.track):
        track = site.tracks[tracks[0]]
        lateral, vertical, _, cant = np.median(track.sigma, axis=0)
        swing = cant * facts["wireHeight"] / track.nominal_gauge
        sigmas = {name: cable_sigma if name == "sag" else float(np.hypot(cable_sigma, vertical)) for name in sigmas}
        sigmas |= dict.fromkeys(("stagger", "greatestStagger"), float(np.linalg.norm([cable_sigma, lateral, swing])))
    return Detection(
        key=_key(i),
        shape="Cable",
        position=line[len(line) // 2],
        path=line,
        points={f"{SUPPORT} {number}": line[vertex] for number, vertex in enumerate(cable.supports, 1)},
        body=[Bar(axis=line, width=2 * view.RADIUS, depth=2 * view.RADIUS, round=True)],
        facts=_rounded(facts) | {"supportCount": len(cable.supports)},
        confidence=round(cable.seen * -np.expm1(-frame.length / LONG), 2),
        uncertainty=round(cable_sigma, 4),
        fact_uncertainty={name: round(sigma, 4) for name, sigma in sigmas.items() if name in facts},
    )


def _span_facts(cable: Cable, frame: TrackFrame) -> dict[str, float]:
    """The lengths and median sag of the whole spans. With none, the sag is that of the longest part seen."""
    spans, facts = list(pairwise(cable.supports)), {}
    if spans:
        lengths = np.diff(frame.stations[cable.supports])
        facts = {"meanSpan": lengths.mean(), "shortestSpan": lengths.min(), "longestSpan": lengths.max()}
    else:
        spans = [max(pairwise([0, *cable.supports, len(cable.path) - 1]), key=lambda span: span[1] - span[0])]
    z = cable.path[:, 2]
    sags = [np.interp((a + b) // 2, (a, b), (z[a], z[b])) - z[(a + b) // 2] for a, b in spans]
    return facts | {"sag": float(np.median(sags))}


def _track_facts(cable: Cable, over: OverTrack) -> dict[str, float]:
    on = over.track >= 0
    facts = {"overTrackShare": float(on.mean())}
    if on.any():
        height = float(np.median(over.height[on]))
        facts |= {"wireHeight": height, "undersideHeight": height - view.RADIUS}
        facts["leastUndersideHeight"] = over.height[on].min() - view.RADIUS
    if len(staggers := abs(over.stagger[cable.supports[on[cable.supports]]])):
        facts |= {"stagger": float(np.median(staggers)), "greatestStagger": staggers.max()}
    return facts


def _hangers(site: Site, cables: list[Cable], frames: list[TrackFrame], under: list[Ints]) -> list[Detection]:
    pairs = [(upper, lower) for upper, lowers in enumerate(under) for lower in followed(lowers)]
    jobs = [(cables[upper], frames[lower], np.flatnonzero(under[upper] == lower)) for upper, lower in pairs]
    detections: list[Detection] = []
    found = site.pool.map(partial(find_hangers, site.tiles), *zip(*jobs, strict=True))
    for (upper, lower), hangers in zip(pairs, found, strict=True):
        for ends, count in hangers:
            line = points(ends)
            hanger = Detection(
                key=f"hanger {len(detections) + 1}",
                shape="Hanger",
                position=line[0],
                path=line,
                body=[Bar(axis=line, width=HANGER_WIDTH, depth=HANGER_WIDTH, round=True)],
                facts=_rounded({"height": ends[1, 2] - ends[0, 2]}),
                links={"upperCable": [_key(upper)], "lowerCable": [_key(lower)]},
                confidence=round(1 - 1 / count, 2),
                uncertainty=round(float(np.hypot(cables[upper].noise / count**0.5, view.SURFACE_SIGMA)), 4),
            )
            detections.append(hanger)
    return detections


def _key(index: int) -> str:
    return f"cable {index + 1}"


def _rounded(facts: dict[str, float]) -> dict[str, Fact]:
    return {name: round(float(value), 4) for name, value in facts.items()}
