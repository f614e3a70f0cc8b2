"""Reads damaged scans under a cap on memory, and prints each that gives anything but points or a one-line refusal.

python tests/support/damaged_scans.py FOLDER TRIALS [SEED]
"""

import logging
import random
import re
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

from ontology.errors import RailtwinError
from scan_files import cloud
from scan_formats import WRITERS, seal_e57, write
from twin.scans.survey import open_survey

MEMORY = 1 << 30  # bytes, beyond what the libraries have mapped
SECONDS = 20  # for one file
NUMBERS = [b"0", b"-1", b"1e999", b"nan", b"4294967295", b"9" * 18, b"9" * 5000, b""]


def damaged(data, dice):
    data, at = bytearray(data), dice.randrange(dice.choice([len(data), min(len(data), 400)]))
    match dice.randrange(6):
        case 0:
            del data[at:]
        case 1:
            for _ in range(dice.choice([1, 1, 20])):
                data[at] ^= 1 << dice.randrange(8)
                at = dice.randrange(len(data))
        case 2:
            size = min(dice.choice([2, 4, 8, 600]), len(data) - at)
            data[at : at + size] = dice.choice([b"\xff" * size, bytes(size), dice.randbytes(size)])
        case 3:
            data[at : at + dice.choice([0, 1, 30])] = dice.choice([b"", b"\n", b'"', b",", b" ", b"\r", b"\xc3"])
        case kind:  # a number in the header, which in E57 is at the end
            start = max(data.find(b"<?xml"), 0)
            found = list(re.compile(rb"[0-9]+").finditer(bytes(data), start, start + (3000 if start else 300)))
            first, last = dice.choice(found).span() if found else (at, at)
            data[first:last] = dice.choice(NUMBERS) if kind == 4 else b"9" * (last - first)
    return bytes(data)


def read_everything(path):
    try:
        survey = open_survey(path)
        survey.date()
        for file in survey.files:
            for part, count in enumerate(file.parts):
                assert (
                    sum(len(run.xyz) for run in file.points(part)) <= sum(map(len, file.records(part, True))) == count
                )
    except RailtwinError as error:
        assert str(error).startswith(str(path)), error
        assert len(str(error).splitlines()) == 1, error


def main(folder, trials, seed=0):
    logging.disable()
    warnings.simplefilter("error")
    fields = {"intensity": np.arange(300, dtype="u2"), "classification": np.ones(300, "u1")}
    paths = [write(Path(folder), name, cloud(300), **fields) for name in WRITERS]
    for path in paths:
        read_everything(path)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY,) * 2)
    for path in paths:
        whole = path.read_bytes()
        for trial in range(int(trials)):
            data = damaged(whole, random.Random(f"{seed} {path.name} {trial}"))
            path.write_bytes(seal_e57(data) if path.suffix == ".e57" and trial % 2 else data)
            signal.alarm(SECONDS)
            try:
                read_everything(path)
            except Exception:
                sys.stdout.write(f"{path.name}, trial {trial}: {traceback.format_exc(-2)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
