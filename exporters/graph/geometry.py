"""Geometry as GeoSPARQL: in CRS84, which every tool reads, and in the survey's own system, which has the heights."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyproj

from exporters.graph.turtle import Resource, Term, Value
from ontology.findings import Point
from ontology.manifest import Manifest

EPSG = "http://www.opengis.net/def/crs/EPSG/0/"


class Geometries:
    """Collects the features' shapes, so that all are transformed at once."""

    def __init__(self, manifest: Manifest) -> None:
        self._crs = manifest.crs
        epsg = manifest.crs and manifest.crs.epsg
        self._system = f"{EPSG}{epsg}" if epsg else f"{manifest.base_iri}{manifest.id}-crs"
        self._order = [1, 0, 2] if epsg and _northing_first(epsg) else [0, 1, 2]
        self._shapes: list[tuple[Term, Term, int]] = []
        self._points: list[Point] = []

    def add(self, feature_id: str, points: Sequence[Point]) -> dict[str, Value]:
        """The facts that give a feature this point or line. A local twin has only its own system."""
        default = Term(f":{feature_id}-geometry")
        surveyed = Term(f":{feature_id}-surveyed") if self._crs else default
        self._shapes.append((default, surveyed, len(points)))
        self._points += points
        both = [default, surveyed] if self._crs else default
        return {"geo:hasGeometry": both, "geo:hasDefaultGeometry": default, "rt:surveyGeometry": surveyed}

    def resources(self) -> Iterator[Resource]:
        """Both forms keep a tenth of a millimetre."""
        points = np.array(self._points, float).reshape(-1, 3)
        yield from self._written(1, points[:, self._order], f"<{self._system}> %s Z", "%.4f %.4f %.4f")
        if self._crs and self._shapes:
            grid = pyproj.CRS(self._crs.wkt).to_2d()
            to_degrees = pyproj.Transformer.from_crs(grid, "OGC:CRS84", always_xy=True)
            yield from self._written(0, np.column_stack(to_degrees.transform(*points.T[:2])), "%s", "%.9f %.9f")

    def _written(self, which: int, points: np.ndarray, opening: str, vertex: str) -> Iterator[Resource]:
        numbers, start = points.ravel().tolist(), 0
        before, _, after = opening.rpartition("%s")
        for shape in self._shapes:
            count = shape[2]
            end, kind = start + count * points.shape[1], "LineString" if count > 1 else "Point"
            vertices = ", ".join([vertex] * count) % tuple(numbers[start:end])
            wkt = Term(f'"{before}{kind.upper()}{after} ({vertices})"^^geo:wktLiteral')
            yield Resource(shape[1] if which else shape[0], ("geo:Geometry", f"sf:{kind}"), {"geo:asWKT": wkt})
            start = end


def _northing_first(epsg: int) -> bool:
    """A literal that names a system follows that system's own order of axes."""
    first, second = pyproj.CRS.from_epsg(epsg).axis_info[:2]
    polar = first.direction == second.direction
    return first.name == "Northing" if polar else (first.direction, second.direction) == ("north", "east")
