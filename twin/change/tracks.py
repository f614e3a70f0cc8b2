"""The twin's tracks after a survey: compared, extended, cut where they were lifted, and joined by new ones."""

import numpy as np

from ontology.alignment import Floats
from ontology.model import Assets, Track
from twin.change import designs
from twin.change.courses import BASIS, Course, course_of, partners_rows
from twin.change.lifted import PIECE, bare
from twin.change.lines import Mask, Spare, counterparts, distance, nearby, pair, runs, spares, subdivided, within
from twin.change.places import DECIMALS, point
from twin.change.slews import Coverage, compare_track, span
from twin.change.state import Sync
from twin.change.visibility import DENSE
from twin.detect.network.meetings import LEVEL, TOUCHING
from twin.detect.site import Site
from twin.detect.tracks.measured import BRIDGED, MEASURED, STUB
from twin.geometry.track_frame import TrackFrame

REACH = 1.0  # m; a track that lies farther from where it lay was taken up and laid anew
CROWDED = 2.2  # m between two tracks within which their rails run among each other
SHORTEST_GAP = 8.0  # m of track, the least that is called unobserved or removed: ends and crossings vary by less
SHORTEST_EXTENSION = 2.0  # m; two surveys of one stretch end this far apart
TAPER = 10.0  # m over which a step between the twin and an extension is let out
LOOSE = 0.15  # m from its parent that a branch's end may have come to lie


def merge_tracks(sync: Sync, site: Site) -> list[Track]:
    """The twin's tracks after the survey, with their changes noted in `sync`."""
    before, seen = sync.before, sync.seen
    old, new = ([course_of(track) for track in side.tracks] for side in (before, seen))
    ours, theirs = [course.frame for course in old], [course.frame for course in new]
    pairings, more = pair(ours, theirs, REACH), list(spares(ours, theirs, REACH, SHORTEST_EXTENSION))
    sync.ids |= {seen.tracks[j].id: before.tracks[i].id for j, i in counterparts(pairings).items()}
    tracks: list[tuple[Track, Course]] = []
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
        lifted = _lifted(sync, site, track, course, coverage)
        for spare in more:
            if spare.onto == i and not lifted[0 if spare.at_start else -1]:
                sync.ids.setdefault(seen.tracks[spare.line].id, track.id)
                rows, count = new[spare.line].take(spare.vertices), len(kept.rows)
                track, kept = _extend(track, kept, rows, spare.at_start, theirs[spare.line])
                lifted = np.pad(lifted, (len(kept.rows) - count, 0)[:: 1 if spare.at_start else -1])
                sync.renewed.add(track.id)
                _tell_if_new(sync, track, rows[:, :3], kept.frame)
        tracks += _pieces(sync, track if kept is course else track.model_copy(update=kept.fields()), kept, lifted)
    for spare in more:
        if spare.onto is None and np.ptp(theirs[spare.line].stations[spare.vertices]) > _shortest(spare, theirs):
            tracks.append(_enter(sync, seen.tracks[spare.line], Course(new[spare.line].take(spare.vertices))))
    frames = [course.frame for _, course in tracks]
    return [
        _touching(track, course, [frames[k] for k in near if k != i])
        for i, ((track, course), near) in enumerate(zip(tracks, nearby(frames, frames), strict=True))
    ]


def _shortest(spare: Spare, theirs: list[TrackFrame]) -> float:
    """The least length in m of new track. A whole one has passed the detector; a scrap must be more than a stub."""
    return 0.0 if len(spare.vertices) == len(theirs[spare.line].points) else STUB


def _under_vehicles(points: Floats, assets: Assets) -> Mask:
    lines = [TrackFrame(subdivided(np.array(each.path), 2.0)) for each in assets.transients if len(each.path) > 1]
    return distance(points, lines) < REACH


