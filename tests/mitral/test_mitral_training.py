"""The simulated slices that the network learns from."""

import numpy as np

from chordae.core.long_axis import HINGE_LABELS
from chordae.simulate.tissues import Tissue
from training.mitral_data import SLAB_PIXEL_MM, simulated_samples


def test_hinges_lie_where_ventricle_atrium_and_wall_meet_and_have_the_right_names():
    samples = simulated_samples(4002)
    assert {tuple(sample.hinges) for sample in samples} == {(), HINGE_LABELS[:2], HINGE_LABELS[2:4], HINGE_LABELS[4:]}
    for sample in samples:
        shares = sample.slab.shares()[0]

        def distance(tissues, hinge, shares=shares):
            return np.linalg.norm(np.argwhere(shares[tissues].sum(axis=0) > 0.3) - hinge, axis=1).min() * SLAB_PIXEL_MM

        for hinge in sample.hinges.values():
            assert max(distance([Tissue.LV], hinge), distance([Tissue.LA], hinge)) < 3
        for first, beside in ((HINGE_LABELS[2], [Tissue.AORTA]), (HINGE_LABELS[4], [Tissue.RV, Tissue.RA])):
            if first in sample.hinges:
                assert distance(beside, sample.hinges[first]) < distance(beside, sample.hinges[first + 1]) - 10
