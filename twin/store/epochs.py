"""An epoch's folder, which holds what one survey observed. It is written once and never again."""

import filecmp
import lzma
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_json

from ontology.manifest import Epoch
from twin.runtime.files import flush_folder, reading, write_durably
from twin.store.layout import EPOCHS

if TYPE_CHECKING:
    from ontology.history import Observation

EPOCH, OBSERVED, OCCUPANCY, CORRIDOR = "epoch.json", "observed.json.xz", "occupancy.zlib", "corridor.zlib"
CONTROL, CLASSIFIER = "control.csv", "classifier.zlib"  # the points and the model that the survey was given, if any
THIN = 20  # times an observation's JSON that the scans must take, or it is worth five times as long to compress
SMALL = 4_000_000  # bytes of JSON, which take two seconds so
DERIVED_FIELDS = {"folder", "registration"}  # of an epoch in twin.json, which its own folder does not hold


def packed_observation(observation: "Observation", scans: int) -> bytes:
    """An observation as its file, for a survey whose `scans` take so many bytes."""
    text = to_json(observation)
    return lzma.compress(text, preset=6 if scans / THIN < len(text) < SMALL else 0)


def draft_epoch(draft: Path, epoch: Epoch, files: Mapping[str, bytes]) -> None:
    """Write an epoch's `files`, given by name, and its epoch.json in the new folder `draft`."""
    draft.mkdir()
    own = f"{epoch.model_dump_json(indent=2, exclude=DERIVED_FIELDS)}\n".encode()
    for name, content in {**files, EPOCH: own}.items():
        write_durably(draft / name, content)
    flush_folder(draft)


def name_epoch(twin: Path, draft: Path, epoch: Epoch) -> str:
    """Its folder's name: number and date, with a suffix if another epoch that was taken back has those."""
    plain, files = f"{epoch.number:03}-{epoch.date or 'undated'}", [path.name for path in draft.iterdir()]
    places = (twin / EPOCHS / (plain if attempt == 1 else f"{plain}.{attempt}") for attempt in count(1))
    return next(p.name for p in places if not p.exists() or filecmp.cmpfiles(draft, p, files, False)[0] == files)


def place_epoch(twin: Path, draft: Path, name: str) -> None:
    """Move the draft into epochs/, unless the very same epoch is there already."""
    (twin / EPOCHS).mkdir(exist_ok=True)
    if not (twin / EPOCHS / name).exists():
        draft.rename(twin / EPOCHS / name)
    flush_folder(twin / EPOCHS)


def read_observation(folder: Path) -> "Observation":
    from ontology.history import Observation  # brings numpy, which a query does without

    with reading(folder / OBSERVED) as path:
        return Observation.model_validate_json(lzma.decompress(path.read_bytes()))


def read_epoch(folder: Path) -> Epoch:
    with reading(folder / EPOCH) as path:
        return Epoch.model_validate_json(path.read_bytes()).model_copy(update={"folder": folder.name})
