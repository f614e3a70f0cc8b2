"""The bulk of a model, made in pieces: each in an ifcopenshell file of its own, and then spliced in as text.

No more than one piece is then in ifcopenshell's memory.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import BaseModel

from exporters.ifc.model import Entity, Model
from exporters.pieces import Workshop
from ontology.columns import Blob

Maker = Callable[..., list[list[Entity]]]  # (model, content, *given): adds entities, and returns those to refer to
Job = tuple[Any, Sequence[Entity]]  # the content, and the given entities
REFERENCE = re.compile(r"#(\d+)")
NUMBER = np.dtype("<i4")


class Entities(BaseModel):
    """A piece. Its entities count from 0, and those of the model that they refer to count back from -1."""

    template: Blob  # their lines, with %d for each number
    numbers: Blob  # of NUMBER
    count: int
    shown: dict[int, tuple[str, tuple[str, str] | None]]  # those to refer to, each with its class and its path
    returned: list[list[int]]
    types: list[tuple[tuple[str, str], list[int]]]


def add_pieces(model: Model, workshop: Workshop, make: Maker, jobs: Sequence[Job]) -> list[list[Entity]]:
    """What `make` returns for each job, one after another, as stand-ins in the model."""
    returned = []
    for piece, own in _spliced(model, workshop, make, jobs, False):
        returned += [[own[number] for number in group] for group in piece.returned]
        for kind, members in piece.types:
            model.types[kind] += [own[number] for number in members]
    return returned


def add_bundles(model: Model, workshop: Workshop, make: Maker, jobs: Sequence[Job]) -> list[Entity]:
    """As `add_pieces`, with one stand-in for all of each list that `make` returns. Only relationships may list it."""
    pieces = _spliced(model, workshop, make, jobs, True)
    return [model.bundle(own[group[0]], group) for piece, own in pieces for group in piece.returned]


def _spliced(
    model: Model, workshop: Workshop, make: Maker, jobs: Sequence[Job], bundled: bool
) -> Iterator[tuple[Entities, dict[int, Entity]]]:
    orders = [
        partial(_piece, make, content, [each.is_a() for each in given], model.origin, bundled)
        for content, given in jobs
    ]
    for (_, given), piece in zip(jobs, workshop(Entities, orders), strict=True):
        first, outside = model.last_number + 1, [each.id() for each in (*model.anchors, *given)]
        numbers = np.r_[first : first + piece.count, outside[::-1]][np.frombuffer(piece.numbers, NUMBER)]
        yield piece, model.splice(piece.template % tuple(numbers.tolist()), piece.count, piece.shown)


def _piece(make: Maker, content: Any, classes: list[str], origin: tuple[float, float], bundled: bool) -> Entities:
    """`classes` are those of the model's entities that `make` is given."""
    model = Model.for_a_piece(origin)
    given = [*map(model.add, classes)]
    outside, first = [*model.anchors, *given], model.last_number + 1
    returned = make(model, content, *given)
    model.add_containment()
    text = model.to_string()
    end = text.rindex("ENDSEC;")
    lines = text[text.find(f"\n#{first}=") + 1 or end : end].replace("%", "%%").split("'")
    syntax = REFERENCE.split("'".join(lines[::2]))  # of what lies between the quotes, none is a reference
    lines[::2] = "#%d".join(syntax[::2]).split("'")
    relative = np.arange(model.last_number + 1) - first
    relative[[each.id() for each in outside]] = -1 - np.arange(len(outside))

    def numbered(entities: list[Entity]) -> list[int]:
        return [each.id() - first for each in entities]

    every = (each for group in (*returned, *model.types.values()) for each in (group[:1] if bundled else group))
    return Entities.model_construct(
        template="'".join(lines).encode("ascii"),
        numbers=relative[np.array(syntax[1::2], int)].astype(NUMBER).tobytes(),
        count=model.last_number + 1 - first,
        shown={each.id() - first: (each.is_a(), model.paths.get(each)) for each in every},
        returned=[*map(numbered, returned)],
        types=[(kind, numbered(members)) for kind, members in model.types.items()],
    )
