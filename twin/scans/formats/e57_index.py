"""The XML that lists an E57 file's scans, checked before the library's own parser sees it.

That parser follows references to other files, and recurses without a limit.
"""

import struct
from typing import BinaryIO
from xml.parsers import expat

from ontology.texts import DEEPEST
from twin.scans.reader import DamageError, read_at

PAGE, CHECKSUM = 1024, 4  # bytes; each page ends in its checksum
LONGEST = 64 << 20  # bytes; a scan takes 4,000, so this lists over ten thousand


def check_index(file: BinaryIO, size: int) -> None:
    """Refuse a file that is cut off, or whose XML is damaged, too long, too deep or refers to other files."""
    length, start, content = struct.unpack("<3Q", read_at(file, 16, 24))
    if size < length:
        raise DamageError(f"cut off: its header promises {length:,} bytes and it holds {size:,}")
    if start + content > size:
        raise DamageError("its header is damaged")
    if content > LONGEST:
        raise DamageError(f"its list of scans is over {LONGEST >> 20} MB long")
    file.seek(start - start % PAGE)
    pages = (file.read(PAGE)[: PAGE - CHECKSUM] for _ in range(content // (PAGE - CHECKSUM) + 2))
    xml, depth = b"".join(pages)[start % PAGE :][:content], 0

    def refuse(*_: object) -> None:
        raise DamageError("its list of scans refers to entities or other files, which are never read")

    def enter(_: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > DEEPEST:
            raise DamageError(f"its list of scans is nested over {DEEPEST} levels deep")
        if any(name.lower().endswith("schemalocation") for name in attributes):
            refuse()

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler, parser.EndElementHandler = refuse, enter, leave
    try:
        parser.Parse(xml, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise DamageError("its list of scans is damaged") from error
