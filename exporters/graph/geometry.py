"""Geometry as GeoSPARQL: in CRS84, which every tool reads, and in the survey's own CRS, which has the heights."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyproj
from pyoxigraph import Literal, NamedNode

from exporters.graph.terms import GEO, RT, SF, Namespace, Properties, Resource
from ontology.alignment import Floats
from ontology.findings import Point
from ontology.manifest import Manifest

EPSG = Namespace("http://www.opengis.net/def/crs/EPSG/0/")
GRID_VERTEX, CRS84_VERTEX = "%.4f %.4f %.4f", "%.9f %.9f"  # both to a tenth of a millimetre


class Geometries:
    """Collects the features' points and lines, so that all are transformed at once."""

    def __init__(self, manifest: Manifest) -> None:
        self._base, self._crs = Namespace(manifest.base_iri), manifest.crs
        epsg = manifest.crs and manifest.crs.epsg
        self._crs_iri = EPSG(epsg) if epsg else self._base(manifest.id, "crs")
        self._axis_order = [1, 0, 2] if epsg and _northing_first(epsg) else [0, 1, 2]
        self._in_crs84: dict[NamedNode, slice] = {}  # each geometry's rows of `_points`
        self._in_grid: dict[NamedNode, slice] = {}
        self._points: list[Point] = []

    def add(self, feature_id: str, points: Sequence[Point]) -> Properties:
        """The properties that give a feature this point or line. A local twin has no CRS84 form."""
        default = self._base(feature_id, "geometry")
        surveyed = self._base(feature_id, "surveyed") if self._crs else default
        self._in_crs84[default] = self._in_grid[surveyed] = slice(len(self._points), len(self._points) + len(points))
        self._points += points
        both = [default, surveyed] if self._crs else default
        return {GEO.hasGeometry: both, GEO.hasDefaultGeometry: default, RT.surveyGeometry: surveyed}

    def resources(self) -> Iterator[Resource]:
        """The geo:Geometry resources of all features added so far."""
        points = np.array(self._points, float).reshape(-1, 3)
        yield from _wkt_resources(self._in_grid, points[:, self._axis_order], self._crs_iri)
        if self._crs and self._points:
            to_degrees = pyproj.Transformer.from_crs(pyproj.CRS(self._crs.wkt).to_2d(), "OGC:CRS84", always_xy=True)
            yield from _wkt_resources(self._in_crs84, np.column_stack(to_degrees.transform(*points.T[:2])), None)


def _wkt_resources(geometries: dict[NamedNode, slice], points: Floats, crs: NamedNode | None) -> Iterator[Resource]:
    """Geometries from rows of `points`: (n, 3) in `crs`, or (n, 2) in CRS84 if that is None."""
    for node, rows in geometries.items():
        count = rows.stop - rows.start
        kind = "LineString" if count > 1 else "Point"
        vertices = ", ".join([GRID_VERTEX if crs else CRS84_VERTEX] * count) % tuple(points[rows].ravel().tolist())
        wkt = f"<{crs.value}> {kind.upper()} Z ({vertices})" if crs else f"{kind.upper()} ({vertices})"
        yield Resource(node, (GEO.Geometry, SF(kind)), {GEO.asWKT: Literal(wkt, datatype=GEO.wktLiteral)})


def _northing_first(epsg: int) -> bool:
    """Whether the CRS has its northing first. A WKT literal that names a CRS follows its axis order."""
    first, second = pyproj.CRS.from_epsg(epsg).axis_info[:2]
    polar = first.direction == second.direction
    return first.name == "Northing" if polar else (first.direction, second.direction) == ("north", "east")
