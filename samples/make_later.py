"""Writes the sample's second survey into a new folder: python samples/make_later.py samples/later

It has a slew, a settlement, lost ballast, a new tree and a new cabinet, lacks the signal, and lies 4 cm off.
"""

import sys

from twin.simulate import SCENES
from twin.simulate.later import usual_changes
from twin.simulate.scenes import Site

ORIGIN = 500_277, 6_681_481, 120.0  # of samples/survey

junction = SCENES["junction"]
later = usual_changes(junction.make(Site(junction.length, 0, 1.435, ORIGIN, None)))
later.survey(sys.argv[1], density=260, crs="EPSG:25832", labels=False)
