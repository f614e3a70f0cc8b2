"""The plan at 1:500, on as many pages as cover the tracks. Each is turned so that the chainage rises to the right."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from numpy.typing import ArrayLike

from exporters.bodies import body_mesh
from exporters.drawings.labels import Labels, upright
from exporters.drawings.page import AREA, LARGE, NORMAL, SMALL, Page, Places, Text, in_words, xy
from exporters.drawings.ticks import Course, Tick, line_ticks
from exporters.rails import rail_tops
from ontology.model import Asset, Assets, Project

SCALE = 500
PER_METRE = 1000 / SCALE  # mm of paper
LENGTH = 170.0  # m of track on a page, which leaves an overlap
MIDDLE = complex(AREA[0] + AREA[2], AREA[1] + AREA[3]) / 2
FRAME = shapely.box(*AREA)
GRID = 50.0, 200.0  # m, or feet, between the grid's crosses
BED = 2.6  # m to either side of a track that are kept free of labels, so that none lies between two
LEAST_SYMBOL = 0.6  # m across a thing as it is drawn
UNDRAWN = ("dropper", "messenger", "ballast_bed", "track_bed")  # which would hide the contact wire and the rails
UNNAMED = ("contact", "feeder", "other", "cantilever")
KEY = {
    "Rail": "Rail",
    "Centreline": "Centreline",
    "Structure": "Structure",
    "Equipment": "Mast, signal, equipment",
    "Overhead line": "Overhead line",
}


@dataclass
class View:
    """What a page shows: the place at its middle, and the heading of its long side."""

    middle: complex
    heading: float
    title: str

    def to_paper(self, plan: ArrayLike) -> Places:
        return (np.asarray(plan) - self.middle) * np.exp(-1j * self.heading) * PER_METRE + MIDDLE

    def to_map(self, paper: ArrayLike) -> Places:
        return (np.asarray(paper) - MIDDLE) / PER_METRE * np.exp(1j * self.heading) + self.middle

    def shows(self, plan: ArrayLike, margin: float = 0.0) -> np.ndarray:
        x, y = xy(self.to_paper(plan)).T
        return (x > AREA[0] + margin) & (x < AREA[2] - margin) & (y > AREA[1] + margin) & (y < AREA[3] - margin)


def plan_pages(assets: Assets, project: Project) -> list[Page]:
    courses = [*map(Course, assets.tracks)]
    drawn = [each for each in assets.named() if _kind(each) not in UNDRAWN]
    shapes = [("Centreline", shapely.LineString(course.points[:, :2])) for course in courses]
    shapes += [("Rail", shapely.LineString(rail[:, :2])) for track in assets.tracks for rail in rail_tops(track)]
    shapes += [(_layer(each), shape) for each in drawn for shape in _shapes(each)]
    index, ticks = shapely.STRtree([shape for _, shape in shapes]), [tick for _, tick in line_ticks(courses)]
    named, pages = [each for each in drawn if _kind(each) not in UNNAMED], []
    for view in _views(courses):
        page, labels = Page(f"Plan, {view.title}", SCALE), Labels(NORMAL, FRAME)
        _furniture(page, view, labels, project)
        window = shapely.Polygon(xy(view.to_map(np.array(FRAME.exterior.coords) @ [1, 1j])))
        for layer, shape in (shapes[i] for i in sorted(index.query(window))):
            for part in shapely.get_parts(shapely.line_merge(shape.intersection(window)) if shape.length else []):
                page.line(layer, places := view.to_paper(shapely.get_coordinates(part) @ [1, 1j]))
                if layer != "Overhead line":
                    labels.take(
                        shapely.LineString(xy(places)).buffer(BED * PER_METRE if layer == "Centreline" else 0.1, 1)
                    )
        _ticks(page, view, labels, [each for each in ticks if view.shows([each.at], 2)[0]])
        _names(page, view, labels, named, courses)
        _grid(page, view, labels, project)
        pages.append(page)
    return pages


def _kind(asset: Asset) -> str:
    return getattr(asset, "kind", None) or getattr(asset, "role", "")


def _layer(asset: Asset) -> str:
    if hasattr(asset, "role") or asset.shape in ("Arm", "Beam"):
        return "Overhead line"
    return "Equipment" if asset.shape in ("Pole", "Block", "Head", "Fork", "Stated") else "Structure"


def _shapes(asset: Asset) -> Iterator[shapely.Geometry]:
    """An asset's outline in plan. What is smaller than LEAST_SYMBOL is a circle, and a switch a triangle at its toe."""
    spot = shapely.Point(asset.position[:2])
    if asset.shape == "Fork" and "frog" in asset.points:
        toe, frog = (complex(*point[:2]) for point in (asset.position, asset.points["frog"]))
        yield shapely.LineString(xy(toe + np.exp(1j * np.angle(frog - toe)) * np.array([0, 2 + 0.5j, 2 - 0.5j, 0])))
    elif hasattr(asset, "role") or asset.shape in ("Arm", "Screen"):
        lines = [asset.path] if len(asset.path) > 1 else [bar.axis for bar in asset.body[:1] if len(bar.axis) > 1]
        yield from (shapely.LineString(np.array(line)[:, :2]) for line in lines)
    elif asset.body and asset.shape != "Pole":
        points, triangles = body_mesh(asset.body)
        faces = shapely.polygons(points[triangles, :2])
        outline = shapely.union_all(faces[shapely.area(faces) > 1e-6], grid_size=0.001).simplify(0.02)
        yield outline.boundary if outline.length > np.pi * LEAST_SYMBOL else spot.buffer(LEAST_SYMBOL / 2, 4).boundary
    elif asset.shape not in ("Connection", "Intersection"):
        yield spot.buffer(LEAST_SYMBOL / 2, 4).boundary


