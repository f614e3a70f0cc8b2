"""IFC GlobalIds, derived from asset ids so that every export and every format agrees on them."""

import string
import uuid

DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase + "_$"  # IFC's own base 64
LENGTH = 22  # digits, which hold 128 bits


def global_id(asset_id: str, part: str = "") -> str:
    """The GlobalId of an asset, which is its UUID compressed, or of a named part of it."""
    asset = uuid.UUID(asset_id)
    number = (uuid.uuid5(asset, part) if part else asset).int
    return "".join(DIGITS[number >> 6 * place & 63] for place in reversed(range(LENGTH)))
