"""Measurements with their uncertainty, in SOSA and QUDT."""

import math
from collections.abc import Iterator

from pyoxigraph import Literal, NamedNode

from exporters.graph.terms import PROV, QUDT, SOSA, XSD, Properties, Resource


class Observations:
    """Makes sosa:Observation resources. `activity` is the reconstruction that measured them."""

    def __init__(self, activity: NamedNode) -> None:
        self._activity = activity
        self._numbers: dict[NamedNode, int] = {}  # of each observed property; it ends its observations' IRIs

    def of(
        self, feature: NamedNode, observed: NamedNode, value: float, sigma: float, unit: NamedNode | None
    ) -> Iterator[Resource]:
        """An observation and its result; nothing unless the value and its standard deviation are finite."""
        if not (math.isfinite(value) and math.isfinite(sigma)):
            return
        iri = f"{feature.value}-observation-{self._numbers.setdefault(observed, len(self._numbers) + 1)}"
        result = NamedNode(f"{iri}-result")
        properties: Properties = {
            SOSA.hasFeatureOfInterest: feature,
            SOSA.observedProperty: observed,
            SOSA.hasResult: result,
            PROV.wasInformedBy: self._activity,
        }
        yield Resource(NamedNode(iri), (SOSA.Observation,), properties)
        uncertainty = Literal(f"{sigma:.7f}", datatype=XSD.decimal)  # the datatype that QUDT prescribes
        properties = {QUDT.numericValue: value, QUDT.standardUncertainty: uncertainty, QUDT.hasUnit: unit}
        yield Resource(result, (QUDT.QuantityValue,), properties)

    def observed_properties(self) -> Iterator[Resource]:
        return (Resource(node, (SOSA.ObservableProperty,), {}) for node in self._numbers)
