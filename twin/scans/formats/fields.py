"""Which LAS field each column of a scan becomes. One that is no standard field, or does not fit it, is an extra one."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import laspy
import numpy as np
from numpy.typing import NDArray

from exporters.features import distinct
from twin.scans.dates import WEEK_TIME_END

Columns = dict[str, NDArray]

AXES = ("x", "y", "z")
FILTER_FIELDS = ("classification", "withheld")  # the fields that say whether a point is used
COLOURS = ("red", "green", "blue")
MOST_COLUMNS = 256  # scans have under 30, and Gaussian splats 62; a LAS header can describe 341
FULL = 65_535  # the greatest intensity or colour
COUNTS = {  # the greatest value of each field that holds a count or a code
    "classification": 255,
    "withheld": 1,
    "return_number": 15,
    "number_of_returns": 15,
    "user_data": 255,
    "point_source_id": FULL,
}
SPELLINGS = (
    {name.replace("_", ""): name for name in (*COUNTS, "intensity", "gps_time")}
    | {"i": "intensity", "time": "gps_time", "timestamp": "gps_time"}
    | {each: name for name in COLOURS for each in (name, name[0], f"{name[0]}f", f"color{name}", f"diffuse{name}")}
)
PTS_LOWEST = -2048  # of the 12-bit intensities in Leica's text files
NAME_BYTES = 28  # of an extra field's 32, which leaves room for a suffix


class FieldSource(NamedTuple):
    """The column that a LAS field comes from. The field's values are `(column + shift) * gain`."""

    column: str
    dtype: str
    gain: float = 1
    shift: float = 0


class Fields:
    """A scan's LAS fields. Files seldom state the range of their intensities and colours, so a sample tells it."""

    def __init__(self, sample: Columns) -> None:
        self.standard: dict[str, FieldSource] = {}
        self.standard_time = False
        others = []
        for column in (each for each in sample if each not in AXES):
            name = standard_name(column)
            with np.errstate(invalid="ignore"):
                values = sample[column][np.isfinite(sample[column])].astype(np.float64)
            if name and name not in self.standard and (field := _source(name, column, values, sample[column].dtype)):
                self.standard[name] = field
                self.standard_time |= name == "gps_time" and bool((np.abs(values) > WEEK_TIME_END).any())
            else:
                others.append(FieldSource(column, sample[column].dtype.newbyteorder("<").str))
        self.format = 7 if self.standard.keys() & COLOURS else 6
        form = laspy.PointFormat(8)
        names = distinct((_storable(field.column) for field in others), [*form.dimension_names, *form.dtype().names])
        self.extra = dict(zip(names, others, strict=True))
        self.names = [*self.standard, *self.extra]

    def header(self) -> laspy.LasHeader:
        header = laspy.LasHeader(version="1.4", point_format=self.format)
        header.add_extra_dims([laspy.ExtraBytesParams(name, field.dtype) for name, field in self.extra.items()])
        header.global_encoding.gps_time_type = laspy.header.GpsTimeType(self.standard_time)
        return header

    def sources(self, names: Iterable[str]) -> list[str]:
        """The columns that these fields come from."""
        fields = self.standard | self.extra
        return [fields[name].column for name in names if name in fields]

    def convert(self, run: Columns, names: Collection[str]) -> Columns:
        """These LAS fields of a run. A code out of range becomes 0, and an intensity or colour is clipped."""
        extra = {name: field.column for name, field in self.extra.items() if name in names}
        values = {name: run[source] for name, source in extra.items() if source in run}
        with np.errstate(all="ignore"):
            for name, field in self.standard.items():
                if name not in names or (column := run.get(field.column)) is None:
                    continue
                if name in COUNTS:
                    column = np.where((column >= 0) & (column <= COUNTS[name]), column, 0)
                elif name != "gps_time":
                    column = np.nan_to_num(np.rint((column + np.float64(field.shift)) * field.gain).clip(0, FULL))
                values[name] = column.astype(field.dtype)
        return values


def standard_name(column: str) -> str | None:
    """The LAS field that a title means, or None. CloudCompare puts `scalar_` before a name, and E57 a namespace."""
    return SPELLINGS.get(re.sub(r"^scalar_|^\w+:|[\s_-]", "", column.lower()))


def column_names(titles: Iterable[str]) -> list[str]:
    """The columns' names, each different, with the first x, y and z in lower case."""
    return distinct(title.lower() if title.lower() in AXES else title for title in titles)


def _source(name: str, column: str, values: NDArray[np.float64], dtype: np.dtype) -> FieldSource | None:
    """How a column with these sampled values becomes the standard field `name`, or None if they do not fit it."""
    if name == "gps_time":
        return FieldSource(column, "f8")
    low, high, whole = values.min(initial=0), values.max(initial=0), (values == values.round()).all()
    if name in COUNTS:
        fits = whole and low >= 0 and high <= COUNTS[name]
        return FieldSource(column, np.min_scalar_type(COUNTS[name]).str) if fits else None
    if name == "intensity" and whole and PTS_LOWEST <= low < 0 and high < -PTS_LOWEST:
        return FieldSource(column, "u2", 16, -PTS_LOWEST)
    if low < 0 or high > FULL:
        return None
    if dtype.kind == "f" and 0 < high <= 1:
        return FieldSource(column, "u2", FULL)
    return FieldSource(column, "u2", 256 if name in COLOURS and high < 256 else 1)


def _storable(column: str) -> str:
    return re.sub(r"[\x00-\x1f]", "", column).encode()[:NAME_BYTES].decode(errors="ignore") or "column"
