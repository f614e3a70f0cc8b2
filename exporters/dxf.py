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

from exporters.bodies import body_mesh, simplify
from exporters.features import DECIMALS, Feature, features, printable, stamp, survey_day
from exporters.rails import TOLERANCE, rail_tops
from ontology.manifest import Manifest
from ontology.model import Assets, Track

VERSION = "R2010"  # the first with meshes; its text is UTF-8
APPLICATION = "RAILTWIN"
NAMES, RAILS = "Names", "Rail"  # layers
TEXT_HEIGHT = 0.5  # m: 2.5 mm on a plan at 1:200
MIN_LABELLED_LENGTH = 0.3  # m in plan: a shorter line is a dropper, and their names would bury the drawing
MAX_TEXT = 60  # characters; in UTF-8 these fit the 255 bytes that a layer's name or an XDATA string may have
NOT_IN_LAYER_NAMES = re.compile(r'[<>/\\":;?*|=`,^%]')
# CAD programs read %%d as a degree sign, ^J as a line break and \U+ as the start of a character code.
CODES = re.compile(r"%(?=[%<])|(?<=%)%|\^|\\")
ESCAPES = {"%": "%%%", "^": "^ ", "\\": "\\U+005C"}
METRES, CROSS = 6, 3  # values of $INSUNITS and $PDMODE
XDATA_TEXT, XDATA_INTEGER = 1000, 1071  # group codes


def write_dxf(manifest: Manifest, assets: Assets, path: Path) -> None:
    drawing = ezdxf.new(VERSION, units=METRES)  # type: ignore[attr-defined]
    drawing.appids.add(APPLICATION)
    drawing.header.custom_vars.append("Twin", stamp(manifest))
    drawing.header.custom_vars.append("CRS", printable(manifest.crs.name) if manifest.crs else "local")
    drawing.header["$PDMODE"], drawing.header["$PDSIZE"] = CROSS, TEXT_HEIGHT
    drawn = features(assets)
    for feature in drawn:
        _draw(drawing, feature, assets)
    if drawn:  # so that it opens on the railway, not at the map's origin
        points = np.vstack([feature.line or [feature.position] for feature in drawn])
        low, high = points.min(axis=0), points.max(axis=0)
        drawing.modelspace().reset_extents(low.tolist(), high.tolist())
        drawing.set_modelspace_vport(float(np.linalg.norm(high - low)) + 1, ((low + high) / 2)[:2].tolist())
    _save(drawing, manifest, path)


def _draw(drawing: Drawing, feature: Feature, assets: Assets) -> None:
    """Add the feature's line or point, its rails or body, and its name, each with the asset's id and date as XDATA."""
    asset, space = feature.asset, drawing.modelspace()
    colour = None if isinstance(asset, Track) else assets.classes[asset.type].colour
    label = NOT_IN_LAYER_NAMES.sub("_", printable(str(feature.row["class"])))[:MAX_TEXT].strip() or "0"

    def layer(name: str, rgb: tuple[float, float, float] | None = None) -> dict[str, str]:
        if name not in drawing.layers:
            added = drawing.layers.add(name)
            if rgb:
                added.rgb = (round(255 * rgb[0]), round(255 * rgb[1]), round(255 * rgb[2]))
        return {"layer": name}

    own, line = layer(label, colour), feature.line
    if len(line) > 2:  # each vertex is an entity of its own, and costs as much
        line = [line[i] for i in simplify(np.array([line]), TOLERANCE)]
    entities: list[DXFGraphic] = [
        space.add_polyline3d(line, dxfattribs=own) if line else space.add_point(feature.position, own)
    ]
    if isinstance(asset, Track):
        rails = rail_tops(asset).round(DECIMALS).tolist()
        entities += [space.add_polyline3d(rail, dxfattribs=layer(RAILS)) for rail in rails]
    elif asset.body and feature.row["list"] != "wires":
        points, triangles = body_mesh(asset.body)
        mesh = space.add_mesh(layer(f"{label} body", colour))
        with mesh.edit_data() as data:
            data.vertices, data.faces = points.round(DECIMALS).tolist(), triangles.tolist()
        entities.append(mesh)
    name = printable(asset.name)[:MAX_TEXT]
    if not feature.line or np.ptp(np.array(feature.line)[:, :2], axis=0).max() >= MIN_LABELLED_LENGTH:
        text = CODES.sub(lambda match: ESCAPES[match[0]], name)
        style = layer(NAMES) | {"insert": feature.position}
        entities.append(space.add_text(text, height=TEXT_HEIGHT, dxfattribs=style))
    xdata = [(XDATA_INTEGER, feature.row["number"]), (XDATA_TEXT, asset.id), (XDATA_TEXT, name)]
    if day := feature.row["date"]:
        xdata.append((XDATA_TEXT, str(day)))
    for entity in entities:
        entity.set_xdata(APPLICATION, xdata)


def _save(drawing: Drawing, manifest: Manifest, path: Path) -> None:
    """`Drawing.write`, but with the survey's date and the twin's id in place of the clock and random GUIDs."""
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
