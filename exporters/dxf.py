"""A twin as a 3D DXF drawing in map coordinates: a layer per class, with each asset's line or point, body and name."""

import datetime
import re
from pathlib import Path

import ezdxf
import numpy as np
from ezdxf.document import CREATED_BY_EZDXF, WRITTEN_BY_EZDXF, Drawing
from ezdxf.entities.dxfgfx import DXFGraphic
from ezdxf.lldxf.tagwriter import TagWriter
from ezdxf.tools.juliandate import juliandate

from exporters.bodies import body_mesh, thin
from exporters.features import DECIMALS, Feature, features, printable, stamp, survey_day
from exporters.rails import TOLERANCE, rail_tops
from ontology.manifest import Manifest
from ontology.model import Assets, Track

VERSION = "R2010"  # the first with meshes; its text is UTF-8
APPLICATION = "RAILTWIN"
NAMES, RAILS = "Names", "Rail"  # layers
TEXT_HEIGHT = 0.5  # m: 2.5 mm on a plan at 1:200
LEAST_LABELLED = 0.3  # m in plan: a shorter line is a dropper, and their names would bury the drawing
LONGEST_TEXT = 60  # characters; in UTF-8 these fit the 255 bytes that a layer's name or an XDATA string may have
NOT_IN_LAYER_NAMES = re.compile(r'[<>/\\":;?*|=`,^%]')
# CAD programs read %%d as a degree sign, ^J as a line break and \U+ as the start of a character code.
CODES = re.compile(r"%(?=[%<])|(?<=%)%|\^|\\")
ESCAPES = {"%": "%%%", "^": "^ ", "\\": "\\U+005C"}
METRES, CROSS = 6, 3  # values of $INSUNITS and $PDMODE


def write_dxf(manifest: Manifest, assets: Assets, path: Path) -> None:
    drawing = ezdxf.new(VERSION, units=METRES)  # type: ignore[attr-defined]
    drawing.appids.add(APPLICATION)
    drawing.header.custom_vars.append("Twin", stamp(manifest))
    drawing.header.custom_vars.append("CRS", printable(manifest.crs.name) if manifest.crs else "local")
    drawing.header["$PDMODE"], drawing.header["$PDSIZE"] = CROSS, TEXT_HEIGHT
    found = features(assets)
    for feature in found:
        _draw(drawing, feature, assets)
    if found:  # so that it opens on the railway, not at the map's origin
        places = np.vstack([feature.line or [feature.position] for feature in found])
        low, high = places.min(axis=0), places.max(axis=0)
        drawing.modelspace().reset_extents(low.tolist(), high.tolist())
        drawing.set_modelspace_vport(float(np.linalg.norm(high - low)) + 1, ((low + high) / 2)[:2].tolist())
    _save(drawing, manifest, path)


def _draw(drawing: Drawing, feature: Feature, assets: Assets) -> None:
    asset, space = feature.asset, drawing.modelspace()
    colour = None if isinstance(asset, Track) else assets.classes[asset.type].colour
    label = NOT_IN_LAYER_NAMES.sub("_", printable(str(feature.row["class"])))[:LONGEST_TEXT].strip() or "0"

    def on(layer: str, rgb: tuple[float, float, float] | None = None) -> dict[str, str]:
        if layer not in drawing.layers:
            added = drawing.layers.add(layer)
            if rgb:
                added.rgb = (round(255 * rgb[0]), round(255 * rgb[1]), round(255 * rgb[2]))
        return {"layer": layer}

    own, line = on(label, colour), feature.line
    if len(line) > 2:  # each vertex is an entity of its own, and costs as much
        line = [line[i] for i in thin(np.array([line]), TOLERANCE)]
    entities: list[DXFGraphic] = [
        space.add_polyline3d(line, dxfattribs=own) if line else space.add_point(feature.position, own)
    ]
    if isinstance(asset, Track):
        rails = rail_tops(asset).round(DECIMALS).tolist()
        entities += [space.add_polyline3d(rail, dxfattribs=on(RAILS)) for rail in rails]
    elif asset.body and feature.row["list"] != "wires":
        points, triangles = body_mesh(asset.body)
        mesh = space.add_mesh(on(f"{label} body", colour))
        with mesh.edit_data() as data:
            data.vertices, data.faces = points.round(DECIMALS).tolist(), triangles.tolist()
        entities.append(mesh)
    name = printable(asset.name)[:LONGEST_TEXT]
    if not feature.line or np.ptp(np.array(feature.line)[:, :2], axis=0).max() >= LEAST_LABELLED:
        text = CODES.sub(lambda match: ESCAPES[match[0]], name)
        entities.append(space.add_text(text, height=TEXT_HEIGHT, dxfattribs=on(NAMES) | {"insert": feature.position}))
    for entity in entities:
        entity.set_xdata(APPLICATION, [(1071, feature.row["number"]), (1000, asset.id), (1000, name)])


def _save(drawing: Drawing, manifest: Manifest, path: Path) -> None:
    """The steps of `Drawing.write`, and between them the twin's day and id in place of the clock and random GUIDs."""
    drawing.commit_pending_changes()
    drawing.classes.add_required_classes(drawing.dxfversion)
    drawing.classes.classes = dict(sorted(drawing.classes.classes.items()))  # type: ignore[assignment]
    drawing.update_all()
    day = datetime.datetime.combine(survey_day(manifest), datetime.time())
    for name in ("$TDCREATE", "$TDUPDATE"):
        drawing.header[name] = juliandate(day)
    for name in ("$FINGERPRINTGUID", "$VERSIONGUID"):
        drawing.header[name] = f"{{{manifest.id.upper()}}}"
    for name in (CREATED_BY_EZDXF, WRITTEN_BY_EZDXF):
        drawing.ezdxf_metadata()[name] = ezdxf.__version__
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        drawing.export_sections(TagWriter(stream, drawing.dxfversion))
