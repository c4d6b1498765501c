"""A study of long-axis cines of a beating heart, with its truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.core.arrays import Floats, Points
from chordae.core.grid import Grid
from chordae.core.image import Image, Timing
from chordae.core.long_axis import VIEW_POINTS
from chordae.core.study import Recognition, Series, Study
from chordae.simulate import bright_blood
from chordae.simulate.patient import Moment, Patient
from chordae.simulate.slabs import crossings, plane
from chordae.simulate.truth import ring_sizes
from chordae.simulate.variation import Variation

FIELD_OF_VIEW_MM = 250.0
DOWN_THE_SCREEN = np.array([0.0, 0.3, -1.0])


@dataclass(frozen=True, eq=False)
class SimulatedLongAxes:
    views: dict[str, Image]
    points: dict[str, Points]
    """(the view's frames, 1, 3): where the annulus passes through the middle of each slice, as the image shows it."""
    truth: dict[str, float]
    """By the names of the mitral analysis's measurements. Area and perimeter are the whole ring's, not an ellipse's."""
    variation: Variation

    @property
    def study(self) -> Study:
        """The views as a reader would list them, without the round trip through files."""
        found = Recognition("long-axis cine", "It is simulated.")
        return Study(
            tuple(
                Series(
                    str(number),
                    replace(found, view=name),
                    (one.frame_count, *one.grid.shape),
                    partial(self.views.__getitem__, name),
                    "MR",
                )
                for number, (name, one) in enumerate(self.views.items(), start=1)
            )
        )

    def save(self, folder: Path) -> Path:
        """As DICOM."""
        from chordae.simulate import dicom

        for number, image in enumerate(self.views.values(), start=1):
            dicom.save((data for frame in dicom.export(image, number) for data in frame), folder)
        return folder


def simulate_long_axes(
    seed: int,
    frames: int | Mapping[str, int] = 25,
    views: Sequence[str] = tuple(VIEW_POINTS),
    planning_error: float = 1.0,
    breath_hold_mm: float = 1.0,
    patient: Patient | None = None,
    **overrides: Any,
) -> SimulatedLongAxes:
    """Simulate `views`, of which `right-heart` may be one, each with its own breath-hold and heart rate.

    A `planning_error` of 1 misses the valve's centre and the apex by about 1.5 mm, and the angle by 6°. The heart
    shifts by about `breath_hold_mm` between views. `overrides` fix single fields of `Variation`, unless a `patient`
    who is already made is given.
    """
    patient = patient or Patient(seed, **overrides)
    at = cache(patient.at)
    images = {}
    points: dict[str, Points] = {}
    excursions: dict[str, float] = {}
    for view in views:
        random = np.random.default_rng([seed, *view.encode()])
        count = frames if isinstance(frames, int) else frames[view]
        phases = np.array([0, patient.variation.end_systole]) if count == 2 else np.arange(count) / count
        moments = [at(phase) for phase in phases.tolist()]
        plan, pixel_mm = patient.plan(view, random, planning_error), random.uniform(1.2, 1.9)
        centre = plan.centre + np.cross(plan.normal, random.normal(0, 12, 3))
        grid = plane(
            centre, DOWN_THE_SCREEN, plan.normal, round(FIELD_OF_VIEW_MM / pixel_mm), pixel_mm, random.uniform(6, 8)
        )
        # The scanner's plane stays where it was planned, and the heart moves.
        shift = random.normal(0, breath_hold_mm * np.array([0.25, 0.4, 1.0]))
        in_heart = Grid.from_axes(grid.shape, grid.affine[:3, 3] - shift, grid.affine[:3, :3].T)
        beat_ms = patient.variation.beat_ms * random.uniform(0.95, 1.05)
        timing = Timing(Timing.assumed(count).coverage, phases, phases * beat_ms, beat_ms)
        images[view] = replace(
            Image.from_array(_film(patient, moments, in_heart, seed, random), grid, timing), modality="MR"
        )
        if view in VIEW_POINTS:
            pairs = np.array([crossings(moment.ring, in_heart) for moment in moments])
            pairs = np.take_along_axis(pairs, np.argsort(-pairs @ plan.first)[..., None], axis=1)
            points |= {name: pairs[:, side, None] + shift for side, name in enumerate(VIEW_POINTS[view])}
            excursions |= _excursions(view, pairs, at(0.0))
    return SimulatedLongAxes(images, points, _truth(excursions, at(0.0).ring), patient.variation)


def _film(patient: Patient, moments: list[Moment], grid: Grid, seed: int, random: np.random.Generator) -> Floats:
    # One scanner and one patient give every view the same contrast.
    sequence = bright_blood.Sequence(grid.shape[1:], np.random.default_rng([seed, 3]))
    frames = [sequence.image(*patient.slab(moment, grid).shares(), random) for moment in moments]
    return np.rint(400 * np.array(frames)[:, None]).astype(np.int16)


def _excursions(view: str, pairs: Points, first: Moment) -> dict[str, float]:
    """Along the line from the ring's centre to the apex, between the R wave and the frame of greatest descent."""
    descent = (pairs - pairs[0]) @ unit(first.apex - first.ring.mean(axis=0))
    deepest = descent[descent.mean(axis=1).argmax()].tolist()
    return {name.replace(view, "mapse"): value for name, value in zip(VIEW_POINTS[view], deepest, strict=True)}


def _truth(excursions: dict[str, float], ring: Points) -> dict[str, float]:
    sizes = ring_sizes({"mitral_posterior": ring[None], "aortic_annulus": ring[None]})
    whole = {f"mitral_ellipse_{name}": float(sizes[f"mitral_d_{name}"][0]) for name in ("area", "perimeter")}
    return whole | excursions | ({"mapse": float(np.mean(list(excursions.values())))} if excursions else {})
