"""One wire against the survey. It is judged at its supports, as it sags with the heat and swings with the wind."""

from collections.abc import Sequence

import numpy as np

from ontology.alignment import Floats
from ontology.changes import Change
from ontology.model import Asset
from twin.change.state import Sync
from twin.change.visibility import CRISP
from twin.geometry.pairing import Pairing, creep, runs, since, widened, within
from twin.geometry.places import DECIMALS, carried, points
from twin.geometry.statistics import AS_GOOD, SURE
from twin.geometry.track_frame import TrackFrame

LEAST_MOVE = 0.03  # m; height and stagger are set to about this
SLACK = 0.1  # m that a contact wire may move between supports before it counts; other wires are free to
AT_SUPPORT = 2.0  # m along the wire
HELD = 8.0  # m from a mast that changed, within which a support goes with it
END = 6.0  # m from where either survey loses a wire, within which its line is unsure
FRINGE = 0.25  # of the level of detection, down to which a stretch that moved is followed
WHOLE = 0.9  # of a wire that a survey must see for its facts to stand for all of it
THINNER = 9.0  # times the rails' sigma that a wire may be off at one place, with an eightieth of a track's points
ONE_PLACE = 60.0  # m, a span: wires of one catenary that moved within it are one change


def kin_of(wire: Asset) -> list[str]:
    """The wires that it hangs from or over."""
    return [each for name in ("hangsAbove", "carries") for each in wire.relations.get(name, [])]


def compare_wire(sync: Sync, wire: Asset, frame: TrackFrame, found: Pairing, theirs: Sequence[Asset]) -> None:
    """Note each stretch that moved since it was last reported, and move the twin's wire onto the survey's."""
    crept = creep(frame, sync.references.get(wire.id))
    pairing = since(found, frame, crept)
    stations, paired = frame.stations, pairing.partner >= 0
    their_sigma = np.array([each.uncertainty for each in theirs])[pairing.partner]
    sigma = np.hypot(np.hypot(wire.uncertainty, their_sigma), sync.registration.sigma_at(frame.points).max(1))
    least = max(LEAST_MOVE, SURE * THINNER * min(max(sync.rail_sigmas), CRISP))
    lods, sizes = np.maximum(SURE * sigma, least), np.nan_to_num(np.hypot(pairing.left, pairing.shift[:, 2]))
    supports = frame.locate(np.array(list(wire.points.values())).reshape(-1, 3))[0]
    held = np.zeros(len(stations), bool)
    held[stations.searchsorted(supports[np.isfinite(supports)]).clip(0, len(held) - 1)] = True
    sure = ~widened(~paired | (stations == 0) | (stations == stations[-1]), stations, END)
    clear = within(runs(sizes > lods, stations, AT_SUPPORT * 2), stations) & sure
    clear &= held | ((getattr(wire, "role", "") == "contact") & (sizes > lods + SLACK))
    stretches = [each for each in runs(sizes > FRINGE * lods, stations, gap=END) if clear[each].any()]
    entries = []
    for each in stretches:
        entries.append(_tell(sync, wire, frame, pairing, each, np.where(clear, sizes, 0), held, lods))
    reported = within(stretches, stations, 2 * END) & paired
    anew = reported | (paired & (their_sigma < wire.uncertainty / AS_GOOD))  # moves there count from this survey on
    sync.references[wire.id] = points(frame.points + np.where(anew[:, None], found.shift, -crept))
    taken = reported | (paired & (their_sigma <= AS_GOOD * wire.uncertainty))
    if taken.any():
        source = theirs[int(np.bincount(pairing.partner[paired]).argmax())]
        _follow(sync, wire, frame, np.where(taken[:, None], found.shift, 0), source, float(taken.mean()))
        for dropper in _hung(sync, wire):
            along = frame.locate(np.array(dropper.path))[0]
            for each, entry in zip(stretches, entries, strict=True):
                if (stations[each.start] < along).any() and (along < stations[each.stop - 1]).any():
                    entry.parts += [dropper.id] * (dropper.id not in entry.parts)


def _tell(
    sync: Sync,
    wire: Asset,
    frame: TrackFrame,
    pairing: Pairing,
    each: slice,
    sizes: Floats,
    held: np.ndarray,
    lods: Floats,
) -> Change:
    """Note a stretch that moved. Supports join their mast's entry, and a messenger joins its contact wire's."""
    at = each.start + np.flatnonzero(sizes[each] * (held[each] if (held & (sizes > 0))[each].any() else 1))
    masts = [c for c in sync.changes if c.kind == "mast" and c.change != "unobserved"]
    feet = np.array([c.position for c in masts]).reshape(-1, 3)
    away = np.linalg.norm(frame.points[at, None, :2] - feet[:, :2], axis=2)
    own = at[~(away < HELD).any(1)]
    if not len(own):
        entry = masts[int(away.min(0).argmin())]
    else:
        peak = own[sizes[own].argmax()]
        place, kin = frame.points[peak] + pairing.shift[peak], kin_of(wire)
        near = (c for c in sync.changes if c.change == "moved" and c.asset in kin)
        if not (found := next((c for c in near if np.linalg.norm(place - c.position) < ONE_PLACE), None)):
            facts = {
                "sideways": abs(pairing.left[peak]),
                "rise": pairing.shift[peak, 2],
                "length": np.ptp(frame.stations[each]),
            }
            facts = {name: round(float(value), DECIMALS) for name, value in facts.items()}
            return sync.tell(
                "moved", wire, place, size=sizes[peak], level_of_detection=lods[peak], unit="m", facts=facts
            )
        entry = found
    entry.parts += [wire.id] * (wire.id not in entry.parts)
    return entry


def _hung(sync: Sync, wire: Asset) -> list[Asset]:
    """The droppers on a wire, where the survey reached."""
    hangers = (each for each in sync.assets.values() if each.shape == "Hanger" and each.id not in sync.later.beyond)
    return [each for each in hangers if any(wire.id in ids for ids in each.relations.values())]


def _follow(sync: Sync, wire: Asset, frame: TrackFrame, shifts: Floats, source: Asset, share: float) -> None:
    """Move a wire, and the ends of the droppers that are on it."""

    def move(places: Floats) -> Floats:
        along, left, up = frame.locate(places)
        on = np.hypot(left, up) < 0.1
        places = places.copy()
        places[on] += frame.sample(shifts, along[on])
        return places

    def move_all(places: Floats) -> Floats:
        ends = np.linalg.norm(places[:, None] - frame.points[[0, -1]], axis=2).argmin(1) * frame.length
        along = frame.locate(places)[0]
        return places + frame.sample(shifts, np.where(np.isnan(along), ends, along))

    for asset in [*carried([wire], move_all), *carried(_hung(sync, wire), move)]:
        sync.assets[asset.id] = asset
    kept, facts = sync.assets[wire.id], dict(wire.facts)
    if share > WHOLE:
        facts |= {name: value for name, value in source.facts.items() if name not in ("length", "supportCount")}
        kept.fact_uncertainty, kept.uncertainty = source.fact_uncertainty, source.uncertainty
    for name, worse in (("leastUndersideHeight", min), ("greatestStagger", max)) if share <= WHOLE else ():
        if name in facts and name in source.facts:
            facts[name] = worse(facts[name], source.facts[name])
    kept.facts, kept.date = facts, source.date if share > WHOLE else wire.date
    sync.renewed.add(wire.id)
