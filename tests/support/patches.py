"""Makes the patches that an epoch of format 1 may hold in place of a file.

Both are cut wherever their own bytes say so, which makes the cuts agree again after an insertion.
"""

import struct
import zlib
from itertools import pairwise

import numpy as np

WINDOW = 8  # bytes that decide a cut
MIXER, MARK, RARITY = 0x9E3779B97F4A7C15, 0x155, 10  # a cut where the top RARITY bits of window * MIXER are MARK
SHORTEST = 256  # bytes of a piece; they average a thousand
SLAB = 1 << 22  # bytes hashed at a time
HEADER = struct.Struct("<QI")  # the number of runs, and the checksum of the result


def make_patch(old: bytes, new: bytes) -> bytes:
    """`new` as runs of (start, length) in `old` followed by fresh bytes, by content-defined chunking."""
    known = {hash(old[start:end]): start for start, end in _pieces(old)}
    runs: list[list[int]] = []
    fresh = bytearray()
    for start, end in _pieces(new):
        piece = new[start:end]
        following = sum(runs[-1]) if runs else 0
        at = next((at for at in (following, known.get(hash(piece), 0)) if old.startswith(piece, at)), None)
        if at is None:
            at = len(old) + len(fresh)
            fresh += piece
        if runs and at == following:
            runs[-1][1] += len(piece)
        else:
            runs.append([at, len(piece)])
    return zlib.compress(HEADER.pack(len(runs), zlib.crc32(new)) + np.array(runs, "<u8").tobytes() + fresh)


def _pieces(data: bytes) -> list[tuple[int, int]]:
    windows = np.ndarray(max(len(data) - WINDOW + 1, 0), "<u8", data, strides=1)
    cuts = [0]
    for first in range(0, len(windows), SLAB):
        marks = windows[first : first + SLAB] * np.uint64(MIXER) >> np.uint64(64 - RARITY) == MARK
        found = np.flatnonzero(marks) + first
        cuts += found[np.diff(found, prepend=cuts[-1]) >= SHORTEST].tolist()
    return list(pairwise([*cuts, len(data)]))
