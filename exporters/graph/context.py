"""What all resources of one graph share: the base IRI, geometries in GeoSPARQL, and observations in SOSA and QUDT."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from pyoxigraph import Literal, NamedNode

from exporters.dates import EpochsByDate
from exporters.graph.terms import EPSG, GEO, PROV, QUDT, RT, SF, SOSA, TIME, XSD, Namespace, Properties, Resource
from ontology.alignment import Floats
from ontology.columns import stacked
from ontology.detections import Point
from ontology.manifest import Crs, Manifest
from ontology.model import Day
from ontology.systems import northing_first, to_crs84
from ontology.vocabulary import PREFIXES

GRID_VERTEX, CRS84_VERTEX = "%.4f %.4f %.4f", "%.9f %.9f"  # both to a tenth of a millimetre


class Naming(NamedTuple):
    """What a twin's resources are named and placed by."""

    base_iri: str
    twin: str  # its id
    crs: Crs | None
    epochs: list[tuple[Day, int]]  # the one that gave the measurements of each day

    @classmethod
    def of(cls, manifest: Manifest, days: Iterable[Day]) -> "Naming":
        """For resources that were measured on these days."""
        epochs = EpochsByDate(manifest)
        return cls(manifest.base_iri, manifest.id, manifest.crs, [(d, epochs[d]) for d in sorted(set(days), key=str)])


class Context:
    """Names some of a twin's resources, and collects their geometries, so that all are transformed at once."""

    def __init__(self, naming: Naming) -> None:
        self.base_iri, self._crs, self._epochs = naming.base_iri, naming.crs, dict(naming.epochs)
        self.node = Namespace(naming.base_iri)  # an asset's IRI from its id
        self.of_twin = Namespace(f"{naming.base_iri}{naming.twin}-")  # the IRIs of surveys, scans and the like
        self.twin = self.node(naming.twin)
        self.days: dict[Day, Properties] = {}  # what the observations of each day say of their time and origin
        self.observed: dict[str, str] = {}  # each observed property's name, which ends its observations' IRIs
        self._to_degrees = to_crs84(naming.crs)
        self._lines: list[Sequence[Point]] = []
        self._in_grid: dict[NamedNode, int] = {}  # which of the lines each geometry has
        self._in_crs84: dict[NamedNode, int] = {}

    def reconstruction(self, day: Day) -> NamedNode:
        """The activity that gave the measurements of this date."""
        return self.of_twin("reconstruction", self._epochs[day])

    def geometry(self, feature_id: str, points: Sequence[Point]) -> Properties:
        """The properties that give a feature this point or line: in CRS84, and with heights in the twin's CRS."""
        default = self.node(feature_id, "geometry")
        surveyed = self.node(feature_id, "surveyed") if self._to_degrees else default  # a local twin has no CRS84
        self._in_crs84[default] = self._in_grid[surveyed] = len(self._lines)
        self._lines.append(points)
        both = [default, surveyed] if self._to_degrees else default
        return {GEO.hasGeometry: both, GEO.hasDefaultGeometry: default, RT.surveyGeometry: surveyed}

    def observation(
        self, feature: NamedNode, observed: NamedNode, value: float, sigma: float, unit: NamedNode | None, day: Day
    ) -> Iterator[Resource]:
        """An observation and its result; nothing unless the value and its standard deviation are finite."""
        if math.isfinite(value) and math.isfinite(sigma):
            if observed.value not in self.observed:
                self.observed[observed.value] = quote(observed.value.removeprefix(PREFIXES["rt"]), safe="")
            iri = f"{feature.value}-observation-{self.observed[observed.value]}"
            result = NamedNode(f"{iri}-result")
            properties: Properties = {SOSA.hasFeatureOfInterest: feature, SOSA.observedProperty: observed}
            properties |= {SOSA.hasResult: result, **self._made_on(day)}
            yield Resource(NamedNode(iri), (SOSA.Observation,), properties)
            uncertainty = Literal(f"{sigma:.7f}", datatype=XSD.decimal)  # the datatype that QUDT prescribes
            properties = {QUDT.numericValue: value, QUDT.standardUncertainty: uncertainty, QUDT.hasUnit: unit}
            yield Resource(result, (QUDT.QuantityValue,), properties)

    def _made_on(self, day: Day) -> Properties:
        """SOSA's resultTime needs a time of day, which a twin lacks. Its phenomenonTime may be a day."""
        if day not in self.days:
            time = self.of_twin("day", day) if day else None
            self.days[day] = {SOSA.phenomenonTime: time, PROV.wasInformedBy: self.reconstruction(day)}
        return self.days[day]

    def referred_to(self, days: Iterable[Day], observed: Iterable[str]) -> Iterator[Resource]:
        """These days and observed properties."""
        for day in sorted(filter(None, days)):
            yield Resource(self.of_twin("day", day), (TIME.Instant,), {TIME.inXSDDate: day})
        yield from (Resource(NamedNode(iri), (SOSA.ObservableProperty,), {}) for iri in sorted(observed))

    def geometries(self) -> Iterator[Resource]:
        """Those that have been referred to."""
        points, epsg = stacked(self._lines), self._crs and self._crs.epsg
        starts = [*accumulate(map(len, self._lines), initial=0)]
        in_axis_order = points[:, [1, 0, 2]] if epsg and northing_first(epsg) else points
        for node, line in self._in_grid.items():
            yield _wkt(
                node, in_axis_order[starts[line] : starts[line + 1]], EPSG(epsg) if epsg else self.of_twin("crs")
            )
        if self._to_degrees and self._lines:
            degrees = np.column_stack(self._to_degrees.transform(*points.T[:2]))
            for node, line in self._in_crs84.items():
                yield _wkt(node, degrees[starts[line] : starts[line + 1]], None)


def _wkt(node: NamedNode, points: Floats, crs: NamedNode | None) -> Resource:
    """A geometry of `points`: (n, 3) in `crs`, or (n, 2) in CRS84 if that is None."""
    kind = "LineString" if len(points) > 1 else "Point"
    vertices = ", ".join([GRID_VERTEX if crs else CRS84_VERTEX] * len(points)) % tuple(points.ravel().tolist())
    wkt = f"<{crs.value}> {kind.upper()} Z ({vertices})" if crs else f"{kind.upper()} ({vertices})"
    return Resource(node, (GEO.Geometry, SF(kind)), {GEO.asWKT: Literal(wkt, datatype=GEO.wktLiteral)})
