"""Twins of several epochs, made without scans."""

import datetime

from ontology.changes import Change, Registration
from ontology.detections import asset_id
from ontology.manifest import Epoch, Source
from twin.app.writing import updating, write_twin
from twins import TWIN_ID, add_asset, make_alignment, make_assets, make_manifest, make_railway

FIT = Registration(basis="5 poles", anchors=5, mean_shift=(0.02, -0.01, 0), largest_shift=0.03, residual=0.004)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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


def next_epoch(folder, alter, date="2025-05-14", **options):
    """`alter` changes the assets in place, and returns the changes."""
    with updating(folder) as old:
        assets, number = old.surveyed, len(old.manifest.epochs) + 1
        changes = alter(assets)
        source = Source(path=f"scans/{date}.laz", size=1_000_000, sha256=f"{number:02}" * 32, points=200_000)
        epoch = Epoch(number=number, date=datetime.date.fromisoformat(date), date_from="option", sources=[source])
        manifest = old.manifest.model_copy(update={"epochs": [*old.manifest.epochs, epoch]})
        return write_twin(old.path, manifest, assets, changes=changes, registration=FIT, **options)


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
