"""The cross-sections that are drawn: at even chainages and at each structure, through the tracks that lie abreast."""

from collections.abc import Iterator

import numpy as np

from exporters.drawings.cross_sections import Cut, TrackCut
from ontology.inspection import Quantity
from twin.deliver.places import Delivery
from twin.measure.judge import with_interval
from twin.measure.lines import Line
from twin.measure.readings import NEXT, nearest

STRUCTURES = (
    *("overbridge", "underbridge", "truss_bridge", "tunnel", "flyover", "level_crossing", "platform", "canopy"),
    *("gantry", "signal_gantry", "portal", "noise_barrier"),
)
WIDEST = 10.0  # m between the outer tracks of one section, so that it fits its frame at 1:100
PARALLEL = 0.3  # rad between tracks that share a section


def cuts_of(delivery: Delivery) -> list[Cut]:
    """In the order of chainage. A structure is cut where it comes nearest to the outline, or else in its middle."""
    cuts, drawn = [], set[tuple[str, str]]()
    for line in delivery.lines:
        running, along = delivery.even(line, "section")
        places = [
            (at, "", line.track.ruler.text(each)) for each, at in zip(running.tolist(), along.tolist(), strict=True)
        ]
        for at, name, key in [*places, *_structures(delivery, line)]:
            if (line.track.id, key) not in drawn and (members := list(_abreast(delivery, line, at, drawn, key))):
                chainage = str(delivery.place(line, at)[1])
                title = ", ".join(filter(None, [line.track.ruler.line, chainage, name]))
                cuts.append(((line.track.ruler.line, float(line.frame.sample(line.chainage, at))), Cut(title, members)))
    return [cut for _, cut in sorted(cuts, key=lambda each: each[0])]


def _structures(delivery: Delivery, line: Line) -> Iterator[tuple[float, str, str]]:
    """The place, the name and the id of each that is over, under or beside a line."""
    own = {line.track.id, *(part.id for part in (delivery.boundary.parts[line.track.id] if delivery.boundary else ()))}
    clearance = next(delivery.readings(line, "clearance"), None)
    for each in delivery.assets.objects:
        if each.kind in STRUCTURES and any(own.intersection(ids) for ids in each.relations.values()):
            at = float(line.extents([each])[0, 0].mean())
            if clearance and clearance.things:
                near = (np.array(clearance.things) == each.id) & delivery.delivers(line, clearance.along)
                if (near := near & np.isfinite(clearance.values)).any():
                    at = float(clearance.along[near][clearance.values[near].argmin()])
            if 0 < at < line.frame.length and delivery.delivers(line, np.array(at)):
                yield at, each.name, each.id


def _abreast(delivery: Delivery, first: Line, at: float, drawn: set[tuple[str, str]], key: str) -> Iterator[TrackCut]:
    """The tracks of one section, which are added to those `drawn` for `key`."""
    origin, heading, sides = first.frame.position(at), first.frame.sample(first.frame.headings, at), [0.0]
    quantities = delivery.inspected.inspection.criteria.quantities()
    for line in [first, *(each for each in delivery.lines if each is not first and each.frame.near(first.frame))]:
        along, left, up = (at, 0.0, 0.0) if line is first else line.frame.locate_smoothly(origin)[:, 0].tolist()
        if not np.isfinite(along) or (line.track.id, key) in drawn or not delivery.delivers(line, np.array(along)):
            continue
        turn = np.angle(np.exp(1j * (line.frame.sample(line.frame.headings, along) - heading)))
        if abs(turn) < PARALLEL and np.ptp([*sides, left]) <= WIDEST:
            if section := delivery.inspected.sections[line.track.id].at(along, ""):
                sides.append(left)
                drawn.add((line.track.id, key))
                values = {
                    name: _value(delivery, line, name, quantities[name], line.along(section.station))
                    for name in ("gauge", "cant", "clearance")
                }
                yield TrackCut(line.track.name, section, (left, -up), list(_wires(delivery, line, along)), **values)
            elif line is first:
                return


def _wires(delivery: Delivery, line: Line, along: float) -> Iterator[tuple[float, float]]:
    """To the right of and above a line."""
    for each in delivery.readings(line, "wire_height"):
        if each.spots is not None and nearest(each.along, np.array([along]), 2 * NEXT)[0] >= 0:
            left, up = (float(np.interp(along, each.along, row)) for row in each.spots)
            yield -left, up


def _value(delivery: Delivery, line: Line, name: str, quantity: Quantity, along: float) -> str:
    """A value with its interval, or nothing."""
    for readings in delivery.readings(line, name):
        (i,) = nearest(readings.along, np.array([along]), NEXT)
        if i >= 0 and np.isfinite(readings.values[i]):
            estimate = " (estimate)" if readings.estimated is not None and readings.estimated[i] else ""
            return with_interval(quantity, readings.values[i], readings.sigma[i]) + estimate
    return ""
