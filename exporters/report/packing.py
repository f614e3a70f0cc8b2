"""The page's data as compressed text. Long lists of numbers go beside the JSON, as integers; base.js reverses this."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import to_json

MISSING = -(1 << 31)  # stands for a value that the scan does not give


class Packer:
    """Each method that takes an array returns what stands for it in the JSON."""

    def __init__(self) -> None:
        self._numbers = bytearray()

    def series(self, values: ArrayLike, step: float, scale: float = 1.0) -> dict[str, Any]:
        """`values` times `scale`, rounded to `step`, as differences. None stays missing."""
        scaled = np.asarray(values, float) * scale
        known = np.isfinite(scaled)
        origin = round(float(scaled[known.argmax()]) / step) if known.any() else 0
        whole = np.where(known, (np.rint(scaled / step) - origin).clip(MISSING + 1, -MISSING - 1), MISSING)
        steps = np.diff(whole.astype("<i4"), prepend=np.int32(0))  # may wrap round, as the page's sum does
        folded = (steps << 1) ^ (steps >> 31)  # small steps of either sign get zeros for their high bytes
        return self.grid(folded) | {"step": step, "origin": origin}

    def grid(self, values: NDArray) -> dict[str, Any]:
        """Little-endian integers as they are. Bytes of like rank compress better side by side."""
        start = len(self._numbers)
        self._numbers += np.ascontiguousarray(values).reshape(-1, 1).view("u1").T.tobytes()
        return {"packedAt": start, "count": values.size, "width": values.itemsize}

    def texts(self, document: Any) -> tuple[bytes, bytes]:
        """The document and the numbers in Base64, in which no name can end the element that holds it."""
        runs = zlib.compressobj(strategy=zlib.Z_RLE)
        words = zlib.compress(to_json(document, inf_nan_mode="null"), 1)
        return base64.b64encode(words), base64.b64encode(runs.compress(self._numbers) + runs.flush())
