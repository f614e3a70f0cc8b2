"""Opens users' IFC files, checked first: IfcOpenShell ignores a missing entity, and crashes on circular references."""

import re
from array import array
from typing import Any

import ifcopenshell
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ontology.texts import DEEPEST, too_deep
from twin.inputs.texts import STEP

END, END_WITHIN = "END-ISO-10303-21", 1000  # characters; a signature or a comment may follow


def step_text(content: bytes) -> str:
    """The file as text, with bad bytes replaced: only names can hold more than ASCII, and geometry needs none."""
    return content.decode("utf-8-sig", "replace")


def open_ifc(text: str) -> Any:
    """The ifcopenshell.file of STEP text. Raises ValueError, with the cause."""
    if END not in text[-END_WITHIN:]:
        raise ValueError("it is cut short")
    if too_deep(text, STEP):
        raise ValueError(f"it is nested over {DEEPEST} levels deep")
    _check_references(re.sub(STEP, "", text, flags=re.DOTALL))
    try:
        return ifcopenshell.file.from_string(text)
    except (ifcopenshell.Error, RuntimeError) as error:
        raise ValueError(f"it is not valid IFC: {error}") from error


def _check_references(bare: str) -> None:
    signed = array("q", (-int(m[1]) if m[2] else int(m[1]) for m in re.finditer(r"#(\d{1,18})\s*(=)?", bare)))
    defines = np.array(signed) < 0
    numbers, entities = np.unique(np.abs(signed), return_inverse=True)
    counts = np.bincount(entities[defines], minlength=len(numbers))
    for number, count in zip(numbers[counts != 1], counts[counts != 1], strict=True):
        raise ValueError(f"it has #{number} twice" if count else f"it refers to #{number}, which is missing")
    if not len(numbers):
        raise ValueError("it holds nothing")
    sources, targets = entities[defines][defines.cumsum() - 1][~defines], entities[~defines]
    links = coo_array((np.ones(len(sources), bool), (sources, targets)), (len(numbers),) * 2)
    cycles = connected_components(links, connection="strong")[1]
    for entity in sources[cycles[sources] == cycles[targets]]:
        raise ValueError(f"its #{numbers[entity]} refers to itself, or is part of a circle")
