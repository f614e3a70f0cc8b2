"""A twin as a georeferenced IFC 4.3 file."""

import datetime
from importlib.metadata import version
from pathlib import Path

from exporters.ifc.project import add_project
from exporters.ifc.step import Step
from exporters.ifc.tracks import add_tracks
from ontology.manifest import Manifest
from ontology.model import Assets

__all__ = ["write_ifc"]

UNDATED = datetime.date(1970, 1, 1)  # the header must give a time, and the clock's would change the bytes


def write_ifc(manifest: Manifest, assets: Assets, path: Path) -> None:
    """Write the twin to `path`. The bytes depend on the twin alone."""
    date = max((epoch.date for epoch in manifest.epochs if epoch.date), default=UNDATED)
    east, north = assets.tracks[0].alignment.start if assets.tracks else (0.0, 0.0)
    origin = round(east, -3), round(north, -3)  # whole kilometres, so a scan in small local numbers keeps them
    with path.open("w", encoding="ascii", newline="\n") as stream:
        step = Step(stream, "model.ifc", f"{date}T00:00:00", f"railtwin - railtwin - {version('railtwin')}")
        add_tracks(add_project(step, manifest, origin), assets.tracks)
        step.finish()
