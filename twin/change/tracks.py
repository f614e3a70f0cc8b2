"""The twin's tracks after a survey: compared, extended, cut where they were lifted, and joined by new ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from ontology.columns import column
from ontology.model import Assets, Track
from twin.change import designs
from twin.change.courses import BASIS, DATE, Course, course_of, partners_rows
from twin.change.lifted import PIECE, bare
from twin.change.slews import Coverage, compare_track, span
from twin.change.state import Sync
from twin.change.visibility import DENSE
from twin.detect.network.meetings import LEVEL, TOUCHING
from twin.detect.tracks.measured import BRIDGED, MEASURED, SHORTEST_TRACK
from twin.geometry.pairing import (
    PARALLEL,
    REALIGNED,
    TRACK_REACH,
    Mask,
    Spare,
    counterparts,
    distance,
    nearby,
    pair,
    runs,
    spares,
    subdivided,
    within,
)
from twin.geometry.places import DECIMALS
from twin.geometry.plan_index import close_pairs
from twin.geometry.track_frame import TrackFrame

UNDER_VEHICLE = 1.0  # m from a vehicle's line within which a track lies under it
MOSTLY = 0.5  # of a track that a survey must measure for its gauge and its reasons to stand for all of it
CROWDED = 2.2  # m between two tracks within which their rails run among each other
SHORTEST_GAP = 8.0  # m of track, the least that is called unobserved or removed: ends and crossings vary by less
SHORTEST_EXTENSION = 2.0  # m; two surveys of one stretch end this far apart
TAPER = 10.0  # m over which a step between the twin and an extension is let out
LOOSE = 0.15  # m from its parent that a branch's end may have come to lie
END_TO_END = 3.0, 0.5  # m along and aside between the ends of two pieces of one track
REGAUGED = 0.02  # m between two nominal gauges that no survey mistakes for each other
SHORTEST_STEP = 0.1  # m between two vertices
SAME_STATION = 0.01  # m, the step of a chainage: a track keeps its stations until a survey moves one by this
FAR = 1000.0  # m from a track, and past its ends, within which its station 0 is looked for
RAILS = ("nominal_gauge", "nominal_gauge_stated", "head_width", "head_width_basis", "rails")
DESCRIPTIVE = ("confidence", *RAILS, "also", "facts", "reasons")


class Piece(NamedTuple):
    """A track while it is being merged. `course` has its measurements, of which some vertices are `renewed`."""

    track: Track
    course: Course
    renewed: Mask
    fitted: bool = True  # False once the track's alignment is of no use for the course


def merge_tracks(sync: Sync) -> list[Track]:
    """The twin's tracks after the survey, with their changes noted in `sync`."""
    before, seen = sync.before, sync.seen
    old, new = ([course_of(track) for track in side.tracks] for side in (before, seen))
    ours, theirs = [course.frame for course in old], [course.frame for course in new]
    pairings = pair(ours, theirs, TRACK_REACH, REALIGNED)
    more = list(spares(ours, theirs, TRACK_REACH, SHORTEST_EXTENSION, REALIGNED))
    sync.ids |= {seen.tracks[j].id: before.tracks[i].id for j, i in counterparts(pairings).items()}
    pieces: list[Piece] = []
    for i, (track, course, near) in enumerate(zip(before.tracks, old, nearby(ours, ours), strict=True)):
        rows, points = partners_rows(pairings[i], new), course.frame.points
        coverage = Coverage(
            rows,
            (rows[:, BASIS] < BRIDGED) & ~(_under_vehicles(points, seen) & (rows[:, BASIS] > MEASURED)),
            (course.rows[:, BASIS] < BRIDGED) & ~(_under_vehicles(points, before) & (course.rows[:, BASIS] > MEASURED)),
            (distance(points, [ours[k] for k in near if k != i]) < CROWDED)
            | (sum(distance(points, [theirs[k]]) < CROWDED for k in nearby([course.frame], theirs)[0]) > 1),
        )
        kept = compare_track(sync, track, course, pairings[i], coverage)
        renewed = (kept.rows != course.rows).any(1)
        piece = Piece(_restated(sync, track, kept, pairings[i].partner[renewed]), kept, renewed)
        lifted = _lifted(sync, track, course, coverage)
        for spare in more:
            if spare.onto == i and not lifted[0 if spare.at_start else -1]:
                sync.ids.setdefault(seen.tracks[spare.line].id, track.id)
                rows, count = new[spare.line].take(spare.vertices), len(piece.course.rows)
                piece = _extended(piece, rows, spare.at_start, theirs[spare.line])
                lifted = np.pad(lifted, (len(piece.course.rows) - count, 0)[:: 1 if spare.at_start else -1])
                sync.renewed.add(track.id)
                _tell_if_new(sync, piece.track, rows[:, :3], piece.course.frame)
        pieces += _cut(sync, piece, lifted)
    for spare in more:
        if spare.onto is None and np.ptp(theirs[spare.line].stations[spare.vertices]) > _shortest(spare, theirs):
            pieces.append(_enter(sync, seen.tracks[spare.line], Course(new[spare.line].take(spare.vertices))))
    pieces = sorted(_joined(sync, pieces), key=lambda piece: sync.namer.rank(piece.track.id))
    frames = [piece.course.frame for piece in pieces]
    return [
        _finished(_touching(piece, [frames[k] for k in near if k != i]), [seen.tracks[j] for j in partners])
        for i, (piece, near, partners) in enumerate(
            zip(pieces, nearby(frames, frames), nearby(frames, theirs), strict=True)
        )
    ]


