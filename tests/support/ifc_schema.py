"""The table of entities that an asset can be, from ifcopenshell's copy of the schema.

`python tests/support/ifc_schema.py` writes it anew.
"""

import ifcopenshell

from exporters.ifc.model import SCHEMA
from ontology.ifc_entities import TABLE

# These need a host, have no substance, or are outside the Alignment-based View.
UNSUITED = {"IfcFeatureElement", "IfcVirtualElement", "IfcBuildingElementPart", "IfcGeomodel", "IfcGeoslice"}
# By the validation service's rule IFC102. Their subtypes are not deprecated.
DEPRECATED = {
    "IfcCivilElement",
    "IfcElectricDistributionBoard",
    "IfcEnergyConversionDevice",
    "IfcWallStandardCase",
    *(f"IfcFlow{kind}" for kind in ("Controller", "Fitting", "Segment", "Terminal")),
    *(f"IfcFlow{kind}Device" for kind in ("Moving", "Storage", "Treatment")),
}
DEPRECATED_TYPES = {
    "IfcBuildingElementProxy": {"PROVISIONFORSPACE", "PROVISIONFORVOID"},
    "IfcCableCarrierFitting": {"CROSS", "REDUCER", "TEE"},
    "IfcFireSuppressionTerminal": {"SPRINKLERDEFLECTOR"},
    "IfcGeographicElement": {"SOIL_BORING_POINT"},
    "IfcWall": {"POLYGONAL", "STANDARD"},
}
ROLES = {"IfcElement": "element", "IfcFacility": "facility", "IfcFacilityPartCommon": "part", "IfcRailwayPart": "part"}


def table():
    lines = ["# Entity | role | predefined types. Made by tests/support/ifc_schema.py."]
    for entity in sorted(ifcopenshell.schema_by_name(SCHEMA).entities(), key=lambda entity: entity.name()):
        name, lineage = entity.name(), [entity]
        while lineage[-1].supertype():
            lineage.append(lineage[-1].supertype())
        names = {each.name() for each in lineage}
        roles = [role for parent, role in ROLES.items() if parent in names]
        if roles and not (entity.is_abstract() or names & UNSUITED or name in DEPRECATED):
            attributes = {a.name(): a.type_of_attribute() for a in entity.all_attributes()}
            choice = attributes.get("PredefinedType")
            types = set(choice.declared_type().enumeration_items() if choice else ())
            types -= DEPRECATED_TYPES.get(name, set())
            lines.append("|".join([name, roles[0], " ".join(sorted(types))]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="ascii")
