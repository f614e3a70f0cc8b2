"""The page's data as compressed text. Long lists of numbers are stored beside the JSON; base.js decodes them."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import to_json

MISSING = -(1 << 31)  # stands for a value that the scan does not give


class Packer:
    """Collects arrays in one buffer. Packing an array returns the reference to it that goes into the JSON."""

    def __init__(self) -> None:
        self._numbers = bytearray()

    def series(self, values: ArrayLike, step: float, scale: float = 1.0) -> dict[str, Any]:
        """Pack `values` times `scale`, quantised to `step`, by delta and zigzag encoding. None stays missing."""
        scaled = np.asarray(values, float).ravel() * scale
        known = np.isfinite(scaled)
        origin = round(float(scaled[known.argmax()]) / step) if known.any() else 0
        quantised = np.where(known, (np.rint(scaled / step) - origin).clip(MISSING + 1, -MISSING - 1), MISSING)
        deltas = np.diff(quantised.astype("<i4"), prepend=np.int32(0))  # may wrap round, as the page's sum does
        zigzag = (deltas << 1) ^ (deltas >> 31)  # small differences of either sign get zeros for their high bytes
        return self.grid(zigzag) | {"step": step, "origin": origin}

    def grid(self, values: NDArray) -> dict[str, Any]:
        """Pack little-endian integers, byte-shuffled so that they compress better."""
        start = len(self._numbers)
        self._numbers += np.ascontiguousarray(values).reshape(-1, 1).view("u1").T.tobytes()
        return {"packedAt": start, "count": values.size, "width": values.itemsize}

    def encode(self, document: Any) -> tuple[bytes, bytes]:
        """The JSON document and the buffer, deflated and in Base64, so that no name can close an HTML element."""
        run_length = zlib.compressobj(strategy=zlib.Z_RLE)
        text = zlib.compress(to_json(document, inf_nan_mode="null"), 1)
        return base64.b64encode(text), base64.b64encode(run_length.compress(self._numbers) + run_length.flush())
