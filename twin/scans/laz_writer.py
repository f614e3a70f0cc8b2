"""Writes LAZ in one LAS 1.4 point format that holds every field of every scan."""

import io
import logging
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
from laspy.header import GpsTimeType
from numpy.typing import NDArray

from exporters.features import common_wkt, distinct, stamp, survey_day
from ontology.errors import RailtwinError
from ontology.manifest import Manifest
from twin.runtime.optional import require
from twin.scans.reader import ScanFile

FIRST_FORMAT, LAST_FORMAT = 6, 10  # of LAS 1.4's own; the older ones have no classes above 31
SOURCE_CLASS = "source_class", "u1", "The class in the scan"  # a field for results that class points anew
OLD_ONLY = "scan_angle_rank"  # whole degrees
ANGLE_STEP = 0.006  # degrees, of `scan_angle`
OLD_OVERLAP = 12  # a class, which the new formats make a flag
NAME_BYTES = 28  # of an extra field's 32, where it needs a suffix
RANGE_BITS = 0b110  # of an extra field's options: its least and greatest value are stated

log = logging.getLogger(__name__)


class Layout:
    """The output's header. Extra fields merge where name, type and scaling agree; else the later one takes a suffix."""

    def __init__(self, files: list[ScanFile], manifest: Manifest, added: Iterable[tuple[str, Any, str]]) -> None:
        """Our own `added` fields are each a name, a type and a description."""
        ours = [laspy.ExtraBytesParams(*each) for each in added]
        needed = {name for file in files for name in file.header.point_format.standard_dimension_names} - {OLD_ONLY}
        formats = map(laspy.PointFormat, range(FIRST_FORMAT, LAST_FORMAT + 1))
        standard = next(each for each in formats if needed <= set(each.dimension_names))
        extras = dict(pair for file in files for pair in _extras(file))
        taken = [*standard.dimension_names, *standard.dtype().names, *(each.name for each in ours)]
        self._names = dict(zip(extras, distinct((extra.name for extra in extras.values()), taken), strict=True))
        for key, extra in extras.items():
            if self._names[key] != extra.name:
                stem, suffix = self._names[key].rsplit("_", 1)
                self._names[key] = extra.name = f"{stem.encode()[:NAME_BYTES].decode(errors='ignore')}_{suffix}"
        self.extras = list(extras.values())
        self._standard_size = standard.size
        self.header = header = laspy.LasHeader(version="1.4", point_format=standard)
        header.add_extra_dims([*self.extras, *ours])
        _drop_ranges(header)
        header.system_identifier, header.generating_software = "MODIFICATION", "railtwin"
        header.creation_date, header.uuid = survey_day(manifest), uuid.UUID(manifest.id)
        header.global_encoding.wkt = True
        header.global_encoding.gps_time_type = _time_type(files)
        header.vlrs.append(laspy.VLR("railtwin", 1, "What it was made for", stamp(manifest).encode()))
        if manifest.crs:
            header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(common_wkt(manifest.crs)))
        self.backend = laspy.LazBackend.LazrsParallel
        if standard.has_waveform_packet:
            self.backend = laspy.LazBackend.Laszip  # lazrs garbles these fields where scanner channels alternate
            log.warning("the export keeps each point's reference to its waveform, but not the waveforms")

    def convert(self, file: ScanFile, records: NDArray[np.uint8], points: laspy.PackedPointRecord) -> None:
        """Copy a scan's records into zeroed `points`, with its own integers. A field that it lacks gets no-data."""
        old, new = file.header.point_format, self.header.point_format
        source = laspy.PackedPointRecord(records.reshape(-1).view(old.dtype()), old)
        if old.id == new.id:
            head = np.dtype({"names": ["all"], "formats": [f"V{self._standard_size}"], "itemsize": old.size})
            wide = np.dtype({"names": ["all"], "formats": [f"V{self._standard_size}"], "itemsize": new.size})
            points.array.view(wide)["all"] = source.array.view(head)["all"]
        else:
            for name in set(old.standard_dimension_names) - {OLD_ONLY}:
                points[name] = np.asarray(source[name])
        if old.id < FIRST_FORMAT:
            points["scan_angle"] = np.rint(source[OLD_ONLY] / ANGLE_STEP)
            points["overlap"] = (points["classification"] == OLD_OVERLAP).astype(np.uint8)
        for extra in self.extras:
            if extra.no_data is not None:
                points.array[extra.name] = extra.no_data
        for key, extra in _extras(file):
            points.array[self._names[key]] = source.array[extra.name]


def _drop_ranges(header: laspy.LasHeader) -> None:
    """Clear the extra fields' ranges, which laspy takes from each run's first point unless the VLR is a plain one."""
    (record,) = header.vlrs.extract("ExtraBytesVlr")
    for field in record.extra_bytes_structs:
        if field.data_type:  # the options of untyped bytes are their count
            field._raw_min()[:] = field._raw_max()[:] = 0
            field.options &= ~RANGE_BITS
    header.vlrs.append(laspy.VLR(record.user_id, record.record_id, record.description, record.record_data_bytes()))


def _extras(file: ScanFile) -> Iterator[tuple[str, laspy.ExtraBytesParams]]:
    """Each extra field, after a key that is the same for fields which mean the same."""
    described = [field for record in file.header.vlrs.get("ExtraBytesVlr") for field in record.extra_bytes_structs]
    no_data = {field.format_name(): field.no_data for field in described if field.data_type}
    for field in file.header.point_format.extra_dimensions:
        meaning = field.offsets, field.scales, no_data.get(field.name)
        key = repr([field.name, field.dtype, *(None if part is None else part.tolist() for part in meaning)])
        yield key, laspy.ExtraBytesParams(field.name, field.dtype, field.description, *meaning)


def _time_type(files: list[ScanFile]) -> GpsTimeType:
    timed = [file for file in files if "gps_time" in file.header.point_format.dimension_names] or files
    first, *others = (file.header.global_encoding.gps_time_type for file in timed)
    if any(other != first for other in others):
        log.warning("the scans mix GPS week time and standard time; the export is marked as %s is", timed[0].path)
    return first


class _Stream(io.BufferedRandom):
    """Keeps the system's error, which the encoders turn into one of their own that does not say what failed."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            written = super().write(data)
            super().flush()  # or a later seek would be the one to fail
        except OSError as error:
            self.failure = error
            raise
        return written


@contextmanager
def laz_writer(path: Path, layout: Layout) -> Iterator[laspy.LasWriter]:
    """A writer of `layout`'s points. Raises OSError if the disk fails, and RailtwinError if the encoder does."""
    encoder_error = lazrs.LazrsError
    if layout.backend == laspy.LazBackend.Laszip:
        encoder_error = require("laszip", f"{path.name}: writing waveform fields").LaszipError
    with _Stream(io.FileIO(path, "w+")) as stream:
        try:
            with laspy.LasWriter(stream, layout.header, True, layout.backend, False) as out:
                yield out
        except encoder_error as error:
            cause = f"the LAZ encoder failed ({error}); export the scans again with fewer fields"
            raise stream.failure or RailtwinError(f"{path.name}: {cause}") from error