def _lifted(sync: Sync, site: Site, track: Track, course: Course, coverage: Coverage) -> Mask:
    """Note what was taken up and what was not seen, and return the former."""
    stations, unseen = course.frame.stations, ~coverage.shown
    shortest = min(SHORTEST_GAP, stations[-1] / 2)
    missing = within(runs(unseen, stations, shortest, 2.0), stations) & unseen
    gone = within(runs(bare(sync, site, course, missing), stations, shortest, PIECE + 1), stations)
    # A branch's own rails cannot be told from its parent's, and the last piece before rails show again holds some.
    doubtful = unseen & (coverage.crowded | within(runs(gone, stations), stations, PIECE))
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


def _extend(track: Track, course: Course, rows: Floats, at_start: bool, source: TrackFrame) -> tuple[Track, Course]:
    """Carry a track on by `rows`, which run away from that end and come from the survey's line `source`."""
    turned = np.arange(len(course.rows))[:: -1 if at_start else 1]
    known, rows = course.take(turned), rows.copy()
    if np.isfinite(station := source.locate(known[-1:, :3])[0]).all():
        step = known[-1, :3] - source.sample(source.points, station)[0]
        rows[:, :3] += step * (1 - np.linalg.norm(rows[:, :2] - known[-1, :2], axis=1, keepdims=True) / TAPER).clip(0)
    gap = np.linspace(known[-1], rows[0], int(np.linalg.norm(rows[0, :3] - known[-1, :3]) / 0.8) + 2)[1:-1]
    gap[:, BASIS] = BRIDGED
    whole = Course(np.vstack([known, gap, rows]))
    added = whole.frame.length - course.frame.length
    if not at_start:
        return track.model_copy(update={"alignment": designs.extended(track.alignment, whole, added)}), whole
    design = designs.backwards(designs.extended(designs.backwards(track.alignment), whole, added))
    fields = {"alignment": design, "start_station": round(track.start_station - added, DECIMALS)}
    return track.model_copy(update=fields), Course(whole.take(np.arange(len(whole.rows))[::-1]))


def _pieces(sync: Sync, track: Track, course: Course, lifted: Mask) -> list[tuple[Track, Course]]:
    """What is left of a track. The longest piece is still that track, and all keep their stations."""
    if not lifted.any():
        return [(track, course)]
    stations = course.frame.stations
    pieces: list[tuple[Track, Course]] = []
    for each in sorted(runs(~lifted, stations), key=lambda each: each.start - each.stop):
        piece, (start, end) = Course(course.rows[each]), stations[[each.start, each.stop - 1]].tolist()
        fields = piece.fields() | {"alignment": designs.cut(track.alignment, start, end)}
        fields["start_station"] = round(track.start_station + start, DECIMALS)
        if pieces:
            fields |= {"id": sync.namer.id(track.id, point(piece.rows[0, :3])), "name": sync.namer.name("Track")}
        pieces.append((track.model_copy(update=fields), piece))
    return pieces


def _enter(sync: Sync, seen: Track, course: Course) -> tuple[Track, Course]:
    identity = {"id": sync.namer.id(seen.id, point(course.rows[0, :3])), "name": sync.namer.name("Track")}
    fields = course.fields() | {"alignment": designs.fitted(course.rows), "relations": {}}
    track = seen.model_copy(update=fields | identity)
    if seen.id not in sync.ids or 2 * len(course.rows) > len(seen.cant):
        sync.ids[seen.id] = track.id
    sync.entered.add(track.id)
    _tell_if_new(sync, track, course.frame.points, course.frame)
    return track, course


def _touching(track: Track, course: Course, others: list[TrackFrame]) -> Track:
    """The track with its ends drawn onto a parent, from which another survey may have left it a little apart."""
    rows, stations = course.rows.copy(), course.frame.stations
    for end in (0, -1):
        if TOUCHING / 2 < (least := distance(rows[[end], :3], others)[0]) < LEVEL:
            parent = next(other for other in others if distance(rows[[end], :3], [other])[0] == least)
            along, left, _ = parent.locate(rows[[end], :3])
            if TOUCHING / 2 < abs(left[0]) < LOOSE:
                share = (1 - abs(stations - stations[end]) / TAPER).clip(0)[:, None]
                rows[:, :3] += share * (parent.sample(parent.points, along) - rows[end, :3])
    return track if np.array_equal(rows, course.rows) else track.model_copy(update=Course(rows).fields())
