"""The owner's designs, read from LandXML or IFC."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from ontology.errors import RailtwinError
from twin.inputs.designs.model import Design
from twin.inputs.places import read_bytes
from twin.inputs.texts import FARTHEST
from twin.runtime.optional import require

LONGEST = 2e6  # m of design in one file
WIDEST_GAP = 1.0  # m between one element's end and the next one's start; design programs leave a millimetre at most


def read_designs(path: Path) -> list[Design]:
    """The alignments of a LandXML or IFC file, in metres, checked for gaps and absurd numbers."""
    ending = path.suffix.lower()
    if ending == ".ifc":
        read = require("twin.inputs.designs.ifc", f"{path}: reading IFC").read_ifc
    elif ending in (".xml", ".landxml"):
        read = require("twin.inputs.designs.landxml", f"{path}: reading LandXML").read_landxml
    else:
        raise RailtwinError(f"{path}: no design format has this ending; give LandXML (.xml) or IFC 4.3 (.ifc)")
    try:
        with np.errstate(all="raise", under="ignore"):
            designs = [design for design in read(read_bytes(path)) if design.plan]
            _check(designs)
    except (ValueError, ArithmeticError) as error:
        cause = str(error).splitlines()[0]
        raise RailtwinError(f"{path}: cannot be read as a design: {cause}; mend that, or export it again") from error
    return designs


def _check(designs: list[Design]) -> None:
    if not designs:
        raise ValueError("it has no alignment")
    if not sum(element.length for design in designs for element in design.plan) < LONGEST:
        raise ValueError(f"it has over {LONGEST / 1000:.0f} km of alignments")
    for design in designs:
        rows = [value for each in (*design.vertical, *design.cant) for value in dict(each).values()]
        if not (np.abs([*np.ravel(design.plan), *rows]) < FARTHEST).all():
            raise ValueError(f"{design.name!r:.60} has a number that is too large, or is none")
        for one, following in pairwise(design.plan):
            if (gap := abs(one.at(np.array([one.length]))[0][0] - (start := following.start))) > WIDEST_GAP:
                raise ValueError(f"{design.name!r:.60} has a gap of {gap:.1f} m at {start.real:.1f}, {start.imag:.1f}")
