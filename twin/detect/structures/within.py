"""Links shapes to the structures that they lie in, so that rules can tell a part of one from an asset."""

import numpy as np

from ontology.detections import Detection
from twin.detect.structures.measures import VERTEX
from twin.geometry.pairing import subdivided
from twin.geometry.track_frame import TrackFrame

MARGIN = 0.4  # m around a structure that still belong to it: steps, gussets, and the error of a fit to a part
PARTS = {  # by a structure's shape, those that its parts may pass for
    "Bulk": {"Ledge", "Roof", "Screen", "Cable"},
    "Framework": {"Pole", "Arm", "Beam", "Head", "Screen", "Cable", "Deck"},
    "Cover": {"Arm", "Screen"},
    "Roof": {"Pole"},
    "Screen": {"Cable"},
}


def link_within(detections: list[Detection]) -> None:
    """Link by `liesWithin` each detection whose body lies mostly inside structures, in plan. A cable may pass over.

    A structure is as wide as its `width` about its `path`. One cable may run along the roofs of several trains.
    """
    for shape, kinds in PARTS.items():
        wholes = [each for each in detections if each.shape == shape]
        parts = [each for each in detections if wholes and each.shape in kinds]
        if not parts:
            continue
        axes = [np.array(part.body[0].axis) for part in parts]
        points, owners = np.vstack(axes), np.arange(len(parts)).repeat([len(axis) for axis in axes])
        cables = np.array([part.shape == "Cable" for part in parts])[owners]
        held, keys = np.zeros(len(points), bool), [list[str]() for _ in parts]
        for whole in wholes:
            half, line = float(whole.facts.get("width", 0)) / 2 + MARGIN, subdivided(np.array(whole.path), VERTEX)
            frame = TrackFrame(line).widened(half + 2 * VERTEX, (MARGIN, MARGIN))
            near = np.flatnonzero(((points[:, :2] > frame.bounds[0]) & (points[:, :2] < frame.bounds[1])).all(1))
            _, left, up = frame.locate(points[near])
            inside = near[(abs(left) < half) & ~(cables[near] & (up > float(whole.facts.get("height", 0)) + MARGIN))]
            held[inside] = True
            for owner in np.unique(owners[inside]):
                keys[owner].append(whole.key)
        for owner in np.flatnonzero(2 * np.bincount(owners, held) > np.bincount(owners)):
            parts[owner].links.setdefault("liesWithin", []).extend(keys[owner])
