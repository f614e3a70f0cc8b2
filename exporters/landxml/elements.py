"""XML elements, numbers and points as LandXML writes them."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

from exporters.features import printable

DECIMALS = 8  # readers take directions from the points, so a short element needs far more than millimetres


def add(parent: Element, tag: str, text: str | None = None, /, **attributes: object) -> Element:
    """A new child element. Attributes that are None are left out."""
    element = SubElement(parent, tag, {name: _text(value) for name, value in attributes.items() if value is not None})
    element.text = text
    return element


def numbers(*values: float) -> str:
    return " ".join(f"{value:z.{DECIMALS}f}".rstrip("0").rstrip(".") for value in values)


def point_text(point: Iterable[float]) -> str:
    """A point's coordinates, northing first whatever the CRS."""
    east, north, *height = point
    return numbers(north, east, *height)


def _text(value: object) -> str:
    return numbers(value) if isinstance(value, float) else printable(str(value))
