"""A twin's graph, read by rdflib and checked against its shapes."""

from pyshacl import validate
from rdflib import RDF, SH, Graph, Namespace

from ontology.vocabulary import PREFIXES, SHAPES

RT, ERA, FOG = (Namespace(PREFIXES[name]) for name in ("rt", "era", "fog"))


def checked(graph):
    """The paths at fault, and the number of nodes that the shapes looked at."""
    shapes = Graph().parse(SHAPES)
    nodes = {node for target in shapes.objects(None, SH.targetClass) for node in graph.subjects(RDF.type, target)}
    report = validate(graph, shacl_graph=shapes)[1]
    return {report.value(result, SH.resultPath) for result in report.subjects(RDF.type, SH.ValidationResult)}, len(
        nodes
    )
