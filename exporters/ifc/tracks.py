"""Each track as an IfcRailwayPart, with its rails, its sleepers and its alignment."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from exporters.bodies import bar_mesh
from exporters.ids import numbered_ids
from exporters.ifc import properties, shapes
from exporters.ifc.alignment import add_alignments
from exporters.ifc.facts import AssetPsets
from exporters.ifc.model import Entity, Model
from exporters.ifc.owners import add_tag, owners_sets
from exporters.ifc.pieces import add_bundles, add_pieces
from exporters.ifc.properties import Values, add_pset, dated, label, length, uncertainty
from exporters.ifc.sleeper_layout import IN_ROW, SPACING, Sleepers, lay_sleepers
from exporters.pieces import Workshop
from exporters.rails import RunningPlane, rail_meshes, running_plane
from ontology.detections import Bar
from ontology.model import Track, Trackform
from ontology.rails import RailSection, sleeper_size

STEEL, CONCRETE = (0.45, 0.33, 0.27), (0.62, 0.60, 0.56)  # red, green and blue, as weathered
DECIMALS = 4  # of rail coordinates and sleeper directions: both are then within 0.1 mm
VERTICES = 2000  # of a track whose rails are one piece of the model: a kilometre
ASSUMED = "Assumed, not measured: evenly spaced sleepers of a usual size under the measured rails. Do not count them."
MEASURED = "Placed by the spacing and phase that the scan shows around it. Its size is assumed."


class TrackEntities(NamedTuple):
    part: Entity
    alignment: Entity
    gradient_curve: Entity
    rails: list[Entity]


class Row(NamedTuple):
    """Some sleepers of one track, with a value for each in the arrays."""

    track: str
    box: Bar  # of a plain one
    trackforms: list[Trackform]
    numbers: np.ndarray
    forms: np.ndarray  # which of the `trackforms` each was measured in, or -1 if it is assumed
    origins: np.ndarray  # (n, 3)
    directions: np.ndarray  # (n, 2, 3): of x and z
    scales: np.ndarray  # of the length


def add_tracks(model: Model, workshop: Workshop, tracks: list[Track], psets: AssetPsets) -> dict[str, TrackEntities]:
    """The entities of each track, by its id."""
    entities, planes = {}, [running_plane(track, model.origin) for track in tracks]
    layouts = lay_sleepers(planes, tracks)
    for track, (alignment, curve) in zip(tracks, add_alignments(model, workshop, tracks), strict=True):
        part = model.railway_part(track.id, track.name, "LONGITUDINAL", "TRACK")
        properties.add_track_psets(model, part, track)
        for name, values in ({"Railtwin_Facts": psets.facts(track)} | owners_sets(track)).items():
            add_pset(model, part, name, values)
        add_tag(model, part, track.data.tag if track.data else None)
        model.parts[model.project].append(alignment)
        model.reference((part, "references"), alignment, part)
        entities[track.id] = TrackEntities(part, alignment, curve, [])
    _add_rails(model, workshop, tracks, planes, entities)
    rows = [(track, row) for track, own in zip(tracks, layouts, strict=True) for row in _rows_of(track, own)]
    jobs = [(row, [entities[track.id].part.ObjectPlacement]) for track, row in rows]
    for (track, _), sleepers in zip(rows, add_bundles(model, workshop, _add_row, jobs), strict=True):
        model.contents[entities[track.id].part].append(sleepers)
        model.of_type(sleepers, f"Sleeper for {track.nominal_gauge * 1000:.0f} mm")
    if rails := [rail for each in entities.values() for rail in each.rails]:
        key, steel = (model.project, "rail steel"), model.add("IfcMaterial", Name="Rail steel", Category="steel")
        model.rooted("IfcRelAssociatesMaterial", key, RelatedObjects=rails, RelatingMaterial=steel)
    return entities


def _add_rails(
    model: Model,
    workshop: Workshop,
    tracks: list[Track],
    planes: list[RunningPlane],
    entities: dict[str, TrackEntities],
) -> None:
    firsts = [range(0, max(len(plane.centre) - 1, 1), VERTICES) for plane in planes]
    jobs = [
        ((plane.part(slice(first, first + VERTICES + 1)), track.section, track.head_width), ())
        for track, plane, own in zip(tracks, planes, firsts, strict=True)
        for first in own
    ]
    made = iter(add_pieces(model, workshop, _add_rail_pair, jobs))
    for track, plane, own in zip(tracks, planes, firsts, strict=True):
        part, _, _, rails = entities[track.id]
        lengths = np.linalg.norm(np.diff(plane.tops, axis=1), axis=2).sum(axis=1)
        for side, metres, *items in zip(("left", "right"), lengths, *islice(made, len(own)), strict=True):
            placed = {
                "ObjectPlacement": model.placement(part.ObjectPlacement),
                "Representation": shapes.body_of(model, items),
            }
            key, name = (track.id, f"{side} rail"), f"{track.name}, {side} rail"
            rails.append(rail := model.rooted("IfcRail", key, name, PredefinedType="RAIL", **placed))
            model.contents[part].append(rail)
            model.of_type(rail, f"Rail {track.known_rails.section}")
            properties.add_rail_psets(model, rail, track, side, metres)


def _add_rail_pair(model: Model, content: tuple[RunningPlane, RailSection, float]) -> list[list[Entity]]:
    """The closed face sets of the left and the right rail, from the arguments of `rail_meshes`."""
    meshes = (shapes.styled_mesh(model, mesh, "Rail", STEEL, DECIMALS) for mesh in rail_meshes(*content))
    return [[shapes.add_face_set(model, mesh) for mesh in meshes]]


def _rows_of(track: Track, sleepers: Sleepers) -> Iterator[Row]:
    _, width, depth = sleeper_size(track.nominal_gauge)
    box = Bar(axis=[(0.0, end * sleepers.length / 2, -depth / 2) for end in (-1, 1)], width=width, depth=depth)
    middles = sleepers.centre + sleepers.left * sleepers.ends.mean(1, keepdims=True)
    columns = (
        (middles - sleepers.up * track.section.height).round(shapes.MILLIMETRES),
        np.stack([np.cross(sleepers.left, sleepers.up), sleepers.up], axis=1).round(DECIMALS),
        np.ptp(sleepers.ends, axis=1).round(2) / sleepers.length,
    )
    firsts = np.unique(sleepers.numbers // IN_ROW, return_index=True)[1]
    for some in starmap(slice, pairwise([*firsts, len(sleepers.numbers)])):
        used = np.unique(forms := sleepers.forms[some])
        own = [track.trackform[each] for each in used if each >= 0]
        forms = np.where(forms < 0, -1, used[used >= 0].searchsorted(forms))
        yield Row(track.id, box, own, sleepers.numbers[some] + 1, forms, *(each[some] for each in columns))


def _add_row(model: Model, row: Row, parent: Entity) -> list[list[Entity]]:
    """IfcTrackElements that share one mesh, each with x along the track and its origin in the middle of its top."""
    mesh, scales = shapes.styled_mesh(model, bar_mesh(row.box), "Sleeper", CONCRETE), row.scales.tolist()
    bodies = {scale: shapes.add_mapped_body(model, mesh, scale) for scale in sorted(set(scales))}
    frames = zip(row.origins.tolist(), row.directions.tolist(), strict=True)
    axes, numbers = [model.axes(origin, tuple(x), tuple(z)) for origin, (x, z) in frames], row.numbers.tolist()
    elements = [
        model.add(
            "IfcTrackElement",
            GlobalId=guid,
            Name=f"Sleeper {number}" + " (assumed)" * (form < 0),
            ObjectPlacement=model.add("IfcLocalPlacement", PlacementRelTo=parent, RelativePlacement=relative),
            Representation=bodies[scale],
            PredefinedType="SLEEPER",
        )
        for guid, number, form, relative, scale in zip(
            numbered_ids(row.track, "sleepers", numbers), numbers, row.forms.tolist(), axes, scales, strict=True
        )
    ]
    _describe_sleepers(model, row, elements)
    return [elements]


def _describe_sleepers(model: Model, row: Row, elements: list[Entity]) -> None:
    """The property sets of those of each trackform, and of those that are assumed."""
    key, of_form = (row.track, f"sleepers {row.numbers[0] // IN_ROW}"), defaultdict(list)
    for form, element in zip(row.forms.tolist(), elements, strict=True):
        of_form[form].append(element)
    if assumed := of_form.pop(-1, None):
        add_pset(model, key, "Pset_Uncertainty", uncertainty("INTERPRETATION", ASSUMED), assumed)
        values = {"PositionBasis": label("assumed"), "SizeBasis": label("assumed"), "Spacing": length(SPACING)}
        add_pset(model, key, "Railtwin_Sleeper", values, assumed)
    for form, own in of_form.items():
        add_pset(model, (key, str(form)), "Railtwin_Sleeper", _row_values(row.trackforms[form]), own)
    if measured := [*chain(*of_form.values())]:
        add_pset(model, (key, "measured"), "Pset_Uncertainty", uncertainty("MEASUREMENT", MEASURED), measured)


def _row_values(form: Trackform) -> Values:
    return {
        "PositionBasis": label("measured"),
        "SizeBasis": label("assumed"),
        "Spacing": length(form.spacing),
        "SpacingUncertainty": length(form.spacing_uncertainty or 0),
        "PositionUncertainty": length(form.uncertainty or 0),
        **dated(SurveyDate=form.date),
    }
