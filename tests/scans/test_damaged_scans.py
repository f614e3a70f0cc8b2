"""Damaged and overlarge scans are refused in one line."""

import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scan_files import cloud, read, refusal
from scan_formats import OTHERS, seal_e57, write


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_no_damage_gives_a_traceback_a_crash_or_a_hang(tmp_path):
    script = Path(__file__).parents[1].joinpath("support", "damaged_scans.py")
    result = subprocess.run([sys.executable, script, tmp_path, "40"], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@pytest.mark.parametrize("name", [name for name in OTHERS if not name.endswith(("xyz", "csv"))])
def test_a_file_that_counts_its_points_is_refused_wherever_it_is_cut(tmp_path, name):
    path = write(tmp_path, name, cloud(200))
    whole = path.read_bytes()
    for size in np.linspace(0, len(whole) - 30, 40, dtype=int):
        path.write_bytes(whole[:size])
        assert refusal(path).startswith(str(path))


def test_a_flipped_bit_among_the_points_of_an_e57_file_is_seen(tmp_path):
    path = write(tmp_path, "a.e57", cloud())
    data = bytearray(path.read_bytes())
    data[5000] ^= 1
    path.write_bytes(data)
    assert "checksum" in refusal(path)


def with_index(path, change):
    """The E57 file again, with its XML changed."""
    data = path.read_bytes()
    start, size = struct.unpack_from("<2Q", data, 24)
    plain, at = b"".join(data[page : page + 1020] for page in range(0, len(data), 1024)), start - start // 1024 * 4
    xml = change(plain[at : at + size])
    plain = plain[:at] + xml
    data = bytearray(b"".join(plain[page : page + 1020].ljust(1024, b"\0") for page in range(0, len(plain), 1020)))
    struct.pack_into("<3Q", data, 16, len(data), start, len(xml))
    path.write_bytes(seal_e57(data))
    return path


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"<e57Root", b'<!DOCTYPE e57Root [<!ENTITY a SYSTEM "notes.txt">]><e57Root', "never read"),
        (b"<e57Root", b'<e57Root xmlns:s="s" s:schemaLocation="s notes.xsd"', "never read"),
        (b"<data3D", b'<a type="Structure">' * 50_000 + b"</a>" * 50_000 + b"<data3D", "nested over 100"),
        (b'recordCount="1000"', b'recordCount="1010"', "promises 1,010 points and it holds 1,000"),
        (b'recordCount="1000"', b'recordCount="900000000000"', "promises 900,000,000,000 points"),
        (b"cartesianZ", b"height", "has no coordinates"),
    ],
    ids=["entity", "schema", "nesting", "count", "huge count", "no z"],
)
def test_the_list_of_scans_in_an_e57_file_is_checked(tmp_path, old, new, cause):
    path = with_index(write(tmp_path, "a.e57", cloud()), lambda xml: xml + b"\n" * 2000)
    assert len(read(path)[1]) == 1000
    assert cause in refusal(with_index(path, lambda xml: xml.replace(old, new)))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("comment a\n" * 200_000, "over 1 MB long"),
        ("".join(f"property float f{n}\n" for n in range(300)), "over 256 fields"),
        ("property list uchar int views\n", "the list views"),
        ("property quad w\n", "a line that is not PLY"),
    ],
    ids=["long", "wide", "list", "type"],
)
def test_a_ply_header_past_the_limits_is_refused(tmp_path, header, cause):
    path = write(tmp_path, "little.ply", cloud())
    path.write_bytes(path.read_bytes().replace(b"\nend_header\n", f"\n{header}end_header\n".encode()))
    assert cause in refusal(path)
