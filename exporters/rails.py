"""Where a track's rails run, as lines."""

import numpy as np

from exporters.bodies import thin
from ontology.alignment import Floats
from ontology.model import Track

TOLERANCE = 0.001  # m that a line may lie from the measured rail top, where vertices are left out


def rail_tops(track: Track) -> Floats:
    """(2, n, 3): the middle of the left and of the right rail's running surface."""
    centre, cant = np.array(track.centreline), np.array(track.cant)
    east, north = np.gradient(centre[:, :2], axis=0).T
    heading, apart = np.arctan2(north, east), np.sqrt((np.array(track.gauge) + track.head_width) ** 2 - cant**2)
    across = np.column_stack([-np.sin(heading) * apart, np.cos(heading) * apart, cant])
    tops = np.stack([centre + across / 2, centre - across / 2])
    return tops[:, thin(tops, TOLERANCE)]
