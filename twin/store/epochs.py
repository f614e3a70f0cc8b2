"""An epoch's folder, which is written once and never again."""

import filecmp
import zlib
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ontology.manifest import Epoch
from twin.runtime.files import flush_folder, reading, write_durably
from twin.store.layout import EPOCHS

if TYPE_CHECKING:
    from ontology.history import Record
    from ontology.model import Assets

EPOCH, STATE, RECORD, OCCUPANCY = "epoch.json", "assets.json.gz", "record.json.gz", "evidence.zlib"
CORRIDOR, CONTROL = "corridor.zlib", "control.csv"  # for the inspection; an epoch may lack either
CLASSIFIER = "classifier.zlib"  # the model that the survey was given, if any
GZIP = 31  # zlib's `wbits` for a gzip file, which it writes with no time in the header
LEVEL = 2  # a fifth larger than at the default level, in a fifth of the time
ANY_DEFLATE = 47  # `wbits` that read a gzip file and a zlib stream, which the occupancy grid is
PATCH = ".patch"  # ends the name of a file that is stored as its differences from the epoch before
ALLOWANCE, SHARE = 1_500_000, 0.08  # bytes, or of its scans' size, that an epoch may take before it is stored so


def draft_epoch(
    draft: Path,
    epoch: Epoch,
    state: "Assets",
    record: "Record",
    occupancy: bytes,
    earlier: Sequence[Path],
    kept: Mapping[str, bytes],
) -> None:
    """Write an epoch's files in `draft`. `earlier` are the epochs' folders before it, and `kept` further files."""
    files = {
        name: zlib.compress(m.model_dump_json().encode(), LEVEL, GZIP) for name, m in [(STATE, state), (RECORD, record)]
    }
    files[OCCUPANCY] = occupancy or zlib.compress(b"")
    if earlier and sum(map(len, [*files.values(), *kept.values()])) > max(
        ALLOWANCE, SHARE * sum(scan.size for scan in epoch.sources)
    ):
        from twin.store.patches import make_patch

        files = {
            name + PATCH: make_patch(_content(earlier, name), zlib.decompress(packed, ANY_DEFLATE))
            for name, packed in files.items()
        }
    files[EPOCH] = f"{epoch.model_dump_json(indent=2, exclude={'folder'})}\n".encode()
    draft.mkdir()
    for name, content in {**files, **kept}.items():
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


def read_state(folders: Sequence[Path]) -> "Assets":
    """The assets after the last of these epochs."""
    from ontology.model import Assets  # brings numpy, which a query does without

    with reading(folders[-1] / STATE):
        return Assets.model_validate_json(_content(folders, STATE))


def read_record(folders: Sequence[Path]) -> "Record":
    """The record of the last of these epochs."""
    from ontology.history import Record

    with reading(folders[-1] / RECORD):
        return Record.model_validate_json(_content(folders, RECORD))


def read_occupancy(folders: Sequence[Path]) -> bytes:
    """The packed occupancy grid of the last of these epochs, or nothing."""
    content = _content(folders, OCCUPANCY)
    return content and zlib.compress(content, 0)


def read_epoch(folder: Path) -> Epoch:
    with reading(folder / EPOCH) as path:
        return Epoch.model_validate_json(path.read_bytes()).model_copy(update={"folder": folder.name})


def _content(folders: Sequence[Path], name: str) -> bytes:
    """The last whole file of that name, with the patches since."""
    whole = max(i for i, folder in enumerate(folders) if i == 0 or not (folder / (name + PATCH)).exists())
    with reading(folders[whole] / name) as path:
        content = zlib.decompress(path.read_bytes(), ANY_DEFLATE)
    for folder in folders[whole + 1 :]:
        from twin.store.patches import apply_patch

        with reading(folder / (name + PATCH)) as path:
            content = apply_patch(content, path.read_bytes())
    return content
