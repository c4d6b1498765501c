"""How firmly the model keeps a valve's shape. The weights stand beside the overlap, which is about -1 at best."""

from dataclasses import dataclass

import numpy as np

from chordae.core.arrays import Floats

VALIDITY = 1e-3
LEAST_RADIUS_MM = 0.25


@dataclass(frozen=True)
class Prior:
    drape: float
    """The stiffness at which the draping of the first sheet ends."""
    outlier_mm: float
    """A voxel this far from that sheet pulls on it with half its weight."""
    bending: float
    swelling: float
    """Like `bending`, for the radius."""
    free_edge: float
    attachment: float

    @property
    def drape_stiffnesses(self) -> Floats:
        return np.geomspace(3, self.drape, 12)

    @property
    def stiffness(self) -> Floats:
        """For x, y, z and R."""
        return np.array([self.bending] * 3 + [self.swelling])


SUPPLE = Prior(drape=0.03, outlier_mm=np.inf, bending=0.05, swelling=0.5, free_edge=2e-3, attachment=4e-3)
"""For a user's label map, whose detail is meant."""
FIRM = Prior(drape=0.3, outlier_mm=2.0, bending=0.5, swelling=5.0, free_edge=1e-2, attachment=2e-2)
"""For fused probabilities, whose notches and spurs are errors."""
