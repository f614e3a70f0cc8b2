"""What `sync`, `log`, `undo` and `refresh` print."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from twin.table import one_line, table

if TYPE_CHECKING:
    from ontology.changes import Change, Registration
    from ontology.manifest import Epoch
    from twin.history import Log
    from twin.pipeline import Synced
    from twin.store import Twin

MOST_ROWS = 60  # changes in a summary: a screen or two
SHOWN_AS = {"m": (1000, "mm"), "rad": (1000, "mm/m"), "m3": (1, "m3"), None: (1, "")}  # the factor, and the unit


def dated(epoch: "Epoch") -> str:
    return f"Date: {epoch.date} (from {epoch.date_from})" if epoch.date else "Date: unknown (--date gives one)"


def synced(result: "Synced") -> str:
    twin, last = result.twin, result.twin.manifest.epochs[-1]
    if result.repeats:
        return f"{twin.path}: unchanged, as it has these scans already, from epoch {result.repeats.number}"
    points = sum(source.points for source in last.sources)
    lines = [f"{twin.path}: epoch {last.number} added, from {points:,} points", dated(last)]
    if twin.manifest.crs and last.crs_name not in (None, twin.manifest.crs.name):
        lines.append(one_line(f"Coordinates: converted from {last.crs_name} to {twin.manifest.crs.name}"))
    before, after = twin.present.history[-2:]
    if after.registration:
        lines += _registration(after.registration)
    old, new = (sum(s.measures["length"] for s in each.states if s.type is None) for each in (before, after))
    lines.append(f"Track: {new:,.0f} m" + (f", where there were {old:,.0f} m" if abs(new - old) >= 1 else ""))
    lines.append(f"Changes: {_counted(twin.changes)}")
    if twin.changes:
        tracks = {state.id: state.name for state in (*before.states, *after.states)}
        ranked = sorted(twin.changes, key=lambda change: change.change == "unobserved")
        rows = [_row(change, tracks) for change in ranked[:MOST_ROWS]]
        lines += ["", table(["change", "kind", "name", "where", "size", "detectable from"], rows).rstrip()]
        lines += [f"and {len(ranked) - MOST_ROWS} more, in changes.json"] * (len(ranked) > MOST_ROWS)
    return "\n".join(lines)


def logged(log: "Log") -> str:
    rows = []
    for epoch, record in zip(log.epochs, log.twin.present.history, strict=True):
        fit, points = record.registration, sum(source.points for source in epoch.sources)
        when = [str(epoch.number), str(epoch.date or "unknown"), epoch.date_from or ""]
        shift = [f"{fit.largest_shift * 1000:.0f}", f"{fit.residual * 1000:.1f}"] if fit and fit.anchors else ["", ""]
        changes = _counted(record.changes) if epoch.number > 1 else "first survey"
        rows.append([*when, str(len(epoch.sources)), str(points), *shift, changes])
    text = table(["epoch", "date", "from", "scans", "points", "shift mm", "residual mm", "changes"], rows).rstrip()
    if log.taken_back:
        text += "\n\nTaken back or never finished, and kept in epochs/: " + ", ".join(e.folder for e in log.taken_back)
    return text


def undone(twin: "Twin") -> str:
    last = twin.manifest.epochs[-1]
    now = f"epoch {last.number}" + (f" of {last.date}" if last.date else "")
    return f"{twin.path}: back at {now}; epoch {last.number + 1} stays in epochs/, and a sync of its scans restores it"


def refreshed(twin: "Twin") -> str:
    counts = [f"{len(entries)} {name}" for name, entries in twin.corrections if isinstance(entries, list) and entries]
    line = twin.corrections.line.model_dump(by_alias=True, exclude_unset=True)
    counts += [f"[line] {', '.join(line)}"] * bool(line)
    return f"{twin.path}: up to date, with " + (
        f"these corrections: {', '.join(counts)}" if counts else "no corrections"
    )


def _registration(fit: "Registration") -> list[str]:
    warnings = [f"Warning: {warning}" for warning in fit.warnings]
    if not fit.anchors:
        return [f"Registration: none, with {fit.basis}", *warnings]
    east, north, up = (f"{round(part * 1000):+d}" for part in fit.mean_shift)
    return [
        f"Registration: on {fit.basis} ({fit.anchors} anchors), with a residual of {fit.residual * 1000:.1f} mm",
        f"Shift: {east} mm east, {north} mm north, {up} mm up in the mean; {fit.largest_shift * 1000:.0f} mm at most",
        *warnings,
    ]


def _counted(changes: list["Change"]) -> str:
    counts = Counter(change.change for change in changes)
    unobserved = counts.pop("unobserved", 0)
    real = ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"
    return real + (f"; {unobserved} unobserved" if unobserved else "")


def _row(change: "Change", tracks: dict[str, str]) -> list[str]:
    where = "{:.1f} {:.1f}".format(*change.position)
    if (ends := change.chainage or change.stations) and change.track in tracks:
        metres = dict.fromkeys(str(math.floor(each + 0.5)) for each in ends)  # halves go up, as in SPARQL
        where = f"{tracks[change.track]}, {'chainage' if change.chainage else 'station'} {' to '.join(metres)} m"
    sizes = [_size(value, change.unit) for value in (change.size, change.level_of_detection)]
    return [change.change, change.kind, change.name, where, *sizes]


def _size(value: float | None, unit: str | None) -> str:
    if value is None:
        return ""
    factor, symbol = (1, "m") if unit == "m" and abs(value) >= 1 else SHOWN_AS[unit]
    return f"{value * factor:.{0 if abs(value * factor) >= 10 else 1}f} {symbol}"
