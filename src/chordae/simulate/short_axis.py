"""Short-axis cine and late enhancement of a beating heart, with their truth."""

from dataclasses import dataclass, replace

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.core.arrays import Floats, Integers
from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.core.labels import Label
from chordae.simulate.bright_blood import Sequence
from chordae.simulate.enhancement import enhance, reconstruct, signal_from_cine
from chordae.simulate.lesions import draw_lesion
from chordae.simulate.long_axis import DOWN_THE_SCREEN
from chordae.simulate.patient import Patient
from chordae.simulate.slabs import plane
from chordae.simulate.tissues import Tissue

PIXELS, PIXEL_MM, SLICE_MM = 128, 1.5, 9.0
MUSCLE_G_PER_ML = 1.05
MID_DIASTOLE = 0.75
PARTS = {
    Label.LV: [Tissue.LV, Tissue.TRABECULA],
    Label.MYOCARDIUM: [Tissue.MYOCARDIUM],
    Label.RV: [Tissue.RV],
}


@dataclass(frozen=True, eq=False)
class SimulatedStack:
    image: Image
    truth: dict[str, float]
    """By the names of its analysis's measurements."""


def simulate_cine(patient: Patient, seed: int, frames: int) -> SimulatedStack:
    """Evenly spaced phases of one beat; two frames are end-diastole and end-systole.

    The true volumes count each pixel's share of a tissue, and so follow the valves' planes through a slice.
    """
    variation, slices, random = patient.variation, _plan(patient), np.random.default_rng([seed, 5])
    phases = np.array([0, variation.end_systole]) if frames == 2 else np.arange(frames) / frames
    grid, images, volumes = _joined(slices), [], []
    for phase in phases.tolist():
        image, shares = _scan(patient, phase, slices, seed, random)
        images.append(np.rint(400 * image).astype(np.int16))
        volumes.append(shares.sum(axis=(1, 2, 3), dtype=float) * grid.voxel_volume / 1000)
    timing = Timing(Timing.assumed(frames).coverage, phases, phases * variation.beat_ms, variation.beat_ms)
    scan = replace(Image.from_array(np.array(images), grid, timing), modality="MR")
    left, wall, right = np.transpose(volumes)
    return SimulatedStack(scan, _true_function(left, wall, right, timing))


def simulate_scar(patient: Patient, seed: int) -> SimulatedStack:
    """A phase-sensitive stack in mid diastole, with an infarct."""
    slices, random = _plan(patient), np.random.default_rng([seed, 6])
    grid = _joined(slices)
    cine, shares = _scan(patient, MID_DIASTOLE, slices, seed, random)
    labels: Integers = np.argmax([1 - shares.sum(axis=0), *shares], axis=0).astype(np.uint8)
    lesion = draw_lesion(labels, grid.spacing, "infarct", random)
    signal = enhance(signal_from_cine(cine, labels, grid.spacing, random), lesion, grid.spacing, random)
    voxels = np.rint(400 * reconstruct(signal, grid.spacing, False, 0.08, random)).astype(np.int16)
    grams, wall = grid.voxel_volume / 1000 * MUSCLE_G_PER_ML, np.count_nonzero(labels == Label.MYOCARDIUM)
    truth = {"lv_mass": float(wall * grams)}
    for name, endings, part in (("scar", ("", "_nsd", "_fwhm"), lesion.scar), ("no_reflow", ("",), lesion.no_reflow)):
        for ending in endings:
            truth[f"{name}_mass{ending}"] = float(part.sum() * grams)
            truth[f"{name}_percent{ending}"] = float(100 * part.sum() / wall)
    return SimulatedStack(replace(Image.from_array(voxels[None], grid), modality="MR"), truth)


def _plan(patient: Patient) -> list[Grid]:
    """Slices without gaps, from the base to the apex, that hold the whole of both ventricles at the R wave."""
    moment = patient.at(0.0)
    valve = moment.ring.mean(axis=0)
    to_apex = unit(moment.apex - valve)
    depths = np.arange(-4.5 * SLICE_MM, np.linalg.norm(moment.apex - valve) + 3 * SLICE_MM, SLICE_MM)
    slices = [plane(valve + depth * to_apex, DOWN_THE_SCREEN, to_apex, PIXELS, PIXEL_MM, SLICE_MM) for depth in depths]
    held = np.flatnonzero([np.isin(patient.slab(moment, grid).layers, list(PARTS)).any() for grid in slices])
    return slices[held[0] : held[-1] + 1]


def _joined(slices: list[Grid]) -> Grid:
    first = slices[0]
    return Grid.from_axes((len(slices), PIXELS, PIXELS), first.affine[:3, 3], first.affine[:3, :3].T)


def _scan(
    patient: Patient, phase: float, slices: list[Grid], seed: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """A bright-blood stack, and each of `PARTS`' share of its voxels."""
    moment, sequence = patient.at(phase), Sequence((PIXELS, PIXELS), np.random.default_rng([seed, 3]))
    cut = [patient.slab(moment, grid).shares() for grid in slices]
    shares = [[tissues[part].sum(axis=0) for tissues, _ in cut] for part in PARTS.values()]
    return np.array([sequence.image(*one, random) for one in cut]), np.array(shares)


def _true_function(left: Floats, wall: Floats, right: Floats, timing: Timing) -> dict[str, float]:
    """Both ventricles are read where the left one is fullest and emptiest."""
    full, empty = left.argmax(), left.argmin()
    values = {"lv_mass": wall[full] * MUSCLE_G_PER_ML}
    for side, volumes in (("lv", left), ("rv", right)):
        if timing.shows_function:
            values |= {f"{side}_edv": volumes[full], f"{side}_esv": volumes[empty]}
            values |= {f"{side}_sv": volumes[full] - volumes[empty]}
            values |= {f"{side}_ef": 100 * (1 - volumes[empty] / volumes[full])}
        else:
            values[f"{side}_volume"] = volumes[full]
    return {name: float(value) for name, value in values.items()}
