"""What both methods give: contours on the stack, or a refusal."""

from dataclasses import dataclass

from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Mask
from chordae.core.errors import Refusal
from chordae.measure.stack import Stack


@dataclass(eq=False, kw_only=True)
class Contours(Anatomy):
    """What a method found, with the stack that it looked at, so that the pictures need not read the scan again."""

    stack: Stack
    blood: Mask | None = None
    """The cavity without its papillary muscles, in the stack's order."""


def no_ventricle() -> Refusal:
    return Refusal(
        "No left ventricle was found that could be trusted. Check that this is a bright-blood short-axis cine stack; "
        "if it is, place lv_seed in the cavity with --points, or give contours with --labels."
    )
