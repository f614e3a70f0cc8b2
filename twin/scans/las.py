"""One LAS or LAZ file: its header checked against its contents, and its points as the file's own integers."""

import datetime
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np
from numpy.typing import NDArray

from ontology.errors import RailtwinError
from twin.scans.dates import gps_date
from twin.scans.laz import Block, Codec, DamageError

CHUNK_POINTS = 1_000_000  # twenty usual LAZ blocks: work for every core, in 30 MB
PLAIN_BLOCK_POINTS = 50_000  # an uncompressed file is cut up as a compressed one is
SAMPLES = 32  # records that stand for the file when asking where and when it is
SMALLEST_HEADER, VLR_HEADER, EVLR_HEADER = 227, 54, 60  # bytes, from the LAS specification
MAX_PADDING = 65_536  # bytes of zeros after the last point that are a writer's padding, not points
MAX_COORDINATE = 1e12  # far beyond any map, in any unit; scales and offsets above it are damage
NOISE_CLASSES = (7, 18)  # low and high noise
OTHER_FORMATS = (".e57", ".ply", ".pcd", ".xyz", ".pts", ".ptx", ".zlas", ".rcp", ".rcs")


class LasFile:
    """Opening reads no more than the header and the start of each block, and refuses a file that is not whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise RailtwinError(f"{path}: not a regular file; name a LAS or LAZ file on disk")
        with self.opened() as file:
            self.size = path.stat().st_size
            self.header = self._read_header(file)
            self.point_count: int = self.header.point_count
            self.record_size: int = self.header.point_format.size
            self.codec: Codec | None = None
            self.blocks = self._laz_blocks(file) if self.header.are_points_compressed else self._plain_blocks(file)
            found = sum(block.points for block in self.blocks)
            if found != self.point_count:
                cause = "cut off" if found < self.point_count else "miscounted"
                raise DamageError(f"{cause}: its header promises {self.point_count:,} points and it holds {found:,}")
            spread = self.blocks[:: len(self.blocks) // SAMPLES + 1]
            self.samples = b"".join(_read(file, block.start, self.record_size) for block in spread)

    def position(self) -> NDArray[np.float64]:
        """A place among the points, in the file's units."""
        return np.median(self._xyz(self.samples), axis=0) * self.header.scales + self.header.offsets

    def gps_date(self) -> datetime.date | None:
        if "gps_time" not in self.header.point_format.dimension_names:
            return None
        return gps_date(np.frombuffer(self.samples, self.header.point_format.dtype())["gps_time"], self.header)

    @cached_property
    def parts(self) -> list[int]:
        """The number of points in each part of the file. A part can be read without the others, in any process."""
        return [sum(block.points for block in blocks) for blocks in self._batches]

    @cached_property
    def _batches(self) -> list[list[Block]]:
        return list(_batches(self.blocks))

    def points(self, part: int) -> Iterator[tuple[NDArray[np.int32], int]]:
        """Runs of (n, 3) integers, each in memory of its own, with the number of points left out of the run."""
        with self.opened() as file:
            records = self._records(file, self._batches[part]).reshape(-1, self.record_size)
        unwanted = self.unwanted(records)
        left_out = int(np.count_nonzero(unwanted))
        yield self._xyz(records.compress(~unwanted, axis=0) if left_out else records), left_out

    def _records(self, file: BinaryIO, blocks: list[Block]) -> NDArray[np.uint8]:
        if self.codec is None:
            size = sum(block.size for block in blocks)
            records = np.fromfile(file, np.uint8, size, offset=blocks[0].start - file.tell())
            if len(records) < size:
                raise DamageError("cut off while it was being read")
            return records
        data = [_read(file, block.start, block.size) for block in blocks]
        records = self.codec.decode(b"".join(data), blocks)
        # Damage derails a block from there to its end. Bounds may be wrong too, so they only say where to look.
        header = self.header
        last = self._xyz(records)[np.cumsum([block.points for block in blocks]) - 1] * header.scales + header.offsets
        astray = ((last < header.mins - header.scales) | (last > header.maxs + header.scales)).any(axis=1)
        for block, compressed, is_astray in zip(blocks, data, astray, strict=True):
            counted_by_header = block is self.blocks[-1] and not self.codec.layers
            if is_astray or counted_by_header or self.codec.has_hole(compressed):
                self.codec.verify(compressed, block)
        return records

    def _xyz(self, records: NDArray[np.uint8] | bytes) -> NDArray[np.int32]:
        return np.frombuffer(records, np.uint8).reshape(-1, self.record_size)[:, :12].view("<i4")

    def unwanted(self, records: NDArray[np.uint8]) -> NDArray[np.bool_]:
        both = records[:, 15:17].view("<u2")[:, 0].copy()  # one pass over the records for the flags and the class
        extended = self.header.point_format.id >= 6
        withheld, kind = (both & 0x04, both >> 8) if extended else (both & 0x80, both & 0x1F)
        return (withheld != 0) | (kind == NOISE_CLASSES[0]) | (kind == NOISE_CLASSES[1])

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise RailtwinError(f"{self.path}: cannot be read ({error.strerror}); check its permissions") from error
        except (DamageError, struct.error) as error:
            cause = error if isinstance(error, DamageError) else "cut off"
            raise RailtwinError(f"{self.path}: {cause}; copy or export the scan again") from error

    def _read_header(self, file: BinaryIO) -> laspy.LasHeader:
        start = file.read(SMALLEST_HEADER)
        if not start:
            raise DamageError("the file is empty")
        if not start.startswith(b"LASF"):
            ending = self.path.suffix.lower()
            cause = f"{ending[1:].upper()} files are not read" if ending in OTHER_FORMATS else "not a LAS or LAZ file"
            raise RailtwinError(f"{self.path}: {cause}; export the scan as LAS or LAZ")
        points_at, vlrs = struct.unpack_from("<2I", start, 96)
        if self.size < max(points_at, SMALLEST_HEADER):
            raise DamageError(f"cut off within its header, at {self.size:,} bytes")
        if SMALLEST_HEADER + vlrs * VLR_HEADER > points_at:
            raise DamageError("its header is damaged")
        try:
            file.seek(0)
            header = laspy.LasHeader.read_from(file)
            if not self._evlrs_are_whole(file, header):
                raise DamageError(f"cut off or damaged at its end, with {header.point_count:,} points promised")
            header.read_evlrs(file)
            header.point_format.dtype()
        except (laspy.LaspyException, ValueError, TypeError, OverflowError, LookupError) as error:
            raise DamageError("its header is damaged") from error
        if not (header.scales.all() and (np.abs([header.scales, header.offsets]) < MAX_COORDINATE).all()):
            raise DamageError("its header has no usable scale and offset")
        return header

    def _evlrs_are_whole(self, file: BinaryIO, header: laspy.LasHeader) -> bool:
        end = header.start_of_first_evlr if header.number_of_evlrs else 0
        for _ in range(header.number_of_evlrs):
            if not header.offset_to_point_data <= end <= self.size - EVLR_HEADER:
                return False
            end += EVLR_HEADER + int.from_bytes(_read(file, end + 20, 8), "little")
        return end <= self.size

    def _laz_blocks(self, file: BinaryIO) -> list[Block]:
        records = self.header.vlrs.get("LasZipVlr")
        if not records:
            raise DamageError("its compression record is missing")
        self.codec = Codec(bytes(records[0].record_data), self.record_size)
        return self.codec.blocks(file, self.header.offset_to_point_data, self.size, self.point_count)

    def _plain_blocks(self, file: BinaryIO) -> list[Block]:
        header, size = self.header, self.record_size
        start = header.offset_to_point_data
        followers = header.start_of_waveform_data_packet_record, header.number_of_evlrs and header.start_of_first_evlr
        end = min([self.size, *(at for at in followers if at >= start)])
        promised_end = start + self.point_count * size
        if 0 < end - promised_end <= MAX_PADDING and not any(_read(file, promised_end, end - promised_end)):
            end = promised_end
        found = (end - start) // size
        counts = [(first, min(PLAIN_BLOCK_POINTS, found - first)) for first in range(0, found, PLAIN_BLOCK_POINTS)]
        return [Block(start + first * size, count, count * size) for first, count in counts]


def _read(file: BinaryIO, at: int, size: int) -> bytes:
    file.seek(at)
    data = file.read(size)
    if len(data) < size:
        raise DamageError("cut off")
    return data


def _batches(blocks: list[Block]) -> Iterator[list[Block]]:
    """Whole blocks, so that none is decoded twice; at least two, so that even huge ones are decoded in parallel."""
    batch: list[Block] = []
    points = 0
    for block in blocks:
        batch.append(block)
        points += block.points
        if points >= CHUNK_POINTS and len(batch) > 1:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch
