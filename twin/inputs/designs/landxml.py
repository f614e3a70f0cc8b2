"""Reads the alignments of a LandXML file. Directions come from its coordinates, as files disagree on `dir`."""

import cmath
import math
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from xml.etree.ElementTree import Element as Node
from xml.etree.ElementTree import TreeBuilder
from xml.parsers import expat

import numpy as np

from ontology.alignment import CantElement, VerticalElement
from ontology.texts import DEEPEST
from twin.inputs.delimited import FOOT, US_FOOT
from twin.inputs.designs.model import Design, PlanElement

UNITS = {"meter": 1.0, "millimeter": 1e-3, "centimeter": 1e-2, "kilometer": 1e3}
UNITS |= {"foot": FOOT, "USSurveyFoot": US_FOOT, "inch": 0.0254}
LARGEST = 1e11  # of a number: the farthest place on a map grid, in millimetres
END_TOLERANCE = 0.01  # m between an element's computed end and its stated End
# The share of the cant by which the profile lies over the right rail, if the left rail is the higher one.
PIVOTS = {"insideRail": 0.0, "center": 0.5, "outsideRail": 1.0, "rightRail": 0.0, "leftRail": 1.0}
# The elements and attributes that are read, which a file may have in any letter case.
NAMES = """Units Imperial linearUnit CgPoint name pntRef Alignment staStart CoordGeom Feature Line Curve
    Spiral spiType rot Start End Center length radiusStart radiusEnd Profile ProfAlign PVI ParaCurve CircCurve
    Cant rotationPoint CantStation station appliedCant curvature adverse"""
SPELLINGS = {name.lower(): name for name in NAMES.split()}
HANDS = {"ccw": 1, "cw": -1}


