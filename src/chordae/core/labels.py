"""The values in heart label maps."""

from enum import IntEnum


class Label(IntEnum):
    BACKGROUND = 0
    LV = 1
    MYOCARDIUM = 2
    RV = 3
    LA = 4
    RA = 5
    AORTA = 6
    PULMONARY_ARTERY = 7
    OTHER_WALL = 8
    SCAR = 9
    NO_REFLOW = 10
