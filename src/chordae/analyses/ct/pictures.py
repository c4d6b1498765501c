"""Long-axis and en-face cuts through both valves, with the rings drawn on them."""

import numpy as np

from chordae.algorithms.alignment import axes_about, plane_normal, unit
from chordae.algorithms.loops import zero_crossings
from chordae.algorithms.sampling import nearest, sample
from chordae.analyses.ct.blood import AIR_HU
from chordae.analyses.ct.root import HINGES
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.image import Image
from chordae.core.views import Cut, Overlay
from chordae.measure.rings import closed_path

PIXELS = 224
MITRAL, AORTIC = "Mitral annulus", "Aortic annulus"


def _crossings(ring: Points, centre: Vector, normal: Vector) -> Points:
    """Where a closed ring passes through a plane."""
    return zero_crossings(ring, (ring - centre) @ normal)


def valve_cuts(anatomy: Anatomy, scan: Image) -> list[Cut]:
    """Long-axis cuts stay still, so that the base is seen to move; en-face cuts follow their valve."""
    points, count = anatomy.points, scan.frame_count
    mitral, aortic, posterior = points["mitral_annulus"], points["aortic_annulus"], points["mitral_posterior"]
    base, root, apex = (points[name].mean(axis=(0, 1)) for name in ("mitral_annulus", "aortic_annulus", "apex"))
    blood = float(
        np.median(nearest(scan.read(0), scan.grid, np.linspace(mitral[0].mean(axis=0), aortic[0].mean(axis=0))))
    )
    window = (-0.35 * blood, 1.5 * blood) if blood > 100 else (-150, 350)

    def cut(
        title: str, centres: Points, axes: Floats, width: float, drawn: list[tuple[str, list[Points], bool]]
    ) -> Cut:
        """`axes` are each frame's directions to the right of the picture and down it."""
        centres, axes = np.broadcast_to(centres, (count, 3)), np.broadcast_to(axes, (count, 2, 3))
        pixel, middle = width / PIXELS, (PIXELS - 1) / 2
        offsets = (np.moveaxis(np.indices((PIXELS, PIXELS))[::-1], 0, -1) - middle) * pixel
        hu = np.array([sample(scan.read(n), scan.grid, centres[n] + offsets @ axes[n], AIR_HU) for n in range(count)])
        overlays = [
            Overlay(name, [[(paths[n] - centres[n]) @ axes[n].T / pixel + middle] for n in range(count)], dots)
            for name, paths, dots in drawn
        ]
        grey = np.clip((hu - window[0]) * (255 / (window[1] - window[0])), 0, 255).astype(np.uint8)
        return Cut(title, grey, pixel, overlays)

    def long_axis(title: str, centre: Vector, right: Vector, down: Vector, width: float) -> Cut:
        normal = np.cross(right, down)
        rings = [
            (name, [_crossings(ring, centre, normal) for ring in track], True)
            for name, track in ((MITRAL, mitral), (AORTIC, aortic))
        ]
        return cut(title, centre, np.stack([right, down]), width, rings)

    def facing(rings: Points, others: Points) -> Floats:
        """Seen from the ventricle, with the other valve's side up for the mitral valve and down for the aortic."""
        frames = [
            axes_about(plane_normal(ring, apex), other.mean(axis=0) - ring.mean(axis=0))
            for ring, other in zip(rings, others, strict=True)
        ]
        return np.array(frames)[:, [1, 0]] * (-1 if rings is posterior else 1)

    length = float(np.linalg.norm(apex - base))
    toward_aorta, sideways, down = axes_about(apex - base, root - base)
    root_axes = axes_about(unit(np.mean([plane_normal(ring, apex) for ring in aortic], axis=0)), base - root)
    mitral_width, aortic_width = (float(np.linalg.norm(np.ptp(ring[0], axis=0))) for ring in (mitral, aortic))
    hinges = (
        [("Hinges", list(np.concatenate([points[name] for name in HINGES], axis=1)), True)]
        if HINGES[0] in points
        else []
    )
    return [
        long_axis("Three-chamber", base + 0.25 * length * down + 8 * toward_aorta, toward_aorta, down, 1.8 * length),
        long_axis("Through the mitral commissures", base + 0.25 * length * down, sideways, down, 1.8 * length),
        cut(
            "Mitral annulus, en face",
            posterior.mean(axis=1),
            facing(posterior, aortic),
            1.5 * mitral_width,
            [
                (MITRAL, [closed_path(ring) for ring in mitral], False),
                ("Trigone line", list(posterior[:, [0, -1]]), False),
            ],
        ),
        long_axis("Aortic root, sagittal", root, -root_axes[0], root_axes[2], 1.9 * aortic_width),
        long_axis("Aortic root, coronal", root, root_axes[1], root_axes[2], 1.9 * aortic_width),
        cut(
            "Aortic annulus, en face",
            aortic.mean(axis=1),
            facing(aortic, mitral),
            1.5 * aortic_width,
            [(AORTIC, [closed_path(ring) for ring in aortic], False), *hinges],
        ),
    ]
