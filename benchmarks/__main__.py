"""Times railtwin beside its peers or the bare read. Each ratio is taken within this run, and under 1 is faster."""

import argparse
import logging
import secrets
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import Bench
from benchmarks.clouds import classify, compare, train
from benchmarks.formats import formats
from benchmarks.networks import networks, siamese, transfer
from benchmarks.owners import longest, night
from benchmarks.quality import quality
from benchmarks.review import review
from benchmarks.scaling import awkward, cluster, long, start
from benchmarks.slides import slides
from benchmarks.stages import stages
from benchmarks.timing import Lines
from benchmarks.tracks import tracks
from benchmarks.twins import build, export, query, sync
from benchmarks.verdicts import verdicts
from benchmarks.web import server, spatial
from twin.runtime.text_table import table

COMMANDS = build, sync, query, export, server, spatial, review, compare, train, classify
UNTIMED = quality, networks, transfer, siamese, slides, tracks, verdicts
CASES = {
    case.__name__: case
    for case in (start, *COMMANDS, awkward, long, night, longest, cluster, formats, stages, *UNTIMED)
}


def parser() -> argparse.ArgumentParser:
    listed = "\n".join(f"  {name:10}{case.__doc__}" for name, case in CASES.items())
    made = argparse.ArgumentParser(
        "python -m benchmarks", None, __doc__, f"cases:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = made.add_argument
    add("names", nargs="*", metavar="NAME", help="the cases to run; by default all")
    add("--seed", type=int, default=secrets.randbelow(100_000), help="of the inputs; by default a fresh one")
    add("--scale", type=float, default=1.0, help="of the inputs' size; 0.02 is a quick trial")
    add("--runs", type=int, default=3, help="rounds to take the median of, after one to warm up")
    add("--keep", type=_absolute, metavar="DIR", help="keep the inputs here, and reuse those of this seed and scale")
    add("--scans", type=_absolute, nargs="+", default=[], metavar="SCAN", help="one or two LAZ files or folders to use")
    add("--python", type=_absolute, default=sys.executable, help="an interpreter that has py4dgeo and Open3D")
    add("--label", default="true_class", metavar="FIELD", help="that holds the classes of --scans")
    add("--skip", type=int, nargs="+", default=[], metavar="CLASS", help="classes that do not count for quality")
    add("--scenes", type=int, default=100, metavar="N", help="with a railway, for tracks")
    add("--area", type=float, default=10.0, metavar="KM2", help="of town and farmland, for tracks")
    add("--km", type=float, default=50.0, help="of sound line, for verdicts; a tenth more is rough, and one faulty")
    return made


def _absolute(path: str) -> Path:
    return Path(path).absolute()


def show(lines: Lines) -> bool:
    """Whether the case ran to its end. What it gave until then is shown anyway."""
    given, whole = [], True
    try:
        given.extend(lines)
    except Exception:  # the other cases may be hours of work
        given, whole = [*given, f"FAILED: {traceback.format_exc(-3)}"], False
    if rows := [each for each in given if isinstance(each, dict)]:
        columns = list(dict.fromkeys(name for row in rows for name in row))
        print(table(columns, [[row.get(name, "") for name in columns] for row in rows]).rstrip())
    print(*(f"{each}\n" for each in given if isinstance(each, str)), sep="", flush=True)
    return whole


def main() -> None:
    options = vars(parser().parse_args())
    names = options.pop("names") or list(CASES)
    if unknown := set(names) - set(CASES):
        parser().error(f"there is no case {min(unknown)}; choose from {', '.join(CASES)}")
    if min(options["runs"], options["scale"]) <= 0 or len(options["scans"]) > 2:
        parser().error("give --runs and --scale above 0, and at most two --scans")
    if options["scenes"] < 0 or not all(0 <= options[name] < float("inf") for name in ("area", "km")):
        parser().error("give --scenes, --area and --km of 0 or more")
    logging.disable(logging.WARNING)  # such as the note on each truth.json that is no scan
    print(f"--seed {options['seed']} --scale {options['scale']:g} --runs {options['runs']}\n")
    whole = True
    with TemporaryDirectory() as inputs:
        for name in names:
            print(f"{name}: {CASES[name].__doc__}", flush=True)
            with TemporaryDirectory() as scratch:
                bench = Bench(**options | {"keep": options["keep"] or Path(inputs)}, scratch=Path(scratch))
                whole &= show(CASES[name](bench))
    sys.exit(not whole)


main()
