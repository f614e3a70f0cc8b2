"""Reads epochs of format 1, which hold the twin's whole state after their survey, whole or as a patch.

Each function takes the folders of an epoch's chain, from the first epoch up to it.
"""

import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from twin.runtime.files import reading

if TYPE_CHECKING:
    from ontology.history import Record
    from ontology.model import Assets

FILES = STATE, RECORD, EVIDENCE = "assets.json.gz", "record.json.gz", "evidence.zlib"
ANY_DEFLATE = 47  # zlib's `wbits` that read a gzip file and a zlib stream
PATCH = ".patch"  # ends the name of a file that is stored as its differences from the epoch before
HEADER, RUN = struct.Struct("<QI"), struct.Struct("<QQ")  # the number of runs and the result's CRC; a start, a length


def stored_as(folder: Path, name: str) -> Path:
    """The file that holds one of FILES."""
    return patch if (patch := folder / (name + PATCH)).exists() else folder / name


def read_state(folders: Sequence[Path]) -> "Assets":
    """The assets after the epoch."""
    from ontology.model import Assets  # brings numpy, which a query does without

    with reading(folders[-1] / STATE):
        return Assets.model_validate_json(_content(folders, STATE))


def read_record(folders: Sequence[Path]) -> "Record":
    from ontology.history import Record

    with reading(folders[-1] / RECORD):
        return Record.model_validate_json(_content(folders, RECORD))


def read_evidence(folders: Sequence[Path]) -> bytes:
    """The twin's packed occupancy grid after the epoch."""
    return zlib.compress(_content(folders, EVIDENCE), 0)


def apply_patch(old: bytes, patch: bytes) -> bytes:
    """The bytes that a patch was made for: runs out of `old` and the patch's own bytes. Raises ValueError."""
    content = zlib.decompress(patch)
    count, checksum = HEADER.unpack_from(content)
    end = HEADER.size + count * RUN.size
    stock = memoryview(old + content[end:])
    new = b"".join(stock[start : start + length] for start, length in RUN.iter_unpack(content[HEADER.size : end]))
    if zlib.crc32(new) != checksum:
        raise ValueError("the patch does not fit")
    return new


def _content(folders: Sequence[Path], name: str) -> bytes:
    """The last whole file of that name, with the patches since."""
    whole = max(i for i, folder in enumerate(folders) if i == 0 or not (folder / (name + PATCH)).exists())
    with reading(folders[whole] / name) as path:
        content = zlib.decompress(path.read_bytes(), ANY_DEFLATE)
    for folder in folders[whole + 1 :]:
        with reading(folder / (name + PATCH)) as path:
            content = apply_patch(content, path.read_bytes())
    return content
