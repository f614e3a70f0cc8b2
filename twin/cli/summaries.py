"""What `sync`, `log`, `undo` and `refresh` print, and what `build` says of the owner's data."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from twin.runtime.text_table import one_line, table

if TYPE_CHECKING:
    from ontology.changes import Change, Registration
    from ontology.history import Record
    from ontology.inspection import Inspection, RegisterRow
    from ontology.manifest import Epoch
    from twin.app.history import Log
    from twin.app.pipeline import Synced
    from twin.app.twin import Twin

MOST_ROWS = 60  # changes in a summary: a screen or two
MOST_FINDINGS = 10  # of those opened, of those closed, and of the trends
MOST_KINDS = 5  # of a register's unknown ones; with more, the column holds something else
LEAST_LENGTH = 1.0  # m of track that is worth a word; a track's end is not known better
SHOWN_AS = {"m": (1000, "mm"), "rad": (1000, "mm/m"), "m3": (1, "m3"), None: (1, "")}  # the factor, and the unit


def dated(epoch: "Epoch") -> str:
    return f"Date: {epoch.date} (from {epoch.date_from})" if epoch.date else "Date: unknown (--date gives one)"


def adjusted_passes(epoch: "Epoch") -> list[str]:
    """A line on passes that had to be adjusted."""
    if not (passes := epoch.passes) or not (passes.across.adjusted or passes.up.adjusted):
        return []
    across, up = (f"{each.largest * 1000:.0f} mm" for each in (passes.across, passes.up))
    told = f"Passes: {passes.count}, told by {passes.told_by}"
    return [f"{told}, lay up to {across} apart across and {up} in height, and were adjusted to their mean"]


def synced(result: "Synced") -> str:
    twin, last = result.twin, result.twin.manifest.last_added
    if result.repeats:
        return f"{twin.path}: unchanged, as it has these scans already, from epoch {result.repeats.number}"
    points = sum(source.points for source in last.sources)
    lines = [f"{twin.path}: epoch {last.number} added, from {points:,} points", dated(last), *adjusted_passes(last)]
    if twin.manifest.crs and last.crs_name not in (None, twin.manifest.crs.name):
        lines.append(one_line(f"Coordinates: converted from {last.crs_name} to {twin.manifest.crs.name}"))
    history, changes = twin.present.history, result.changes
    after = history[last.number - 1]
    before = history[last.number - 2] if last.number > 1 else after
    if later := len(history) - last.number:
        lines.append(f"It goes before {later} later epoch{'s' * (later > 1)}; `railtwin log` has their changes anew")
    if after.registration:
        lines += _registration(after.registration)
    old, new = _length(before), _length(after)
    lines.append(
        f"Track: {new:,.0f} m" + (f", where there were {old:,.0f} m" if abs(new - old) >= LEAST_LENGTH else "")
    )
    lines += [*_newly_surveyed(before, after), *owners_data(twin), *_findings(twin.present.inspection, last.number)]
    lines.append(f"Changes: {_counted(changes)}")
    if changes:
        tracks = {state.id: state.name for state in (*before.states, *after.states)}
        ranked = sorted(changes, key=lambda change: change.change == "unobserved")
        rows = [_row(change, tracks) for change in ranked[:MOST_ROWS]]
        lines += ["", table(["change", "kind", "name", "where", "size", "detectable from"], rows).rstrip()]
        lines += [f"and {len(ranked) - MOST_ROWS} more, in changes.json"] * (len(ranked) > MOST_ROWS)
    return "\n".join(lines)


def _findings(inspection: "Inspection", epoch: int) -> list[str]:
    """The findings that an epoch opened and closed, and the trends that the twin now has."""
    lists = {
        "Opened": [each.text for each in (*inspection.findings, *inspection.closed) if each.opened_epoch == epoch],
        "Closed": [each.text for each in inspection.closed if each.closed_epoch == epoch],
        "Trend": [each.text for each in inspection.trends],
    }
    opened, closed, trends = map(len, lists.values())
    lines = [f"Findings: {opened} opened, {closed} closed" + f"; {trends} trend{'s' * (trends > 1)}" * bool(trends)]
    for word, texts in lists.items():
        lines += [f"  {word}: {one_line(text)}" for text in texts[:MOST_FINDINGS]]
        lines += [f"  and {len(texts) - MOST_FINDINGS} more, in report.html"] * (len(texts) > MOST_FINDINGS)
    return lines


def logged(log: "Log") -> str:
    rows = []
    for epoch, record in zip(log.epochs, log.twin.present.history, strict=True):
        fit, points = record.registration, sum(source.points for source in epoch.sources)
        when = [str(epoch.number), str(epoch.date or "unknown"), epoch.date_from or ""]
        shift = (
            [f"{fit.largest_shift * 1000:.0f}", f"{fit.residual * 1000:.1f}"]
            if fit and fit.residual is not None
            else ["", ""]
        )
        changes = _counted(record.changes) if epoch.number > 1 else "first survey"
        rows.append([*when, str(len(epoch.sources)), str(points), *shift, changes])
    text = table(["epoch", "date", "from", "scans", "points", "shift mm", "residual mm", "changes"], rows).rstrip()
    if log.taken_back:
        text += "\n\nTaken back or never finished, and kept in epochs/: " + ", ".join(e.folder for e in log.taken_back)
    return text


def undone(twin: "Twin", taken: "Epoch") -> str:
    last = twin.manifest.epochs[-1]
    now = f"epoch {last.number}" + (f" of {last.date}" if last.date else "")
    return f"{twin.path}: back at {now}; epoch {taken.number} stays in epochs/, and a sync of its scans restores it"


def refreshed(twin: "Twin") -> str:
    counts = [f"{len(entries)} {name}" for name, entries in twin.corrections if isinstance(entries, list) and entries]
    line = twin.corrections.line.model_dump(by_alias=True, exclude_unset=True)
    counts += ["[project]"] * bool(twin.corrections.project.model_fields_set)
    counts += [f"[line] {', '.join(line)}"] * bool(line)
    applied = f"these corrections: {', '.join(counts)}" if counts else "no corrections"
    return "\n".join([f"{twin.path}: up to date, with {applied}", *owners_data(twin)])


def exported(file: Path) -> str:
    """A CSV whose name asks for nothing is the whole register, which may not be what was meant."""
    from twin.app.export import asked_for

    if file.suffix.lower() == ".csv" and not asked_for(file):
        return (
            f"{file}: written, as the asset register with all its columns; `railtwin export --help` names other tables"
        )
    return f"{file}: written"


def owners_data(twin: "Twin") -> list[str]:
    """How the register and the control points fit, if the twin has them, and what was assumed of the files."""
    lines = [] if twin.present.register is None else _register(twin, twin.present.register)
    if control := twin.present.inspection.control:
        used = sum(row.asset is not None for row in control.residuals)
        parts = ("in plan", control.plan), ("in height", control.height)
        sizes = " and ".join(f"{_size(value, 'm')} {way}" for way, value in parts if value is not None)
        fit = f"with rms residuals of {sizes}" if sizes else "so the absolute accuracy is unknown"
        if control.adjusted:
            fit = f"which the survey is adjusted to, within {sizes}"
        lines.append(f"Control: {used} of {len(control.residuals)} points on a rail or at a mast, {fit}")
        if blunders := [row.name for row in control.residuals if row.blunder]:
            lines.append(one_line(f"Blunders, left out: {', '.join(blunders)}"))
    return [*lines, *(one_line(f"Note: {note}") for note in twin.present.inspection.file_notes)]


def _register(twin: "Twin", rows: list["RegisterRow"]) -> list[str]:
    from twin.app.inspecting import unknown_kinds

    counts = Counter(row.status for row in rows)
    words = ("missing", "missing"), ("outside", "outside the survey"), ("extra", "in the twin but not listed")
    rest = "".join(f"; {counts[status]} {word}" for status, word in words if counts[status])  # type: ignore[index]
    lines = [f"Register: {counts['matched']} of {len(rows) - counts['extra']} rows matched{rest}"]
    found = {row.kind for row in rows if row.asset}
    if idle := [kind for kind, _ in Counter(row.kind for row in rows).most_common() if kind not in found]:
        for kind, hint in list(unknown_kinds(twin, idle).items())[:MOST_KINDS]:
            lines.append(one_line(f"Warning: the register's kind {kind.replace('_', ' ')!r} is unknown; {hint}"))
    return lines


def _length(record: "Record") -> float:
    return sum(state.measures["length"] for state in record.states if state.type is None)


def _newly_surveyed(before: "Record", after: "Record") -> list[str]:
    """What lies where no survey had looked joins the twin without being a change."""

    def stretches(happening: str) -> list[float]:
        changes = (each for each in after.changes if each.kind == "track" and each.change == happening)
        return [abs(each.stations[1] - each.stations[0]) for each in changes if each.stations]

    told = {state.id for state in before.states}
    told.update(asset for each in after.changes for asset in (each.asset or "", *each.parts))
    count = sum(state.type is not None and state.id not in told for state in after.states)
    length = _length(after) - _length(before) - sum(stretches("added")) + sum(stretches("removed"))
    parts = [f"{length:,.0f} m of track"] * (length >= LEAST_LENGTH) + [f"{count} asset{'s' * (count > 1)}"] * (
        count > 0
    )
    lines = [f"Newly surveyed: {' and '.join(parts)}"] * bool(parts)
    unseen, anchors = stretches("unobserved"), after.registration and after.registration.anchors
    if unseen and not anchors and _length(before) - sum(unseen) < LEAST_LENGTH * len(unseen):
        hint = "if these are the wrong scans, `railtwin undo TWIN` takes them back"
        lines.append(f"Warning: none of the twin's track was seen again; {hint}")
    return lines


def _registration(fit: "Registration") -> list[str]:
    warnings = [f"Warning: {warning}" for warning in fit.warnings]
    if fit.residual is None:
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
