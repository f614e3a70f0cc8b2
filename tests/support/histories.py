"""Twins of several epochs, made without scans: as stored states of format 1, or from an observation."""

import datetime
import gzip
import zlib

import numpy as np

import twin
from ontology.changes import Change, Registration
from ontology.columns import with_lists
from ontology.detections import asset_id
from ontology.history import Observation, Record, states_of
from ontology.manifest import Epoch, Source
from patches import make_patch
from twin.app.surveys import named as named_by_rules
from twin.app.twin import Twin
from twin.app.writing import add_epoch, updating
from twin.change.occupancy import OccupancyGrid
from twin.corrections import TEMPLATE
from twin.measure.corridor import Corridor
from twin.store import epochs, format_1
from twin.store.writing import keep_rules, twin_id
from twins import TWIN_ID, add_asset, make_alignment, make_assets, make_manifest, make_railway

FIT = Registration(basis="5 poles", anchors=5, mean_shift=(0.02, -0.01, 0), largest_shift=0.03, residual=0.004)
BLANK = OccupancyGrid.blank(*np.zeros((2, 0), np.int64)).to_bytes()
NO_SLICES = Corridor.joined([]).to_bytes()


def contents(folder):
    """Every file but those of the cache."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _gzipped(model):
    return gzip.compress(model.model_dump_json().encode(), 1, mtime=0)


def write_twin(
    folder, manifest, assets, *, rules=(), occupancy=BLANK, corridor=NO_SLICES, kept=(), patched=False, **record
):
    """Store the manifest's last epoch as format 1 has it, with `assets` for its state, and derive the files."""
    *earlier, epoch = manifest.epochs
    record = Record(states=states_of(assets), **record)
    epoch.folder, epoch.follows = f"{epoch.number:03}-{epoch.date or 'undated'}", earlier[-1].folder if earlier else ""
    epoch.rules = [keep_rules(folder, folder, path) for path in rules]
    files = dict(zip(format_1.FILES, (*map(_gzipped, (assets, record)), occupancy), strict=True))
    if patched:
        chain = Twin(folder).folders
        files = {
            name + format_1.PATCH: make_patch(format_1._content(chain, name), zlib.decompress(packed, 47))
            for name, packed in files.items()
        }
    (folder / "epochs").mkdir(exist_ok=True)
    epochs.draft_epoch(folder / "epochs" / epoch.folder, epoch, files | {epochs.CORRIDOR: corridor} | dict(kept))
    if not earlier:
        (folder / "corrections.toml").write_bytes(TEMPLATE.read_bytes())
    (folder / "twin.json").write_text(
        manifest.model_copy(update={"format_version": 1, "rules": None}).model_dump_json(indent=2)
    )
    return twin.log(folder).twin


def corrected(folder, text, **options):
    """The twin, refreshed with this text as its corrections."""
    (folder / "corrections.toml").write_text(text, **{"encoding": "utf-8"} | options)
    return twin.refresh(folder)


def named(assets, name):
    (found,) = (each for each in (*assets.tracks, *assets.named()) if each.name == name)
    return found


def first_epoch(folder, assets=None):
    folder.mkdir()
    return write_twin(folder, make_manifest(), assets or make_railway())


def small_twin(folder):
    """Five masts by a short track, which is quick to write."""
    assets = make_assets(make_alignment([(12, None, None)]))
    for station in range(1, 11, 2):
        add_asset(assets, "Mast", (station, 3, 0), [], facts={"height": 8.0, "lean": 0.0})
    return first_epoch(folder, assets)


def _epoch(number, date):
    source = Source(path=f"scans/{date}.laz", size=1_000_000, sha256=f"{number:02}" * 32, points=200_000)
    return Epoch(number=number, date=datetime.date.fromisoformat(date), date_from="option", sources=[source])


def next_epoch(folder, alter, date="2025-05-14", **options):
    """`alter` changes the assets in place, and returns the changes."""
    old = Twin(folder)
    assets, manifest = with_lists(format_1.read_state(old.folders)), old.manifest
    manifest.epochs.append(_epoch(len(manifest.epochs) + 1, date))
    return write_twin(folder, manifest, assets, changes=alter(assets), registration=FIT, **options)


def next_survey(folder, date="2025-05-14", wider=0.03):
    """Add an epoch as a sync does: the tracks again, with a `wider` gauge, and nothing beside them."""
    with updating(folder) as old:
        epoch = _epoch(len(old.manifest.epochs) + 1, date)
        identity = twin_id(epoch.sources)
        tracks = [
            track.model_copy(update={"id": asset_id(identity, track.name), "gauge": [g + wider for g in track.gauge]})
            for track in old.surveyed.tracks
        ]
        seen = Observation(id=identity, tracks=tracks, detections=[])
        files = {
            epochs.OBSERVED: epochs.packed_observation(seen, 0),
            epochs.OCCUPANCY: BLANK,
            epochs.CORRIDOR: NO_SLICES,
        }
        return add_epoch(old.path, old.manifest, epoch, named_by_rules(seen, [], epoch.date), files, [], old)


def change(what, kind, asset, **fields):
    position = asset.centreline[len(asset.centreline) // 2] if kind == "track" else asset.position
    identity = asset_id(TWIN_ID, f"{what} {asset.name}")
    return Change(id=identity, change=what, kind=kind, position=position, asset=asset.id, name=asset.name, **fields)


def works(assets):
    """Mast 2 leans, Mast 3 is gone, Cabinet 2 is new, and Track 1 has slewed."""
    leaning, gone, track = named(assets, "Mast 2"), named(assets, "Mast 3"), assets.tracks[0]
    leaning.facts["lean"] = 0.03
    assets.masts.remove(gone)
    new = add_asset(assets, "Cabinet", (40, 5, -0.6), [([(40, 5, -0.6), (40, 5, 1)], 0.6, 1.2)], facts={"height": 1.6})
    slew = {"track": track.id, "stations": (90, 110), "facts": {"slew": 0.03}}
    return [
        change("tilted", "mast", leaning, size=0.025, level_of_detection=0.008, unit="rad"),
        change("removed", "mast", gone),
        change("added", "cabinet", new),
        change("moved", "track", track, size=0.03, level_of_detection=0.008, unit="m", **slew),
    ]


def two_epochs(folder):
    first_epoch(folder)
    return next_epoch(folder, works)