def read_landxml(data: bytes) -> list[Design]:
    """A design for each Alignment. Raises ValueError, with the cause."""
    root = _parse(data)
    units = root.find("Units/*[@linearUnit]")
    if units is None:
        raise ValueError("it states no linearUnit under Units")
    unit = UNITS[_choice(units, "linearUnit", UNITS)]
    cant_unit = UNITS["inch" if units.tag == "Imperial" else "millimeter"]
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
    """The XML tree without namespaces, which vary. A DOCTYPE is refused, as only it can declare entities and files."""

    def refuse(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities and outside references are never read")

    def spelt(name: str) -> str:
        return SPELLINGS.get((plain := name.rpartition("}")[2]).lower(), plain)

    def start(tag: str, attributes: dict[str, str]) -> None:
        within.append(spelt(tag))
        if len(within) > DEEPEST:
            raise ValueError(f"it is nested over {DEEPEST} levels deep")
        tree.start(within[-1], {spelt(name): value for name, value in attributes.items() if "}" not in name})

    within: list[str] = []
    tree, parser = TreeBuilder(), expat.ParserCreate(namespace_separator="}")
    parser.StartDoctypeDeclHandler, parser.CharacterDataHandler = refuse, tree.data
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: tree.end(within.pop())
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not valid XML: {error}") from error
    return tree.close()


def _choice(node: Node, name: str, known: Collection[str], default: str = "") -> str:
    given = node.get(name, "").strip() or default
    if word := next((each for each in known if each.lower() == given.lower()), None):
        return word
    raise ValueError(f"a {node.tag} has the {name} {given!r:.40}, which is none of {', '.join(known)}")


def _float(text: str, what: str, largest: float = LARGEST) -> float:
    """A number, also with the decimal comma that some programs take from their locale."""
    with suppress(ValueError):
        if abs(number := float(text.replace(",", "."))) <= largest:
            return number
    raise ValueError(f"{what} is {text!r:.40}, which is no number or too large")


def _number(node: Node, name: str, default: float | None = None, largest: float = LARGEST) -> float:
    if name in node.attrib:
        return _float(node.attrib[name], f"the {name} of a {node.tag}", largest)
    if default is None:
        raise ValueError(f"a {node.tag} has no {name}")
    return default


def _pair(node: Node | None, what: str) -> tuple[float, float]:
    numbers = [] if node is None else (node.text or "").split()
    if len(numbers) < 2:
        raise ValueError(f"{what} is missing or lacks its two numbers")
    return _float(numbers[0], what), _float(numbers[1], what)


def _element(node: Node, unit: float) -> PlanElement:
    def point(name: str) -> complex:
        return unit * complex(*_pair(node.find(name), f"the {name} of a {node.tag}")[::-1])  # northing comes first

    kind = node.get("spiType", "clothoid").strip().lower() if node.tag == "Spiral" else node.tag
    if kind not in ("Line", "Curve", "clothoid"):
        raise ValueError(f"it has an element of type {kind!r}, and only lines, arcs and clothoids are read")
    start, end, hand = point("Start"), point("End"), HANDS[_choice(node, "rot", HANDS, "ccw")]
    if kind == "Line":
        return PlanElement(start, cmath.phase(end - start), abs(end - start), 0.0, 0.0)
    if kind == "Curve":
        radial = start - point("Center")
        turn = hand * cmath.phase((end - start + radial) / radial) % math.tau
        length = _number(node, "length", turn * abs(radial) / unit) * unit
        element = PlanElement(start, cmath.phase(1j * hand * radial), length, hand / abs(radial), hand / abs(radial))
    else:
        radii = (abs(_number(node, name, largest=math.inf)) for name in ("radiusStart", "radiusEnd"))
        first, last = (hand / (radius * unit or math.inf) for radius in radii)
        element = PlanElement(start, 0.0, _number(node, "length") * unit, first, last)
        chord = element.at(np.array([element.length]))[0][0] - start
        element = element._replace(direction=cmath.phase(end - start) - cmath.phase(chord))
    if not (gap := abs(element.at(np.array([element.length]))[0][0] - end)) < END_TOLERANCE:
        raise ValueError(f"the {node.tag} from {start.real:.1f}, {start.imag:.1f} misses its own End by {gap:.3f} m")
    return element


def _profile(node: Node, start: float, unit: float) -> list[VerticalElement]:
    """Gradients and parabolas from the PVIs. On a railway, a circular curve is within a millimetre of a parabola."""
    vertices = [each for each in node if each.tag != "Feature"]
    if unknown := {each.tag for each in vertices} - {"PVI", "ParaCurve", "CircCurve"}:
        raise ValueError(f"its profile has an element of type {min(unknown)!r}, which is not read")
    rows = np.array([(*_pair(each, f"a {each.tag}"), _number(each, "length", 0.0)) for each in vertices]).reshape(-1, 3)
    stations, heights, lengths = ((rows - (start, 0, 0)) * unit)[np.diff(rows[:, 0], prepend=-np.inf) > 0].T
    grades, elements = np.diff(heights) / np.diff(stations), []
    for i, grade in enumerate(grades):
        half, before = lengths[i] / 2 * (i > 0), grades[max(i - 1, 0)]
        straight = stations[i + 1] - stations[i] - half - lengths[i + 1] / 2 * (i + 1 < len(grades))
        for begin, length, first in (-half, 2 * half, before), (half, straight, grade):
            if length > 0:
                place = {"start": stations[i] + begin, "start_height": heights[i] + begin * first}
                elements.append(VerticalElement(length=length, start_gradient=first, end_gradient=grade, **place))
    return elements


def _cant(node: Node, start: float, unit: float, cant_unit: float) -> list[CantElement]:
    pivot, rows = _choice(node, "rotationPoint", PIVOTS, "insideRail"), []
    for each in node.findall("CantStation"):
        hand = -HANDS[_choice(each, "curvature", HANDS, "ccw")]  # 1 where the left rail is the outer one
        adverse = _choice(each, "adverse", ("true", "1", "false", "0"), "false") in ("true", "1")
        cant = abs(_number(each, "appliedCant")) * cant_unit * hand * (-1 if adverse else 1)
        share = 1 - PIVOTS[pivot] if hand < 0 and pivot.endswith("sideRail") else PIVOTS[pivot]
        rows.append(((_number(each, "station") - start) * unit, cant * (1 - share), -cant * share))
    return [
        CantElement(start=a[0], length=b[0] - a[0], start_left=a[1], end_left=b[1], start_right=a[2], end_right=b[2])
        for a, b in pairwise(sorted(rows, key=lambda row: row[0]))
    ]
