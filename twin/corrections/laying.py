"""Track that the owner lays where no survey measured it, and two tracks made one."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from ontology.alignment import Floats, stations_of
from ontology.errors import RailtwinError
from ontology.model import Track, TrackUncertainty
from twin.detect.tracks.measured import NARROW, USUAL_HEADS
from twin.detect.tracks.smoother import STEP
from twin.fit import fit_alignment
from twin.geometry.track_frame import frame_of, hermite
from twin.geometry.track_parts import DECIMALS, part_of, spanning, turned

DRAWN = 0.25, 0.1, 0.02, 0.05  # m: the sigmas of the place, height, gauge and cant of track that nobody measured
BRIDGE_SIGMA = 0.002  # m that those grow by with each metre from the nearest measured vertex
SHARPEST = math.radians(45)  # between the way to another track's end and either's heading; a tram turns so in 15 m
LONGEST_GAP = 1000.0  # m, as for the chainage
TANGENT = 2.0  # m at a track's end that give its direction


def drawn(identity: str, name: str, path: Floats, gauge: float, tangent: Floats | None = None) -> Track:
    """A track on the cubic spline through `path` (n, 3), with no cant. It may have to start along a unit `tangent`."""
    along = stations_of(path)
    spline = CubicSpline(along, path, bc_type=("not-a-knot" if tangent is None else (1, tangent), "not-a-knot"))
    points = spline(np.linspace(0, along[-1], math.ceil(along[-1] / STEP) + 1)).round(DECIMALS)
    count, sigma = len(points), np.tile(DRAWN, (len(points), 1))
    return Track(
        id=identity,
        name=name,
        confidence=1.0,
        nominal_gauge=gauge,
        head_width=USUAL_HEADS[gauge > NARROW],
        head_width_basis="assumed",
        centreline=points.tolist(),
        gauge=[gauge] * count,
        cant=[0.0] * count,
        basis=["bridged"] * count,
        dates=[None] * count,
        uncertainty=TrackUncertainty(**dict(zip(TrackUncertainty.model_fields, sigma.T.tolist(), strict=True))),
        alignment=fit_alignment(points, np.zeros(count), sigma[:, :3] / 100),  # it is to follow what was drawn
    )


def outwards(track: Track) -> Floats:
    """(3,): the direction in which a track's last end points, a metre long in plan."""
    end = np.array(track.centreline[-1 - round(TANGENT / STEP) :])
    chords = np.diff(end[[0, len(end) // 2, -1]], axis=0)
    if len(end) < 3:
        return chords[1] / np.hypot(*chords[1, :2])
    before, last = chords / np.hypot(*chords.T[:2])[:, None]
    way = last + (last - before) / 2  # a chord points as its middle does
    return way / np.hypot(*way[:2])


def ends_nearer(track: Track, point: Floats) -> bool:
    """Whether a track's last end is nearer to a point than its first."""
    return math.dist(track.centreline[-1][:2], point[:2]) <= math.dist(track.centreline[0][:2], point[:2])


def joined(track: Track, other: Track, where: str) -> Track:
    """A track that goes on, from the nearer of its ends, into another. It keeps its stations, and gets a new alignment.

    A gap is bridged by a cubic that meets both their headings. Where they overlap, `track` holds.
    """
    on = np.flatnonzero(abs(frame_of(track).locate(np.array(other.centreline))[1]) < track.nominal_gauge / 2)
    if len(on) > len(other.centreline) - 3:
        return track
    if len(on):  # from the end that has more of it left
        ahead = len(other.centreline) - 1 - on[-1] >= on[0]
        stations = frame_of(other).stations
        other = part_of(other, stations[on[-1] + 1]) if ahead else part_of(other, last=stations[on[0] - 1])
    ends = np.array([[each.centreline[0][:2], each.centreline[-1][:2]] for each in (track, other)])
    own, others = divmod(int(np.linalg.norm(ends[0, :, None] - ends[1], axis=2).argmin()), 2)
    whole = _appended(track if own else turned(track), turned(other) if others else other, where)
    if own:
        return whole
    whole = turned(whole)
    return _restationed(whole, frame_of(track).length - frame_of(whole).length)


def refuse_unless_ahead(track: Track, place: Floats, where: str, direction: Floats | None = None) -> None:
    """Refuse a place to which no track could run on from a track's last end, there to point in a unit `direction`."""
    start, ahead = np.array(track.centreline[-1][:2]), outwards(track)[:2]
    gap = math.dist(start, place[:2])
    way = (place[:2] - start) / gap if gap > 2 * STEP else ahead
    if gap > LONGEST_GAP or min(way @ ahead, 1 if direction is None else way @ direction[:2]) < math.cos(SHARPEST):
        raise RailtwinError(
            f"{where}: no track could run from the end of {track.name} at {start[0]:.1f}, {start[1]:.1f} on to "
            f"{place[0]:.1f}, {place[1]:.1f}; give what lies ahead of that end, within {LONGEST_GAP:.0f} m"
        )


def _appended(track: Track, other: Track, where: str) -> Track:
    start, end = np.array(track.centreline[-1]), np.array(other.centreline[0])
    tangents, gap = np.array([outwards(track), -outwards(turned(other))]), math.dist(start[:2], end[:2])
    refuse_unless_ahead(track, end, where, tangents[1])
    shares = np.linspace(0, 1, max(round(gap / STEP), 1) + 1)[1:-1]
    skipped, count = int(gap < STEP / 2), len(shares)

    def blended(ours: Sequence[float], theirs: Sequence[float], more: Floats | float = 0.0) -> list[float]:
        between = ours[-1] + shares * (theirs[0] - ours[-1]) + more
        return [*ours, *between.round(DECIMALS).tolist(), *theirs[skipped:]]

    bridge = hermite(start, end, gap * tangents, shares[:, None]).round(DECIMALS)
    unsure = BRIDGE_SIGMA * gap * np.minimum(shares, 1 - shares)
    sigmas = {
        name: blended(ours, getattr(other.uncertainty, name), unsure.clip(0, most))
        for (name, ours), most in zip(track.uncertainty, DRAWN, strict=True)
    }
    days = [each.dates or [None] * len(each.cant) for each in (track, other)]
    whole = track.model_copy(
        update={
            "centreline": [*track.centreline, *map(tuple, bridge.tolist()), *other.centreline[skipped:]],
            "kept_along": [],
            "gauge": blended(track.gauge, other.gauge),
            "cant": blended(track.cant, other.cant),
            "basis": [*track.basis, *["bridged"] * count, *other.basis[skipped:]],
            "dates": [*days[0], *days[0][-1:] * count, *days[1][skipped:]],
            "uncertainty": TrackUncertainty.model_validate(sigmas),
        }
    )
    frame = frame_of(whole)
    other = _restationed(other, float(frame.stations[-1] - frame_of(other).stations[-1]))
    whole.trackform = [*track.trackform, *other.trackform]
    if track.rails and other.rails and track.rails.section == other.rails.section:
        whole.rails = track.rails.model_copy(update={"wear": [*track.rails.wear, *other.rails.wear]})
    sigma = np.array([sigmas[name] for name in ("lateral", "vertical", "cant")]).T
    whole.alignment = fit_alignment(frame.points, np.array(whole.cant), sigma)
    return whole


def _restationed(track: Track, by: float) -> Track:
    """The same track, with `by` m added to all its stations."""
    fields = {
        "start_station": round(track.start_station + by, DECIMALS),
        "trackform": [spanning(each, each.start + by, each.end + by) for each in track.trackform],
    }
    if track.rails:
        wear = [spanning(each, each.start + by, each.end + by) for each in track.rails.wear]
        fields["rails"] = track.rails.model_copy(update={"wear": wear})
    return track.model_copy(update=fields)
