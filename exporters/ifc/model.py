"""An ifcopenshell file under construction, whose GlobalIds and header depend on the twin alone."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import ifcopenshell

from exporters.ids import global_id

SCHEMA = "IFC4X3_ADD2"
VIEW = "ViewDefinition [Alignment-basedView]"
MAX_LABEL = 255  # characters in an IfcLabel or IfcIdentifier

Entity: TypeAlias = ifcopenshell.entity_instance


class Key(NamedTuple):
    """What a GlobalId is derived from: an asset's id, and the path of a part within that asset."""

    asset: str
    part: str = ""


class Model:
    """Creates entities from attributes by name. An entity is valid only while its model is alive."""

    def __init__(self, name: str, time_stamp: str, system: str) -> None:
        self._file = ifcopenshell.file(schema=SCHEMA)
        self._shared: dict[tuple, Entity] = {}
        self.keys: dict[Entity, Key] = {}
        self._file.header.file_description.description = (VIEW,)
        header = self._file.header.file_name
        header.name, header.time_stamp = name, time_stamp
        header.preprocessor_version = header.originating_system = system

    def add(self, ifc_class: str, /, **attributes: Any) -> Entity:
        """A new entity. This is `file.create_entity` without its undo history, which takes most of that one's time."""
        entity = self._file.create(ifc_class)
        for name, value in attributes.items():
            if value is not None:
                entity.set_attribute_value_py(entity.get_argument_index(name), value)
        return entity

    def add_many(self, ifc_class: str, count: int, /, **columns: Sequence[Any]) -> list[Entity]:
        """`count` new entities, at least one, from a column of `count` values for each attribute."""
        entities = [self._file.create(ifc_class) for _ in range(count)]
        for name, values in columns.items():
            index = entities[0].get_argument_index(name)
            for entity, value in zip(entities, values, strict=True):
                entity.set_attribute_value_py(index, value)
        return entities

    def shared(self, ifc_class: str, /, **attributes: Any) -> Entity:
        """As `add`, but equal attributes, which must be hashable, give the same entity."""
        signature = (ifc_class, *attributes.items())
        if (entity := self._shared.get(signature)) is None:
            entity = self._shared[signature] = self.add(ifc_class, **attributes)
        return entity

    def once(self, make: Callable[..., Entity], *arguments: Hashable) -> Entity:
        """The entity that `make(model, *arguments)` gave when it was first called with these arguments."""
        if (entity := self._shared.get((make, arguments))) is None:
            entity = self._shared[make, arguments] = make(self, *arguments)
        return entity

    def typed(self, ifc_type: str, value: str | float) -> Entity:
        """A value of a defined type, such as IfcLengthMeasure, for an attribute that allows several types."""
        entity = self._file.create(ifc_type)
        entity.set_attribute_value_py(0, value)
        return entity

    def rooted(self, ifc_class: str, key: Key, name: str | None = None, /, **attributes: Any) -> Entity:
        """A new entity of a subtype of IfcRoot, with the GlobalId of `key`."""
        entity = self.add(ifc_class, GlobalId=global_id(*key), Name=name[:MAX_LABEL] if name else None, **attributes)
        self.keys[entity] = key
        return entity

    def key(self, owner: Entity | Key, name: str) -> Key:
        """The key of the part `name` of a rooted entity, or of another key."""
        asset, part = owner if isinstance(owner, Key) else self.keys[owner]
        return Key(asset, f"{part}/{name}" if part else name)

    def write(self, path: Path) -> None:
        """Write the STEP file. On a full disk `file.write` would raise a bare RuntimeError and leave a scrap behind."""
        path.write_text(self._file.to_string(), encoding="ascii", newline="\n")
