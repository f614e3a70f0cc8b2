"""An epoch's folder, which is written once and never again."""

import filecmp
import zlib
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ontology.manifest import Epoch
from twin.store.files import EPOCHS, flush_folder, reading, write_durably

if TYPE_CHECKING:
    from ontology.history import Record
    from ontology.model import Assets

EPOCH, STATE, RECORD, EVIDENCE = "epoch.json", "assets.json.gz", "record.json.gz", "evidence.bin"
GZIP = 31  # zlib's `wbits` for a gzip file, which it writes with no time in the header
LEVEL = 2  # a fifth larger than at the default level, in a fifth of the time


def draft_epoch(draft: Path, epoch: Epoch, state: "Assets", record: "Record", evidence: bytes) -> None:
    draft.mkdir()
    write_durably(draft / EPOCH, f"{epoch.model_dump_json(indent=2, exclude={'folder'})}\n".encode())
    for name, model in (STATE, state), (RECORD, record):
        write_durably(draft / name, zlib.compress(model.model_dump_json().encode(), LEVEL, GZIP))
    write_durably(draft / EVIDENCE, evidence)
    flush_folder(draft)


def name_epoch(twin: Path, draft: Path, epoch: Epoch) -> str:
    """Its number and date, with a suffix if an epoch that was taken back has those and is not the very same."""
    plain, files = f"{epoch.number:03}-{epoch.date or 'undated'}", [path.name for path in draft.iterdir()]
    places = (twin / EPOCHS / (plain if attempt == 1 else f"{plain}.{attempt}") for attempt in count(1))
    return next(p.name for p in places if not p.exists() or filecmp.cmpfiles(draft, p, files, False)[0] == files)


def place_epoch(twin: Path, draft: Path, name: str) -> None:
    (twin / EPOCHS).mkdir(exist_ok=True)
    if not (twin / EPOCHS / name).exists():
        draft.rename(twin / EPOCHS / name)
    flush_folder(twin / EPOCHS)


def read_state(folder: Path) -> "Assets":
    from ontology.model import Assets  # brings numpy, which a query does without

    with reading(folder / STATE) as path:
        return Assets.model_validate_json(zlib.decompress(path.read_bytes(), GZIP))


def read_record(folder: Path) -> "Record":
    from ontology.history import Record

    with reading(folder / RECORD) as path:
        return Record.model_validate_json(zlib.decompress(path.read_bytes(), GZIP))


def read_epoch(folder: Path) -> Epoch:
    with reading(folder / EPOCH) as path:
        return Epoch.model_validate_json(path.read_bytes()).model_copy(update={"folder": folder.name})