def _restated(sync: Sync, track: Track, course: Course, partners: NDArray[np.int_]) -> Track:
    """The track with the nominal gauge, rails and reasons of the survey's track, if that measured most of it anew."""
    counts = np.bincount(partners[partners >= 0], minlength=1)
    if counts.max() <= MOSTLY * len(course.rows):
        return track
    source = sync.seen.tracks[counts.argmax()]
    if (wider := source.nominal_gauge - track.nominal_gauge) and abs(wider) > REGAUGED:
        stations = span(track, course.frame.stations, slice(0, len(course.rows)))
        place, facts = course.rows[len(course.rows) // 2, :3], {"nominalGauge": source.nominal_gauge}
        sizes = {"size": abs(wider), "level_of_detection": REGAUGED, "unit": "m", "stations": stations}
        sync.note("moved", "track", place, track.name, asset=track.id, track=track.id, facts=facts, **sizes)
    sync.restated.add(track.id)
    return track.model_copy(update={name: getattr(source, name) for name in DESCRIPTIVE})


def _shortest(spare: Spare, theirs: list[TrackFrame]) -> float:
    """The least length in m of new track. A whole one has passed the detector; a scrap must be more than a stub."""
    return 0.0 if len(spare.vertices) == len(theirs[spare.line].points) else SHORTEST_TRACK


def _under_vehicles(points: Floats, assets: Assets) -> Mask:
    lines = [TrackFrame(subdivided(np.array(each.path), 2.0)) for each in assets.transients if len(each.path) > 1]
    return distance(points, lines) < UNDER_VEHICLE


def _lifted(sync: Sync, track: Track, course: Course, coverage: Coverage) -> Mask:
    """Note what was taken up and what was not seen, and return the former."""
    stations, unseen = course.frame.stations, ~coverage.shown
    shortest = min(SHORTEST_GAP, stations[-1] / 2)
    missing = within(runs(unseen, stations, shortest, 2.0), stations) & unseen
    gone = within(runs(bare(sync, course, missing), stations, shortest, PIECE + 1), stations)
    # A branch's own rails cannot be told from its parent's, and the last piece before rails show again holds some.
    doubtful = (unseen | ~coverage.known) & coverage.crowded | unseen & within(runs(gone, stations), stations, PIECE)
    gone = within([each for each in runs(gone | doubtful, stations) if gone[each].any()], stations)
    gone = ~within(runs(~gone, stations, SHORTEST_EXTENSION if gone.any() else 0), stations)
    paved = np.zeros(len(stations), bool)
    for road in (each for each in sync.before.objects if each.shape == "Panel"):
        reach = float(road.facts.get("width", 0)) / 2 + PIECE
        paved |= np.linalg.norm(course.frame.points - road.position, axis=1) < reach
    # Any survey may bridge a turnout or a road that it sees well.
    seen = (coverage.crowded | paved) & (sync.later.ground_seen(course.frame.points, 0.0) > 0)
    lost = coverage.known & unseen & ~seen
    hidden = [
        each
        for each in runs(unseen & ~gone, stations, shortest, 2.0)
        if lost[each].mean() * np.ptp(stations[each]) >= shortest or (unseen & ~seen).all()
    ]
    for change, stretches in (("removed", runs(gone, stations)), ("unobserved", hidden)):
        for each in stretches:
            middle = course.frame.points[(each.start + each.stop) // 2]
            _tell(sync, change, track, middle, span(track, stations, each))
    return gone


def _tell(sync: Sync, change: str, track: Track, position: Floats, stations: tuple[float, float]) -> None:
    sync.note(
        change,
        "track",
        position,
        track.name,
        asset=track.id,
        size=stations[1] - stations[0],
        level_of_detection=SHORTEST_GAP,
        unit="m",
        track=track.id,
        stations=stations,
    )


def _tell_if_new(sync: Sync, track: Track, points: Floats, frame: TrackFrame) -> None:
    """Track is called added only where earlier surveys had a clear view, good enough to have found it."""
    along = np.nan_to_num(frame.locate(points)[0], nan=frame.length)
    points, along = points[np.argsort(along)], np.sort(along)
    clear = sync.earlier.ground_seen(points, 0.0) >= DENSE
    clear &= sync.earlier.open_over(points)
    for each in runs(clear, along, 2 * SHORTEST_GAP, PIECE)[:1] if sync.earlier.crisp else ():
        if clear[each].mean() > 0.8:
            _tell(sync, "added", track, points[len(points) // 2], span(track, along, slice(0, len(along))))


def _extended(piece: Piece, rows: Floats, at_start: bool, source: TrackFrame) -> Piece:
    """The piece carried on by `rows`, which run away from that end and come from the line `source`."""
    course = piece.course
    known, rows = course.take(np.arange(len(course.rows))[:: -1 if at_start else 1]), rows.copy()
    if np.isfinite(station := source.locate(known[-1:, :3])[0]).all():
        step = known[-1, :3] - source.sample(source.points, station)[0]
        rows[:, :3] += step * (1 - np.linalg.norm(rows[:, :2] - known[-1, :2], axis=1, keepdims=True) / TAPER).clip(0)
    gap = np.linspace(known[-1], rows[0], int(np.linalg.norm(rows[0, :3] - known[-1, :3]) / 0.8) + 2)[1:-1]
    gap[:, BASIS], gap[:, DATE] = BRIDGED, rows[0, DATE]
    whole, track = Course(np.vstack([known, gap, rows])), piece.track
    if at_start:
        start = round(track.start_station - whole.frame.length + course.frame.length, DECIMALS)
        track, whole = track.model_copy(update={"start_station": start}), whole.reversed()
    return _anew(track, whole)


def _anew(track: Track, course: Course) -> Piece:
    return Piece(track, course, np.ones(len(course.rows), bool), fitted=False)


def _cut(sync: Sync, piece: Piece, lifted: Mask) -> list[Piece]:
    """What is left of a track. The longest piece is still that track, and all keep their stations."""
    if not lifted.any():
        return [piece]
    track, stations = piece.track, piece.course.frame.stations
    pieces: list[Piece] = []
    for each in sorted(runs(~lifted, stations), key=lambda each: each.start - each.stop):
        course = Course(piece.course.rows[each])
        fields = course.fields() | {"start_station": round(track.start_station + stations[each.start], DECIMALS)}
        part = track.model_copy(update=fields)
        if pieces:
            part.id = sync.namer.asset_id(sync.namer.id(f"{track.id} piece {len(pieces)}"))
            part.name = sync.namer.name(part.id, part)
        pieces.append(_anew(part, course))
    return pieces


def _enter(sync: Sync, seen: Track, course: Course) -> Piece:
    """Take a survey's track into the twin. One that the ledger knows gets back its direction and its stations."""
    identity, start = sync.namer.asset_id(seen.id), 0.0
    if (first := sync.namer.first(identity)) and first.heading is not None:
        station = course.frame.widened(FAR, (FAR, FAR)).locate(np.array([first.position]))[0, 0]
        if np.cos(course.frame.sample(course.frame.headings, np.nan_to_num(station)) - first.heading) < 0:
            course, station = course.reversed(), course.frame.length - station
        start = -round(float(np.nan_to_num(station)), DECIMALS) + 0.0
    fields = course.fields() | {"id": identity, "alignment": designs.fitted(course), "start_station": start}
    track = seen.model_copy(update=fields | {"relations": {}})
    track.name = sync.namer.name(identity, track)
    if seen.id not in sync.ids or 2 * len(course.rows) > len(seen.cant):
        sync.ids[seen.id] = track.id
    sync.entered.add(track.id)
    _tell_if_new(sync, track, course.frame.points, course.frame)
    return Piece(track, course, np.zeros(len(course.rows), bool))


def _joined(sync: Sync, pieces: list[Piece]) -> list[Piece]:
    """With every two that meet end to end made one. The one that was named first lives on."""
    pieces = sorted(pieces, key=lambda piece: sync.namer.rank(piece.track.id))
    ends = np.array([piece.course.rows[end, :3] for piece in pieces for end in (0, -1)]).reshape(-1, 3)
    for one, other in zip(*close_pairs(ends, ends, END_TO_END[0]), strict=True):
        (i, last), (k, others_last) = divmod(one, 2), divmod(other, 2)
        if i >= k:
            continue
        whole, part = pieces[i], pieces[k]
        more = part.course.reversed() if others_last else part.course
        outwards = np.exp(1j * whole.course.frame.headings[-last]) * (1 if last else -1)
        away = (more.rows[:, :2] - ends[one, :2]) @ [1, 1j] / outwards
        rest = [piece.course.frame for piece in pieces if piece is not whole and piece is not part]
        in_line = abs(away[0].imag) < END_TO_END[1] and abs(ends[one, 2] - ends[other, 2]) < END_TO_END[1]
        in_line &= abs(np.angle(np.exp(1j * more.frame.headings[0]) / outwards)) < PARALLEL
        ahead = np.logical_or.accumulate(away.real > SHORTEST_STEP)
        if in_line and ahead.sum() > 1 and distance(ends[[one]], rest)[0] > TRACK_REACH:  # or they are two toes
            pieces[i] = _extended(whole, more.rows[ahead], not last, more.frame)
            _absorb(sync, pieces[i], part)
            return _joined(sync, pieces[:k] + pieces[k + 1 :])
    return pieces


def _absorb(sync: Sync, whole: Piece, part: Piece) -> None:
    """Hand all that named `part` over to the `whole` that it has been joined to."""
    sync.absorb(part.track.id, whole.track.id)
    sync.renewed.add(whole.track.id)
    for change in sync.changes:
        if change.track == part.track.id and change.stations:
            places = part.course.frame.position(np.subtract(change.stations, part.track.start_station))
            stations = whole.course.frame.widened(FAR, (FAR, FAR)).locate(places)[0] + whole.track.start_station
            low, high = sorted(stations.round(2).tolist())
            change.track, change.asset, change.name = whole.track.id, whole.track.id, whole.track.name
            change.stations = low, high


def _touching(piece: Piece, others: list[TrackFrame]) -> Piece:
    """The piece with its ends drawn onto a parent, from which another survey may have left it a little apart."""
    rows, stations = piece.course.rows.copy(), piece.course.frame.stations
    for end in (0, -1):
        if TOUCHING / 2 < (least := distance(rows[[end], :3], others)[0]) < LEVEL:
            parent = next(other for other in others if distance(rows[[end], :3], [other])[0] == least)
            along, left, _ = parent.locate(rows[[end], :3])
            if TOUCHING / 2 < abs(left[0]) < LOOSE:
                share = (1 - abs(stations - stations[end]) / TAPER).clip(0)[:, None]
                rows[:, :3] += share * (parent.sample(parent.points, along) - rows[end, :3])
    moved = (rows != piece.course.rows).any(1)
    return piece._replace(course=Course(rows), renewed=piece.renewed | moved) if moved.any() else piece


def _finished(piece: Piece, surveyed: list[Track]) -> Track:
    """The track as it is stored, with an alignment that explains it as well as those of the `surveyed` tracks by it."""
    track, course, renewed, fitted = piece
    if not renewed.any():
        return track
    fresh = [each.alignment.residuals for each in surveyed if each.alignment.residuals]
    design = designs.explaining(track.alignment, course, renewed, fresh) if fitted else designs.fitted(course)
    fields = course.fields() | {"alignment": design}
    if fitted and abs(course.frame.stations - track.along).max() < SAME_STATION:
        fields["kept_along"] = column(track.along)
    return track.model_copy(update=fields)
