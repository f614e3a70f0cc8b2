"""What stands on and beside the line: equipment, structures, roads, wagons and plants."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from ontology.alignment import Floats
from twin.simulate.materials import Material
from twin.simulate.mesh import UP, Label, Mesh, boxes, foliage, loft, strand, tube
from twin.simulate.scene import FORMATION, OVERRUN, Scene
from twin.simulate.switches import crossing_line
from twin.simulate.track import LEFT, RIGHT, STEP, Track

ROAD_FLANGEWAY, FLANGEWAY_DEPTH = 0.065, 0.05  # m
PLATFORM_EDGE, PLATFORM_HEIGHT = 0.96, 0.76  # m from the gauge face, and above the rails
WAGON_LENGTH = 14.0  # m over the buffers
STRETCH = 50.0  # m: long things are made piece by piece


def add_signal(scene: Scene, station: float, offset: float) -> None:
    """A light signal on a post, `offset` m left of the scene's axis."""
    foot = scene.frames(station, offset, grounded=True)
    tally = scene.record("objects", kind="signal", position=foot.at[0])
    post = tube(foot.at[0], foot.point(up=4.6)[0], 0.07, Label.SIGNAL)
    head = boxes(foot, (-0.15, 0.15), (-0.3, 0.3), (4.4, 5.7), Label.SIGNAL)
    scene.place(station, station, post.counted(tally), head.counted(tally))


def add_cabinet(scene: Scene, station: float, offset: float) -> None:
    foot = scene.frames(station, offset, grounded=True)
    tally = scene.record("objects", kind="cabinet", position=foot.at[0])
    scene.place(station, station, boxes(foot, (-0.6, 0.6), (-0.3, 0.3), (-0.3, 1.6), Label.CABINET).counted(tally))


def add_lamp(scene: Scene, station: float, offset: float) -> None:
    foot = scene.frames(station, offset, grounded=True)
    lantern = boxes(foot, (-0.12, 0.12), (-0.5, 0.5), (7.0, 7.15), Label.OTHER)
    scene.place(station, station, tube(foot.at[0], foot.point(up=7.0)[0], 0.06, Label.OTHER), lantern)


def add_buffer_stop(scene: Scene, track: Track) -> None:
    """A buffer stop at the track's end."""
    end, half = track.frames(track.along[-1]), track.gauge[-1] / 2
    legs = [tube(end.point(y, 0, -2.0)[0], end.point(y, 1.0, -0.4)[0], 0.06, Label.OTHER) for y in (-half, half)]
    beam = boxes(end, (-0.6, -0.3), (-half - 0.5, half + 0.5), (0.85, 1.2), Label.OTHER)
    scene.place(track.station[-1], track.station[-1], beam, *legs)


def add_wagons(scene: Scene, track: Track, start: float, count: int) -> None:
    """Coupled wagons from the track's station `start` on."""
    frames = track.frames(start + WAGON_LENGTH * (np.arange(count) + 0.5))
    half, wheel = WAGON_LENGTH / 2 - 0.4, scene.gauge / 2
    meshes = [boxes(frames, (-half, half), (-1.45, 1.45), (0.9, 3.9), Label.VEHICLE)]
    meshes.append(boxes(frames, (-half, half), (-wheel - 0.45, wheel + 0.45), (0.08, 0.9), Label.VEHICLE))
    for side in (LEFT, RIGHT):  # running gear, which screens the rails from the side
        across = (side * (wheel + 0.2), side * (wheel + 0.25))
        meshes.append(boxes(frames, (-half, half), across, (-0.05, 0.1), Label.VEHICLE))
    low, high = sorted(track.value(track.station, [start, start + count * WAGON_LENGTH]))
    scene.place(low, high, *meshes)


def add_cover(scene: Scene, track: Track, start: float, end: float) -> None:
    """A drift of snow or sand that buries the rails, so that no sensor sees them."""
    along = np.arange(start, end + STEP, STEP)
    half = scene.gauge / 2
    mound = [(-half - 1.4, -0.4), (-half - 0.5, 0.2), (half + 0.5, 0.2), (half + 1.4, -0.4)]
    outline = np.tile(mound, (len(along), 1, 1))
    outline[[0, -1], :, 1] = -0.4
    low, high = sorted(track.value(track.station, [start, end]))
    scene.place(low, high, loft(track.frames(along).section(outline), Label.OTHER, 0.01))


def add_slab(scene: Scene, track: Track, start: float, end: float) -> None:
    """Smooth concrete under the rails, which covers the sleepers and the ballast."""
    along = np.arange(start, end + STEP, STEP)
    half, top = scene.gauge / 2 + 1.0, -scene.section.height
    outline = [(-half, -1.0), (-half, top), (half, top), (half, -1.0)]
    low, high = sorted(track.value(track.station, [start, end]))
    scene.place(low, high, loft(track.frames(along).section(outline), Label.STRUCTURE))


