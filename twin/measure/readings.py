"""One quantity along one line, before it is held against limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ontology.alignment import Floats
from twin.measure.lines import Line

SAME_FAULT = 8.0  # m between values that are beyond a limit; a filter gives one dip a lobe on either side
NEXT = 0.75  # of the step between values, within which one stands for a place
ARRAYS = (
    *("along", "values", "sigma", "things", "spots", "spans", "judged", "estimated", "designed", "doubts"),
    *("epochs", "origin", "acuity"),
)

Key = tuple[str, str, str | None]  # a track's id, a quantity, and the asset that it is of


@dataclass(eq=False)
class Readings:
    """One quantity along a line, by rising `along`. A value is NaN where the scan gives none."""

    quantity: str
    line: Line
    along: Floats
    values: Floats
    sigma: Floats
    asset: str | None = None
    things: list[str | None] | None = None  # the asset that each value is of or nearest to
    spots: Floats | None = None  # (2, n): where each is, to the left and up
    spans: Floats | None = None  # (2, n): where each starts and ends
    discrete: bool = False
    judged: NDArray[np.bool_] | None = None  # where the limits apply; by default everywhere
    estimated: NDArray[np.bool_] | None = None  # where it must never pass as within limits
    designed: Floats | None = None  # the part of each value that was laid so, and that only an immediate limit counts
    doubts: NDArray[np.object_] | None = None  # why a value may be of the scan's own making, or "". It is never sure
    same_fault: float = SAME_FAULT
    coarse: float = np.inf  # the half width of an interval from which the thing is hardly seen
    note: str = ""
    # Of what is looked for rather than measured, such as an obstacle: the size in m of the least that matters.
    # No value then means that nothing was found.
    sought: float | None = None
    # Of each value, once it lies on one of the twin's lines: its epoch, its `along` in that survey, and the size in m
    # of the least thing that the survey resolved there.
    epochs: NDArray[np.int_] | None = None
    origin: Floats | None = None
    acuity: Floats | None = None

    @property
    def key(self) -> Key:
        return self.line.track.id, self.quantity, self.asset

    @property
    def of_things(self) -> bool:
        """Whether each value is of another asset, such as a mast."""
        return self.discrete and self.things is not None and self.asset is None

    def doubt(self, where: NDArray[np.bool_] | bool, why: str) -> None:
        """Mark values that can neither raise a verdict nor pass. `why` follows "but" in a finding's text."""
        self.doubts = np.where(where, why, np.full(len(self.along), "", object) if self.doubts is None else self.doubts)

    @property
    def doubted(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.along), bool) if self.doubts is None else self.doubts != ""

    def take(self, which: NDArray) -> "Readings":
        """These values, by index or by mask."""
        return self._with({name: array[..., which] for name, array in self._arrays().items()})

    def joined(self, others: Sequence["Readings"]) -> "Readings":
        """With the values of others of its kind, all by rising `along`."""
        parts = [each._arrays() for each in (self, *others)]
        for name, blank in ("doubts", np.array("", object)), ("estimated", np.array(False)):  # that only some may have
            if any(name in part for part in parts):
                parts = [{name: np.full(len(part["along"]), blank)} | part for part in parts]
        arrays = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
        order = np.argsort(arrays["along"], kind="stable")
        return self._with({name: array[..., order] for name, array in arrays.items()})

    def abreast(self, other: "Readings") -> NDArray[np.intp]:
        """For each value of `other`, which of these is of the same place or thing, or -1."""
        if self.of_things:
            index = {thing: i for i, thing in enumerate(self.things or ())}
            return np.array([index.get(thing, -1) for thing in other.things or ()], np.intp)
        step = float(np.median(np.diff(self.along))) if len(self.along) > 1 else 1.0
        return nearest(self.along, other.along, self.same_fault / 2 if self.discrete else NEXT * step)

    def at(self, other: "Readings") -> tuple[Floats, Floats]:
        """The values and sigmas at the places of `other`, or NaN."""
        index = self.abreast(other)
        values, sigma = np.r_[self.values, np.nan][index], np.r_[self.sigma, np.nan][index]
        if len(self.along) and not self.discrete and self.sought is None:
            between = np.interp(other.along, self.along, self.values)
            values = np.where(np.isfinite(between + values), between, values)
        return values, sigma

    def _arrays(self) -> dict[str, NDArray]:
        given = {name: getattr(self, name) for name in ARRAYS if getattr(self, name) is not None}
        return {name: np.asarray(each, object if name == "things" else None) for name, each in given.items()}

    def _with(self, arrays: dict[str, Any]) -> "Readings":
        return replace(self, **{name: array.tolist() if name == "things" else array for name, array in arrays.items()})


def nearest(known: Floats, along: Floats, reach: float) -> NDArray[np.intp]:
    """For each place `along`, the nearest of the rising `known` ones within `reach` m, or -1."""
    if not len(known):
        return np.full(len(along), -1)
    at = np.interp(along, known, np.arange(len(known), dtype=float)).round().astype(np.intp)
    return np.where(abs(known[at] - along) < reach, at, -1)
