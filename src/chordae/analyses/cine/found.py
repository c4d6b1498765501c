"""What both methods give: contours on the stack."""

from dataclasses import dataclass

from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Mask
from chordae.measure.stack import Stack


@dataclass(eq=False, kw_only=True)
class Contours(Anatomy):
    """What a method found, with the stack that it looked at, so that the pictures need not read the scan again."""

    stack: Stack
    blood: Mask | None = None
    """The cavity without its papillary muscles, in the stack's order."""
