"""IFC GlobalIds, derived from asset ids so that every export and every format agrees on them."""

import base64
import hashlib
import string
from collections.abc import Iterable

# From the usual base 64 to IFC's own.
DIGITS = bytes.maketrans(
    (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode(),
    (string.digits + string.ascii_uppercase + string.ascii_lowercase + "_$").encode(),
)


def global_id(asset_id: str, part: str = "") -> str:
    """The GlobalId of an asset, which is its UUID compressed, or of a named part of it, which is a UUID5 under that.

    A file has thousands, and the uuid module would take a fifth of its time.
    """
    number = bytearray.fromhex(asset_id.replace("-", ""))
    if part:
        number = bytearray(hashlib.sha1(number + part.encode(), usedforsecurity=False).digest()[:16])
        number[6], number[8] = number[6] & 0x0F | 0x50, number[8] & 0x3F | 0x80  # version and variant
    return base64.b64encode(b"\0\0" + number)[2:].translate(DIGITS).decode()


def numbered_ids(asset_id: str, parts: str, numbers: Iterable[int]) -> list[str]:
    """The GlobalIds of many like parts: that of `parts`, with the number for its last 24 bits."""
    stem = global_id(asset_id, parts)[:-4]
    digits = base64.b64encode(b"".join(number.to_bytes(3) for number in numbers)).translate(DIGITS).decode()
    return [stem + digits[i : i + 4] for i in range(0, len(digits), 4)]
