"""A twin as a georeferenced IFC 4.3 file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from exporters.bodies import Mesh
from exporters.features import survey_day
from exporters.ifc.assets import add_assets
from exporters.ifc.epochs import add_changes, add_surveys
from exporters.ifc.facts import AssetPsets
from exporters.ifc.ground import add_ground
from exporters.ifc.model import Model
from exporters.ifc.owners import add_owners_data
from exporters.ifc.signoffs import add_signoffs
from exporters.ifc.tracks import add_tracks
from exporters.pieces import Workshop, one_by_one
from ontology.changes import Change
from ontology.ifc_entities import check_classes
from ontology.manifest import Manifest
from ontology.model import Assets, Project
from ontology.signoffs import Signoff

__all__ = ["IDS", "origin_of", "write_ifc"]

IDS = Path(__file__).with_name("railtwin.ids")  # the Information Delivery Specification that every file meets


def write_ifc(
    manifest: Manifest,
    assets: Assets,
    path: Path,
    changes: Sequence[Change] = (),
    ground: Sequence[partial[Mesh]] = (),
    signoffs: Sequence[Signoff] = (),
    workshop: Workshop = one_by_one,
) -> None:
    """Write the twin to `path`, with the last epoch's `changes` marked. The bytes depend on the twin alone.

    `ground` orders the meshes of a surface, in the twin's coordinates. The `workshop` makes the model's pieces.
    """
    check_classes(assets.classes)
    with TemporaryFile(dir=path.parent) as spool:
        project = assets.project or Project()
        model = Model(manifest.id, str(survey_day(manifest)), manifest.crs, origin_of(assets), project, spool)
        psets = AssetPsets.of_twin(assets)
        tracks = add_tracks(model, workshop, assets.tracks, psets)
        products = [product for track in tracks.values() for product in (track.part, track.alignment, *track.rails)]
        products += add_assets(model, workshop, assets, tracks, psets)
        by_id = model.by_id(products)
        add_surveys(model, manifest, assets, products)
        add_changes(model, manifest.epochs[-1].number, changes, by_id)
        add_owners_data(model, assets, by_id)
        add_signoffs(model, signoffs, by_id)
        add_ground(model, workshop, ground)
        model.add_relationships()
        model.write(path)


def origin_of(assets: Assets) -> tuple[float, float]:
    """The place on the map that the model counts from: whole kilometres, so a scan in small numbers keeps them."""
    east, north = assets.tracks[0].alignment.start if assets.tracks else (0.0, 0.0)
    return round(east, -3), round(north, -3)