def _views(courses: list[Course]) -> Iterator[View]:
    """Pages along the longest track, and then along what is left of the others."""
    shown = [np.zeros(len(course.plan), bool) for course in courses]
    for number in sorted(range(len(courses)), key=lambda number: -courses[number].along[-1]):
        course = courses[number]
        while len(left := course.along[~shown[number]]):
            rest = left[-1] - left[0]
            ends = np.array([left[0], left[0] + rest / max(np.ceil(rest / LENGTH), 1)])
            while True:  # a tight curve needs a shorter piece to fit
                some = slice(course.along.searchsorted(ends[0]), course.along.searchsorted(ends[1], "right"))
                around = course.plan[max(some.start - 1, 0) : some.stop + 1]
                heading = float(np.angle(around[-1] - around[0]))
                low, high = (extreme(xy(around * np.exp(-1j * heading)), 0) @ [1, 1j] for extreme in (np.min, np.max))
                ruler, start = course.track.ruler, course.track.start_station
                title = ", ".join(filter(None, [ruler.line, " to ".join(ruler.text_at(start + at) for at in ends)]))
                view = View((low + high) / 2 * np.exp(1j * heading), heading, title)
                if view.shows(course.plan[some], 10).all():
                    break
                ends[1] = ends.mean()
            shown[number][some] = True
            for i in (i for i in range(len(courses)) if i != number):
                shown[i] |= view.shows(courses[i].plan, 10)
            yield view


def _ticks(page: Page, view: View, labels: Labels, ticks: list[Tick]) -> None:
    for tick in ticks:
        at, heading = complex(view.to_paper(tick.at)), tick.heading - view.heading
        across = 1j * np.exp(1j * heading)
        page.line("Chainage", at + across * np.array([-1, 1]) * (4 if tick.is_equation else 2.6 if tick.label else 0.9))
        text = Text(tick.label, at, NORMAL, angle=upright(heading), layer="Chainage")
        if tick.label and (placed := labels.place(text, -1)):
            page.write(placed[0])
            page.line("Chainage", [at, placed[1]])


def _names(page: Page, view: View, labels: Labels, assets: list[Asset], courses: list[Course]) -> None:
    """A long thing is named where the page shows its middle part, and all else at its foot."""
    things = []
    for course in courses:
        if len(seen := course.plan[view.shows(course.plan, 5)]):
            things.append((course.track.name, seen[len(seen) // 3], 1, "Rail"))
    for asset in assets:
        line = np.array(asset.path if len(asset.path) > 2 else [asset.position])[:, :2] @ [1, 1j]
        if len(seen := line[view.shows(line, 1)]):
            side = -1 if float(asset.facts.get("offset", 0)) > 0 else 1
            things.append((asset.name, seen[len(seen) // 2], side, "Text"))
    crowded = 0
    for name, place, side, layer in things:
        at = complex(view.to_paper(place))
        if placed := labels.place(Text(name[:40], at, SMALL, layer=layer), side):
            page.write(placed[0])
            page.line("Grid", [at, placed[1]])
        crowded += not placed
    if crowded:
        page.write(Text(f"{crowded} names found no room", complex(AREA[2] - 3, AREA[1] + 3), SMALL, "right"))


def _grid(page: Page, view: View, labels: Labels, project: Project) -> None:
    """Crosses of the map's grid with their coordinates, where there is room."""
    step = GRID[bool(project.foot)] * (project.foot or 1)
    corners = xy(view.to_map(np.array(FRAME.exterior.coords) @ [1, 1j])) / step
    columns, rows = (
        range(int(low), int(high) + 2) for low, high in zip(corners.min(0) - 1, corners.max(0), strict=True)
    )
    for east, north in product(columns, rows):
        at = complex(view.to_paper(complex(east, north) * step))
        texts = [
            Text(f"{axis} {in_words(value * step, project, 0, False)}", at + 3 + lift, 1.5, layer="Grid")
            for axis, value, lift in (("E", east, 1.5j), ("N", north, -1.5j))
        ]
        if all(map(labels.is_free, [shapely.Point(at.real, at.imag).buffer(2), *(each.box() for each in texts)])):
            for arm in 2, 2j:
                page.line("Grid", at + np.exp(-1j * view.heading) * np.array([-arm, arm]))
            page.texts += texts


def _furniture(page: Page, view: View, labels: Labels, project: Project) -> None:
    """The north arrow, the scale bar and the key."""
    at, north = complex(AREA[2] - 18, AREA[3] - 18), 1j * np.exp(-1j * view.heading)
    page.line("Frame", at + north * np.array([-8, 8, 3.5 + 1.5j, 3.5 - 1.5j, 8]))
    page.write(Text("N", at + north * 11.5, LARGE, "center"))
    start, step = complex(AREA[0] + 8, AREA[1] + 8), 25 * project.foot if project.foot else 10.0
    for number in range(4):
        at_step = start + number * step * PER_METRE
        page.line("Frame", [start, at_step, at_step + 1.5j])
        page.write(Text(in_words(number * step, project, 0, number == 3), at_step + 4j, SMALL, "center"))
    for row, (layer, name) in enumerate(KEY.items()):
        left = complex(AREA[0] + 5, AREA[3] - 6 - 4.2 * row)
        page.line(layer, [left, left + 10])
        page.write(Text(name, left + 13, SMALL))
    for box in (
        (AREA[2] - 34, AREA[3] - 34, *AREA[2:]),
        (*AREA[:2], AREA[0] + 80, AREA[1] + 16),
        (AREA[0], AREA[3] - 28, AREA[0] + 58, AREA[3]),
    ):
        labels.take(shapely.box(*box))
