"""What the CT analysis keeps between its two steps."""

from dataclasses import dataclass, field

import numpy as np

from chordae.analyses.ct.wall import Wall
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Floats
from chordae.core.labels import Label


@dataclass(eq=False, kw_only=True)
class Heart(Anatomy):
    roots: list[Wall] = field(default_factory=list)
    """Each frame's traced aortic root, in which moved hinges cut a new ring. A label map gives none."""
    size: float = 1.0
    """Relative to the shape model's mean."""
    cut_off: set[Label] = field(default_factory=set)

    def volumes(self, chamber: Label) -> Floats:
        """In mL, for each frame."""
        voxels = np.array([np.count_nonzero(labels == chamber.value) for labels in self.labels])
        return voxels * self.grid.voxel_volume / 1000
