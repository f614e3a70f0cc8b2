"""Geometry as GeoSPARQL literals."""

import numpy as np
import pyproj

from exporters.graph.turtle import Term
from ontology.alignment import Floats
from ontology.manifest import Manifest


class WktWriter:
    """Longitude and latitude in CRS84, which has no heights; or, for a local twin, x, y and z in a CRS of its own."""

    def __init__(self, manifest: Manifest) -> None:
        self._local_crs = f"{manifest.base_iri}{manifest.id}-crs"
        self._to_degrees = None
        if manifest.crs:
            grid = pyproj.CRS(manifest.crs.wkt).to_2d()
            self._to_degrees = pyproj.Transformer.from_crs(grid, "OGC:CRS84", always_xy=True)

    def line(self, points: Floats) -> Term:
        """Both forms keep a tenth of a millimetre."""
        if self._to_degrees:
            points = np.column_stack(self._to_degrees.transform(points[:, 0], points[:, 1]))
            kind, vertex = "LINESTRING", "%.9f %.9f"
        else:
            kind, vertex = f"<{self._local_crs}> LINESTRING Z", "%.4f %.4f %.4f"
        vertices = ", ".join([vertex] * len(points)) % tuple(points.ravel().tolist())
        return Term(f'"{kind} ({vertices})"^^geo:wktLiteral')