def add_platform(
    scene: Scene, track: Track, start: float, end: float, side: int, height: float = PLATFORM_HEIGHT, width: float = 4.0
) -> None:
    """A platform on one `side`, between two of the track's stations, `height` m over the rails."""
    along = np.linspace(start, end, round(end - start) + 2)
    edge, top = scene.gauge / 2 + PLATFORM_EDGE, height
    outline = [(edge + 0.25, -1), (edge + 0.25, top - 0.12), (edge, top - 0.12), (edge, top), (edge + width, top)]
    grid = track.frames(np.r_[start, along, end]).section(np.array([*outline, (edge + width, -1.5)]) * (side, 1))
    grid[[0, -1], :, 2] = grid[[0, -1], :1, 2]
    middle = track.frames((start + end) / 2).point(side * edge, top)[0]
    stations = track.value(track.station, along)
    scene.level(stations, track.value(track.offset, along) + side * 2)
    tally = scene.record("objects", kind="platform", position=middle)
    scene.place(stations.min(), stations.max(), loft(grid, Label.PLATFORM).counted(tally))


def add_island_platform(
    scene: Scene, right: Track, left: Track, start: float, end: float, height: float = PLATFORM_HEIGHT
) -> None:
    """A platform between two parallel tracks and two of the scene's stations. The truth lists each edge."""
    spacing = (left.value(left.offset, left.abreast(start)) - right.value(right.offset, right.abreast(start)))[0]
    for track, side in ((right, LEFT), (left, RIGHT)):
        first, last = track.abreast([start, end])
        add_platform(scene, track, first, last, side, height, (spacing - scene.gauge) / 2 - PLATFORM_EDGE)


def add_level_crossing(scene: Scene, station: float, width: float = 8.0, skew: float = 0.0) -> None:
    """A road flush with the rails of every track there, with flangeways.

    It is `width` long on the scene's axis, and lies `skew` m farther on for each metre to the left.
    """
    shift = abs(skew) * max(np.abs(scene.corridor))
    scene.flatten(station, width + shift)
    stations = station + np.linspace(-width / 2, width / 2, round(width) + 1)
    tracks = [track for track in scene.tracks if track.station.min() < station < track.station.max()]
    offsets = {track: track.value(track.offset, track.abreast(station))[0] for track in tracks}
    half, flush = scene.gauge / 2, -0.003
    groove, rail, floor = half - ROAD_FLANGEWAY, half + scene.section.head_width, -FLANGEWAY_DEPTH
    side = np.array([(groove, flush), (groove, floor), (rail, floor), (rail, flush), (rail + 0.6, flush)])
    outline = np.vstack([side[::-1] * (-1, 1), side])
    panels = [
        np.stack([track.frames(track.abreast(stations + skew * (offset + y))).point(y, z) for y, z in outline], axis=1)
        for track, offset in sorted(offsets.items(), key=lambda item: item[1])
    ]
    right, left = (scene.frames(stations + skew * edge).section([(edge, FORMATION + 0.2)]) for edge in scene.corridor)
    grid = np.concatenate([right, *panels, left], axis=1)[[0, *range(len(stations)), -1]]
    grid[[0, -1], :, 2] -= 1
    middle = np.mean([panel.mean((0, 1)) for panel in panels], axis=0)
    tally = scene.record("objects", kind="level_crossing", position=middle)
    scene.place(
        stations[0] - shift, stations[-1] + shift, loft(grid, Label.GROUND).made_of(Material.ASPHALT).counted(tally)
    )


def add_overbridge(scene: Scene, station: float, width: float = 9.0, clear: float = 8.7) -> None:
    """A road bridge on a pier to either side of the tracks. By default it clears the overhead line."""
    at, ahead = scene.frames(station), (-width / 2, width / 2)
    parts = [(ahead, scene.corridor, (clear, clear + 1))]
    parts += [((edge - 0.1, edge + 0.1), scene.corridor, (clear + 1, clear + 2.1)) for edge in ahead]
    parts += [(ahead, (pier - 0.4, pier + 0.4), (-3.0, clear)) for pier in _outside(scene, station, 5.5)]
    scene.place(station - width, station + width, *(boxes(at, *part, Label.STRUCTURE) for part in parts))


def add_tunnel(scene: Scene, start: float, end: float, crown: float = 7.0, room: float = 2.8) -> None:
    """A lining over every track: walls `room` from the outer tracks' centres, and an arch on their upper half."""
    right, left = _outside(scene, start, room)
    angles = np.linspace(np.pi, 0, 25)
    arch = np.column_stack([(right + left + (left - right) * np.cos(angles)) / 2, crown / 2 * (1 + np.sin(angles))])
    stations = np.linspace(start, end, round((end - start) / 2) + 2)
    scene.place(start, end, loft(scene.frames(stations).section([(right, -2), *arch, (left, -2)]), Label.STRUCTURE))


def _outside(scene: Scene, station: float, room: float) -> tuple[float, float]:
    offsets = [track.value(track.offset, track.abreast(station))[0] for track in scene.tracks] or [0.0]
    return min(offsets) - room, max(offsets) + room


