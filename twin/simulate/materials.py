"""What surfaces are made of, and how much of a near-infrared laser's light each returns."""

from enum import IntEnum, unique


@unique
class Material(IntEnum):
    """Each value is the mean intensity, of 255, which is about the reflectance.

    Only ratios matter. A rail's head is a little darker than ballast, and with its groove it darkens a spot of 0.4 m
    on paving by some 15 %. A wheel path darkens asphalt as much, so that it can be taken for a rail.
    """

    WATER = 8
    SOLAR_PANEL = 14
    WIRE = 22
    ROOFING_FELT = 30
    GROOVE = 36
    WHEEL_PATH = 41
    ASPHALT = 48
    TIMBER = 50
    RAIL_HEAD = 56
    BALLAST = 58
    WET_SOIL = 60
    RUST = 62
    STEEL = 70
    PAVING = 78
    SOIL = 80
    LEAVES = 85
    GRAVEL = 90
    CONCRETE = 94
    ROOF_TILE = 105
    GRASS = 120
    SHEET_METAL = 130
    PAINT = 170
