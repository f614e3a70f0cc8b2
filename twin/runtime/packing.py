"""Arrays as compressed bytes, for what an epoch keeps of its points."""

import io
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray


def packed(arrays: Iterable[NDArray]) -> bytes:
    """The arrays in .npy format, one after another, compressed with zlib."""
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)  # several times as fast as the default, on runs of zeros
    return packer.compress(file.getbuffer()) + packer.flush()


def unpacked(data: bytes) -> Iterator[NDArray]:
    """The arrays of `packed`, in turn."""
    content = zlib.decompress(data)
    file = io.BytesIO(content)
    while file.tell() < len(content):
        yield np.load(file)