def add_flyover(scene: Scene, main: Track, along: float, angle: float = 0.35, rise: float = 7.0) -> Track:
    """A track on a bridge deck that passes over `main` and does not join it."""
    track = scene.add_track(crossing_line(scene, main, along, angle, rise))
    track.ballast_depth, track.designed = 0.3, False
    outline = [(-2.6, -0.4), (2.6, -0.4), (2.6, -1.3), (-2.6, -1.3), (-2.6, -0.4)]
    deck = loft(track.frames(track.along).section(outline), Label.STRUCTURE)
    piers = boxes(track.frames(track.along[[2, -3]]), (-0.5, 0.5), (-1.5, 1.5), (-rise - 4, -1.3), Label.STRUCTURE)
    scene.place(track.station.min(), track.station.max(), deck, piers)
    return track


def add_strip(scene: Scene, outline: list[tuple[float, float]], label: Label, material: Material | None = None) -> None:
    """A section of (offset, height above the formation) drawn along the whole scene: a road, kerb, trough or wall."""
    section = np.array(outline) + np.array([0, FORMATION])
    _add_in_stretches(scene, lambda stations: [loft(scene.frames(stations).section(section), label).made_of(material)])


def add_road(scene: Scene, right: float, left: float) -> None:
    """A road between two kerbs, which are as narrow and as high as rails."""
    stations = np.arange(-OVERRUN, scene.length + OVERRUN)
    scene.level(stations, (right + left) / 2)
    add_strip(scene, [(right, 0.04), ((right + left) / 2, 0.09), (left, 0.04)], Label.GROUND, Material.ASPHALT)
    add_kerb(scene, right - 0.05)
    add_kerb(scene, left + 0.05)


def add_kerb(scene: Scene, offset: float, width: float = 0.1, height: float = 0.18) -> None:
    right, left = offset - width / 2, offset + width / 2
    add_strip(scene, [(right, -0.4), (right, height), (left, height), (left, -0.4)], Label.OTHER, Material.CONCRETE)


def add_fence(scene: Scene, offset: float) -> None:
    """Posts and four wires along the whole scene, `offset` m left of its axis."""

    def piece(stations: Floats) -> Iterator[Mesh]:
        feet = scene.frames(stations[::2], offset, grounded=True)
        yield boxes(feet, (-0.03, 0.03), (-0.03, 0.03), (0, 1.7), Label.FENCE)
        for height in (0.4, 0.8, 1.2, 1.6):
            yield strand(feet.point(up=height), 0.003, Label.FENCE)

    _add_in_stretches(scene, piece)


def add_trees(scene: Scene, offsets: tuple[float, float], spacing: float = 25.0) -> None:
    """Trees and bushes between two offsets, one every `spacing` on average."""

    def plant(station: float, offset: float, seed: int) -> Iterator[Mesh]:
        rng = np.random.default_rng(seed)
        foot, radius = scene.frames(station, offset, grounded=True).at[0], rng.uniform(0.7, 2.6)
        crown = foot + np.array(UP) * radius * (2.8 if radius > 1.5 else 0.9)
        yield tube(foot, crown, 0.07 * radius, Label.VEGETATION)
        yield foliage(rng, crown, (radius, radius, 1.3 * radius), int(250 * radius**2), 0.22)

    for station in scene.rng.uniform(0, scene.length, round(scene.length / spacing)):
        offset, seed = scene.rng.uniform(*offsets), int(scene.rng.integers(2**32))
        scene.add(station, station, partial(plant, station, offset, seed))


def add_weeds(scene: Scene, track: Track, spacing: float = 4.0) -> None:
    """Tufts in and beside the track, some taller than the rails."""

    def tuft(along: float, seed: int) -> list[Mesh]:
        rng = np.random.default_rng(seed)
        centre = track.frames(along).point(rng.uniform(-2, 2), -0.12)[0]
        return [foliage(rng, centre, rng.uniform((0.2, 0.2, 0.1), (0.5, 0.5, 0.4)), 120, 0.05)]

    for along in scene.rng.uniform(track.along[0], track.along[-1], round(np.ptp(track.along) / spacing)):
        station = track.value(track.station, along)[0]
        scene.add(station, station, partial(tuft, along, int(scene.rng.integers(2**32))))


def add_building(scene: Scene, station: float, offset: float, size: tuple[float, float, float]) -> None:
    """A box of `size` (length, depth, height) m on the ground."""
    foot = scene.frames(station, offset, grounded=True)
    length, depth, height = size
    walls = boxes(foot, (-length / 2, length / 2), (-depth / 2, depth / 2), (-1, height), Label.STRUCTURE)
    scene.place(station - length / 2, station + length / 2, walls)


def _add_in_stretches(scene: Scene, make: Callable[[Floats], Iterable[Mesh]]) -> None:
    end = scene.length + OVERRUN
    for start in np.arange(-OVERRUN, end, STRETCH):
        stations = np.linspace(start, min(start + STRETCH, end), 41)
        scene.add(stations[0], stations[-1], partial(make, stations))
