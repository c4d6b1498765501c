"""Long-axis and en-face cuts through both valves, with the rings drawn on them."""

from functools import partial

import numpy as np

from chordae.algorithms.alignment import axes_about, plane_normal
from chordae.algorithms.loops import zero_crossings
from chordae.algorithms.patches import Patch
from chordae.algorithms.sampling import nearest, sample_lines
from chordae.analyses.ct.blood import AIR_HU
from chordae.analyses.ct.root import HINGES
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.image import Image
from chordae.core.views import Cut, Overlay
from chordae.measure.rings import closed_path

PIXELS = 224
UNENHANCED_WINDOW = (-150, 350)
"""For given labels, which may come with a scan without contrast."""
MITRAL, AORTIC = "Mitral annulus", "Aortic annulus"
Drawn = list[tuple[str, list[Points], bool]]
"""Overlays: each one's name, its path in every frame, and whether that is shown as dots."""


def _window(scan: Image, mitral: Points, aortic: Points) -> tuple[float, float]:
    """From the blood between the two valves."""
    blood = float(np.median(nearest(scan.read(0), scan.grid, np.linspace(mitral.mean(axis=0), aortic.mean(axis=0)))))
    return (-0.35 * blood, 1.5 * blood) if blood > 100 else UNENHANCED_WINDOW


def _cut(
    scan: Image, window: tuple[float, float], title: str, centres: Points, axes: Floats, width: float, drawn: Drawn
) -> Cut:
    """`axes` are the directions to the right of the picture and down it, for all frames or for each."""
    count, pixel = scan.frame_count, width / PIXELS
    centres, axes = np.broadcast_to(centres, (count, 3)), np.broadcast_to(axes, (count, 2, 3))
    patches = [Patch(centre, own[::-1], PIXELS, pixel) for centre, own in zip(centres, axes, strict=True)]
    grey, steps = np.empty((count, PIXELS, PIXELS), np.uint8), np.arange(PIXELS)
    for n, patch in enumerate(patches):
        left_edge = patch.to_world(np.outer(steps, [1, 0]))
        hu = sample_lines(scan.read(n), scan.grid, left_edge, patch.axes[1], pixel * steps, AIR_HU)
        grey[n] = np.clip((hu - window[0]) * (255 / (window[1] - window[0])), 0, 255)
    overlays = [
        Overlay(name, [[patch.from_world(path)[:, ::-1]] for patch, path in zip(patches, paths, strict=True)], dots)
        for name, paths, dots in drawn
    ]
    return Cut(title, grey, pixel, overlays)


def _facing(rings: Points, others: Points, apex: Vector) -> Floats:
    """Each frame's right and down for a ring seen from the ventricle, with the other valve's side down."""
    toward = others.mean(axis=1) - rings.mean(axis=1)
    return np.array(
        [axes_about(plane_normal(ring, apex), way)[[1, 0]] for ring, way in zip(rings, toward, strict=True)]
    )


def valve_cuts(points: dict[str, Points], scan: Image) -> list[Cut]:
    """Long-axis cuts stay still, so that the base is seen to move; en-face cuts follow their valve."""
    mitral, aortic, posterior = points["mitral_annulus"], points["aortic_annulus"], points["mitral_posterior"]
    base, root, apex = (points[name].mean(axis=(0, 1)) for name in ("mitral_annulus", "aortic_annulus", "apex"))
    cut = partial(_cut, scan, _window(scan, mitral[0], aortic[0]))

    def long_axis(title: str, centre: Vector, right: Vector, down: Vector, width: float) -> Cut:
        normal = np.cross(right, down)
        crossings = [
            (name, [zero_crossings(ring, (ring - centre) @ normal) for ring in rings], True)
            for name, rings in ((MITRAL, mitral), (AORTIC, aortic))
        ]
        return cut(title, centre, np.stack([right, down]), width, crossings)

    length = float(np.linalg.norm(apex - base))
    toward_aorta, sideways, down = axes_about(apex - base, root - base)
    root_axes = axes_about(np.mean([plane_normal(ring, apex) for ring in aortic], axis=0), base - root)
    mitral_width, aortic_width = (float(np.linalg.norm(np.ptp(ring[0], axis=0))) for ring in (mitral, aortic))
    on_mitral: Drawn = [
        (MITRAL, list(map(closed_path, mitral)), False),
        ("Trigone line", list(posterior[:, [0, -1]]), False),
    ]
    on_aortic: Drawn = [(AORTIC, list(map(closed_path, aortic)), False)]
    if HINGES[0] in points:
        on_aortic.append(("Hinges", list(np.concatenate([points[name] for name in HINGES], axis=1)), True))
    aorta_up = -_facing(posterior, aortic, apex)
    return [
        long_axis("Three-chamber", base + 0.25 * length * down + 8 * toward_aorta, toward_aorta, down, 1.8 * length),
        long_axis("Through the mitral commissures", base + 0.25 * length * down, sideways, down, 1.8 * length),
        cut("Mitral annulus, en face", posterior.mean(axis=1), aorta_up, 1.5 * mitral_width, on_mitral),
        long_axis("Aortic root, sagittal", root, -root_axes[0], root_axes[2], 1.9 * aortic_width),
        long_axis("Aortic root, coronal", root, root_axes[1], root_axes[2], 1.9 * aortic_width),
        cut(
            "Aortic annulus, en face", aortic.mean(axis=1), _facing(aortic, mitral, apex), 1.5 * aortic_width, on_aortic
        ),
    ]
