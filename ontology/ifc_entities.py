"""The IFC entities that an asset can be, and the check of a class against them.

The table is the schema's physical elements and facilities, less those that are deprecated or need a host.
"""

import difflib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ontology.errors import RailtwinError
from ontology.model import AssetClass
from ontology.vocabulary import short_name

TABLE = Path(__file__).with_suffix(".txt")


class Entity(NamedTuple):
    role: str  # "element", "facility" (which stands on the site) or "part" (of the railway)
    types: list[str]


@cache
def entities() -> dict[str, Entity]:
    rows = (line.split("|") for line in TABLE.read_text(encoding="ascii").splitlines()[1:])
    return {name: Entity(role, types.split()) for name, role, types in rows}


def check_classes(classes: Mapping[str, AssetClass]) -> None:
    """Raise RailtwinError for the first class, by IRI, whose entity or predefined type an asset cannot have."""
    for iri, described in classes.items():
        if described.ifc_entity is not None and (fault := ifc_fault(described.ifc_entity, described.ifc_type)):
            raise RailtwinError(f"class {short_name(iri)}: {fault}")


def ifc_fault(name: str, predefined: str | None) -> str | None:
    """What is wrong with this entity and predefined type, and a hint; None if they suit an asset."""
    entity = entities().get(name)
    if entity is None:
        lowered = {known.lower(): known for known in entities()}
        near = difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=0.8)
        mend = f'did you mean "{lowered[near[0]]}"?' if near else 'use one such as "IfcBuiltElement" or "IfcFacility"'
        return f"rt:ifcEntity {name!r} is no physical element, facility or railway part of IFC 4.3; {mend}"
    if predefined is not None and predefined not in entity.types:
        choices = f"use one of {', '.join(entity.types)}" if entity.types else "it has none, so leave rt:ifcType out"
        return f"rt:ifcType {predefined!r} is no predefined type of {name}; {choices}"
    return None
