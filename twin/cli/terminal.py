"""What the command line shows: progress and notes on stderr, a summary on stdout."""

import logging
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from logging.handlers import BufferingHandler
from typing import TYPE_CHECKING

from ontology.errors import RailtwinError
from twin.cli.summaries import adjusted_passes, dated
from twin.runtime.text_table import one_line, table

if TYPE_CHECKING:
    from ontology.model import Track
    from twin.app.twin import Twin

STDERR = 2  # the descriptor that native code writes to
LEAST_DENSITY = 5  # points/m²


def say(message: str) -> None:
    sys.stderr.write(f"railtwin: {one_line(message)}\n")


class _AtOnce(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_notes() -> None:
    """Give the notes that no command holds back the same look as the others. That of compiling is never held back."""
    logging.lastResort.setFormatter(logging.Formatter("railtwin: note: %(message)s"))  # type: ignore[union-attr]
    compiling = logging.getLogger("twin.compiled")
    compiling.handlers, compiling.propagate = [_AtOnce()], False
    compiling.setLevel(logging.INFO)


@contextmanager
def held_messages() -> Iterator[None]:
    """Hold back notes and native libraries' output until the end, and drop them if a user's mistake explains it all.

    The LAZ decoder, for one, prints a Rust panic before it reports a damaged file.
    """
    notes = BufferingHandler(sys.maxsize)
    logging.getLogger().addHandler(notes)
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(STDERR), "w", 1, sys.stderr.encoding, "backslashreplace") as screen,
        tempfile.TemporaryFile("w+", errors="replace") as native,
        redirect_stderr(screen),
    ):
        os.dup2(native.fileno(), STDERR)
        try:
            yield
        except RailtwinError:
            notes.flush()
            native.truncate(0)
            raise
        finally:
            os.dup2(screen.fileno(), STDERR)
            logging.getLogger().removeHandler(notes)
            native.seek(0)
            shutil.copyfileobj(native, screen)
            for note in notes.buffer:
                say(f"note: {note.getMessage()}")


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """A callback for (stage, done, total): a bar on a terminal, and otherwise a line as each stage ends."""
    if not sys.stderr.isatty():
        ended = set()

        def note(stage: str, done: int, total: int) -> None:
            if done >= total and stage not in ended:
                ended.add(stage)
                sys.stderr.write(f"{stage}: done\n")

        yield note
        return

    from rich.console import Console
    from rich.progress import Progress, TaskID

    with Progress(console=Console(file=sys.stderr), transient=True, redirect_stdout=False, refresh_per_second=5) as bar:
        tasks: dict[str, TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bar.add_task(stage, total=total)
            bar.update(tasks[stage], completed=done, total=total)

        yield draw


def summary(built: "Twin") -> str:
    crs, epoch, tracks = built.manifest.crs, built.manifest.epochs[-1], built.present.assets.tracks
    points = sum(source.points for source in epoch.sources)
    found = f"{len(tracks)} track{'s' * (len(tracks) > 1)}" if tracks else "empty, as no railway was found"
    place = "local, as the scans name no system (--crs gives one)"
    if crs:
        place = crs.name + (f", converted from {crs.converted_from}" if crs.converted_from else "")
    lines = [
        f"{built.path}: {found} in {points:,} point{'s' * (points != 1)}",
        f"Coordinates: {place}",
        dated(epoch),
        *adjusted_passes(epoch),
    ]
    if tracks:
        columns = ["track", "length m", "gauge mm", "min radius m", "max cant mm", "measured", "estimated", "bridged"]
        lines += ["", table(columns, [_row(track) for track in tracks]).rstrip()]
    else:
        lines += ["", *_why_empty(built)]
    assets = built.present.assets
    if counts := Counter(assets.classes[asset.type].label for asset in assets.named()):
        lines += ["", table(["asset", "count"], [[label, str(count)] for label, count in counts.items()]).rstrip()]
    if passing := Counter(assets.classes[each.type].label for each in assets.transients):
        lines += ["", one_line("Seen, but no assets: " + ", ".join(f"{k} ({n})" for k, n in passing.items()))]
    if assets.contradictions:
        count = len(assets.contradictions)
        lines += ["", f"Contradictions between rules: {count} (`railtwin query TWIN contradictions` lists them)"]
    return "\n".join([*lines, "", _findings(built)] if tracks else lines)


def _findings(built: "Twin") -> str:
    counts = Counter(each.verdict for each in built.present.inspection.findings)  # which come worst first
    each = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    return f"Findings: {counts.total()} ({each}); report.html shows them" if counts else "Findings: none"


def _why_empty(built: "Twin") -> list[str]:
    """What the survey showed in place of a track."""
    settings = built.manifest.last_added.settings
    density, best = settings["density"], settings["best_candidate"]
    lines = [f"The scans have {density:g} points/m², and track is found from about {LEAST_DENSITY}."]
    if best:
        (x, y, _), reasons = best["position"], "; ".join(best["reasons"]) or "too little speaks for them"
        lines += [
            f"The likeliest pair of lines is {best['length']:.0f} m long, of gauge {best['gauge'] * 1000:.0f} mm, "
            f"at {x:.0f}, {y:.0f}.",
            f"Its probability of being a track is {best['probability']:.0%}: {reasons}.",
        ]
    else:
        lines.append("No two ridges, grooves or dark bands run side by side, 0.6 to 1.7 m apart.")
    if (axis := settings.get("level_axis")) in ("X", "Y"):
        lines.append(f"The scans are flat along {axis}, so they seem to have {axis} up. Export them with Z up.")
    elif not built.manifest.crs:
        lines.append("The scans name no system, so metres were assumed unless they state a unit. For feet, give --crs.")
    return [*lines, one_line(f"Delete {built.path} before you build it again.")]


def _row(track: "Track") -> list[str]:
    """The nominal gauge, and the radius and cant of the fitted design."""
    design = track.alignment
    radii = [abs(radius) for e in design.horizontal for radius in (e.start_radius, e.end_radius) if radius]
    cants = [abs(cant) for e in design.cant for cant in (e.start_left - e.start_right, e.end_left - e.end_right)]
    return [
        track.name,
        f"{design.length:.1f}",
        " or ".join(f"{gauge * 1000:.0f}" for gauge in track.possible_gauges),
        f"{min(radii):.0f}" if radii else "",
        f"{max(cants, default=0) * 1000:.0f}",
        *(f"{track.basis.count(basis) / len(track.basis):.0%}" for basis in ("measured", "estimated", "bridged")),
    ]
