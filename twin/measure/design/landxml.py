"""Reads the alignments of a LandXML file. Directions come from its coordinates, as files disagree on `dir`."""

import cmath
import math
from itertools import pairwise
from xml.etree.ElementTree import Element as Node
from xml.etree.ElementTree import TreeBuilder
from xml.parsers import expat

import numpy as np

from ontology.alignment import CantElement, VerticalElement
from twin.measure.design.model import Design, Element

UNITS = {"meter": 1.0, "millimeter": 1e-3, "centimeter": 1e-2, "kilometer": 1e3}
UNITS |= {"foot": 0.3048, "USSurveyFoot": 1200 / 3937, "inch": 0.0254}
MISFIT = 0.01  # m by which an element may miss its own End
# The share of the cant by which the profile lies over the right rail, if the left rail is the higher one.
PIVOTS = {"insideRail": 0.0, "center": 0.5, "outsideRail": 1.0, "rightRail": 0.0, "leftRail": 1.0}


def read_landxml(data: bytes) -> list[Design]:
    """Raises ValueError, with the cause."""
    root = _parse(data)
    units = root.find("Units/*[@linearUnit]")
    if units is None or units.get("linearUnit") not in UNITS:
        raise ValueError("it states no known linearUnit under Units")
    unit, cant_unit = UNITS[units.attrib["linearUnit"]], UNITS["inch" if units.tag == "Imperial" else "millimeter"]
    named = {point.get("name"): point.text for point in root.iter("CgPoint")}
    for node in root.iter():
        if "pntRef" in node.attrib and not (node.text or "").strip():
            node.text = named.get(node.get("pntRef"))
    designs = []
    for node in root.iter("Alignment"):
        start = _number(node, "staStart", 0.0)
        plan = [_element(each, unit) for each in node.findall("CoordGeom/*") if each.tag != "Feature"]
        profile, cant = node.find("Profile/ProfAlign"), node.find("Cant")
        design = Design(node.get("name", ""), [each for each in plan if each.length > 0])
        design.vertical = [] if profile is None else _profile(profile, start, unit)
        design.cant = [] if cant is None else _cant(cant, start, unit, cant_unit)
        designs.append(design)
    return designs


def _parse(data: bytes) -> Node:
    """Without namespaces, which vary. Entities and outside references can only be declared in a DOCTYPE."""

    def refuse(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities and outside references are never read")

    tree, parser = TreeBuilder(), expat.ParserCreate(namespace_separator="}")
    parser.StartDoctypeDeclHandler, parser.CharacterDataHandler = refuse, tree.data
    parser.StartElementHandler = lambda tag, attributes: tree.start(tag.rpartition("}")[2], attributes)
    parser.EndElementHandler = lambda tag: tree.end(tag.rpartition("}")[2])
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not valid XML: {error}") from error
    return tree.close()


def _number(node: Node, name: str, default: float | None = None) -> float:
    if name in node.attrib:
        return float(node.attrib[name])
    if default is None:
        raise ValueError(f"a {node.tag} has no {name}")
    return default


def _pair(node: Node | None, what: str) -> tuple[float, float]:
    numbers = [] if node is None else (node.text or "").split()
    if len(numbers) < 2:
        raise ValueError(f"{what} is missing or lacks its two numbers")
    return float(numbers[0]), float(numbers[1])


def _element(node: Node, unit: float) -> Element:
    def point(name: str) -> complex:
        return unit * complex(*_pair(node.find(name), f"the {name} of a {node.tag}")[::-1])  # northing comes first

    kind = node.get("spiType", "clothoid") if node.tag == "Spiral" else node.tag
    if kind not in ("Line", "Curve", "clothoid"):
        raise ValueError(f"it has an element of type {kind!r}, and only lines, arcs and clothoids are read")
    start, end, hand = point("Start"), point("End"), -1 if node.get("rot") == "cw" else 1
    if kind == "Line":
        return Element(start, cmath.phase(end - start), abs(end - start), 0.0, 0.0)
    if kind == "Curve":
        radial = start - point("Center")
        turn = hand * cmath.phase((end - start + radial) / radial) % math.tau
        length = _number(node, "length", turn * abs(radial) / unit) * unit
        element = Element(start, cmath.phase(1j * hand * radial), length, hand / abs(radial), hand / abs(radial))
    else:
        first, last = (hand / (abs(_number(node, name)) * unit or math.inf) for name in ("radiusStart", "radiusEnd"))
        element = Element(start, 0.0, _number(node, "length") * unit, first, last)
        chord = element.at(np.array([element.length]))[0][0] - start
        element = element._replace(direction=cmath.phase(end - start) - cmath.phase(chord))
    if not (miss := abs(element.at(np.array([element.length]))[0][0] - end)) < MISFIT:
        raise ValueError(f"the {node.tag} from {start.real:.1f}, {start.imag:.1f} misses its own End by {miss:.3f} m")
    return element


def _profile(node: Node, start: float, unit: float) -> list[VerticalElement]:
    """A circular curve is taken as a parabola, from which it differs by under a millimetre on a railway."""
    corners = [each for each in node if each.tag != "Feature"]
    if unknown := {each.tag for each in corners} - {"PVI", "ParaCurve", "CircCurve"}:
        raise ValueError(f"its profile has an element of type {min(unknown)!r}, which is not read")
    rows = np.array([(*_pair(each, f"a {each.tag}"), _number(each, "length", 0.0)) for each in corners]).reshape(-1, 3)
    stations, heights, lengths = ((rows - (start, 0, 0)) * unit)[np.diff(rows[:, 0], prepend=-np.inf) > 0].T
    grades, elements = np.diff(heights) / np.diff(stations), []
    for i, grade in enumerate(grades):
        half, before = lengths[i] / 2 * (i > 0), grades[max(i - 1, 0)]
        straight = stations[i + 1] - stations[i] - half - lengths[i + 1] / 2 * (i + 1 < len(grades))
        for begin, length, first in (-half, 2 * half, before), (half, straight, grade):
            if length > 0:
                height = heights[i] + begin * first
                elements.append(
                    VerticalElement(
                        start=stations[i] + begin,
                        length=length,
                        start_height=height,
                        start_gradient=first,
                        end_gradient=grade,
                    )
                )
    return elements


def _cant(node: Node, start: float, unit: float, cant_unit: float) -> list[CantElement]:
    pivot, rows = node.get("rotationPoint", "insideRail"), []
    if pivot not in PIVOTS:
        raise ValueError(f"its cant has the rotationPoint {pivot!r}, which is none of {', '.join(PIVOTS)}")
    for each in node.findall("CantStation"):
        hand = 1 if each.get("curvature") == "cw" else -1  # the left rail is the outer one
        cant = (
            abs(_number(each, "appliedCant")) * cant_unit * hand * (-1 if each.get("adverse") in ("true", "1") else 1)
        )
        share = 1 - PIVOTS[pivot] if hand < 0 and pivot.endswith("sideRail") else PIVOTS[pivot]
        rows.append(((_number(each, "station") - start) * unit, cant * (1 - share), -cant * share))
    return [
        CantElement(start=a[0], length=b[0] - a[0], start_left=a[1], end_left=b[1], start_right=a[2], end_right=b[2])
        for a, b in pairwise(sorted(rows, key=lambda row: row[0]))
    ]
