"""A stage's checkpoints: an append-only file of pickled results. An entry that is cut short or damaged ends it."""

import pickle
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

HEAD = struct.Struct("<QI")  # an entry's size and checksum


def replay(file: BinaryIO, is_whole: Callable[[Any], bool]) -> Iterator[Any]:
    """The results up to the first that is damaged or fails `is_whole`. The file is cut there, for `record` to go on."""
    size, end = file.seek(0, 2), file.seek(0)
    while len(head := file.read(HEAD.size)) == HEAD.size:
        length, checksum = HEAD.unpack(head)
        if not 0 < length <= size - end or zlib.crc32(entry := file.read(length)) != checksum:
            break
        if not is_whole(result := pickle.loads(entry)):
            break
        end = file.tell()
        yield result
    file.truncate(file.seek(end))


def record(file: BinaryIO, result: Any) -> None:
    """Append a result, after its size and CRC-32."""
    entry = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    file.writelines([HEAD.pack(len(entry), zlib.crc32(entry)), entry])
    file.flush()
