"""Measurements with their uncertainty, in SOSA and QUDT."""

from collections.abc import Iterator

from exporters.graph.turtle import Resource, Term, Value
from ontology.vocabulary import literal

METRE = Term("unit:M")


class Observer:
    """`origin` is the activity that measured."""

    def __init__(self, origin: Term) -> None:
        self._origin = origin
        self._observed: dict[Term, str] = {}  # each property, and what its observations' names end in

    def observe(self, feature: Term, what: Term, value: float, sigma: float, unit: Term | None) -> Iterator[Resource]:
        if not (literal(value) and literal(sigma)):
            return
        name = Term(f"{feature}-observation-{self._observed.setdefault(what, str(len(self._observed) + 1))}")
        result = Term(f"{name}-result")
        facts: dict[str, Value] = {
            "sosa:hasFeatureOfInterest": feature,
            "sosa:observedProperty": what,
            "sosa:hasResult": result,
            "prov:wasInformedBy": self._origin,
        }
        yield Resource(name, ("sosa:Observation",), facts)
        # QUDT wants a decimal for the uncertainty, and a decimal has no exponent.
        facts = {"qudt:numericValue": value, "qudt:standardUncertainty": Term(f"{sigma:.7f}"), "qudt:hasUnit": unit}
        yield Resource(result, ("qudt:QuantityValue",), facts)

    def properties(self) -> Iterator[Resource]:
        return (Resource(name, ("sosa:ObservableProperty",), {}) for name in self._observed)
