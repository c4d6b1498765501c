"""Simulated short-axis stacks through the base. The public sets hardly reach the atria, and clinical stacks do."""

import numpy as np
from skimage.morphology import convex_hull_image

from chordae.core.labels import Label
from chordae.simulate.bright_blood import Sequence
from chordae.simulate.patient import Patient
from chordae.simulate.shapes import unit
from chordae.simulate.slabs import plane
from chordae.simulate.tissues import Tissue
from training.network.data import Stack

FIRST_SEED = 200_000
PIXELS, PIXEL_MM, THICKNESS_MM = 176, 1.3, 8.0
SLICES, SLICE_MM = 7, 9.0
UNCLEAR_MM = 6.0
"""Nearer the valve's plane than this, the experts' habits decide and the simulator has nothing to teach."""
ATRIAL_WEIGHT, VENTRICULAR_WEIGHT = 0.5, 0.4


def basal_stacks(seed: int) -> list[Stack]:
    """One patient in diastole and systole. Ventricular slices are shown too, lest the simulated look mean atrium."""
    patient, random = Patient(FIRST_SEED + seed), np.random.default_rng(seed)
    stacks = []
    for phase in (0.0, patient.variation.end_systole):
        moment = patient.at(phase)
        valve = moment.ring.mean(axis=0)
        to_apex = unit(unit(moment.apex - valve) + random.normal(0, 0.06, 3))
        depths = (np.arange(SLICES) - SLICES / 2 + random.random()) * SLICE_MM
        down, sequence = unit(random.normal(size=3)), Sequence((PIXELS, PIXELS), random)
        grids = [plane(valve + depth * to_apex, down, to_apex, PIXELS, PIXEL_MM, THICKNESS_MM) for depth in depths]
        shares = [patient.slab(moment, grid).shares() for grid in grids]
        image = np.stack([sequence.image(*share, random) for share in shares]).astype(np.float32)
        labels = np.zeros(image.shape, np.uint8)
        for index in np.flatnonzero(depths > UNCLEAR_MM):
            if (blood := shares[index][0][Tissue.LV] > 0.5).any():
                labels[index][convex_hull_image(blood, offset_coordinates=False)] = Label.LV
        spacing = (SLICE_MM, PIXEL_MM, PIXEL_MM)
        left = (int(Label.LV), int(Label.MYOCARDIUM))
        stacks.append(Stack(image, labels, spacing, left, ATRIAL_WEIGHT * (depths < -UNCLEAR_MM)))
        stacks.append(Stack(image, labels, spacing, left[:1], VENTRICULAR_WEIGHT * (depths > 2 * UNCLEAR_MM)))
    return stacks
