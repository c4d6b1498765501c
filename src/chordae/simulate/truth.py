"""The true values of the CT analysis's measurements.

These formulas are kept apart from `chordae.measure` on purpose: a fault there must not cancel out here.
"""

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.image import Timing

MID_TO_LATE_DIASTOLE = (0.6, 0.9)


def ring_sizes(points: dict[str, Points]) -> dict[str, Floats]:
    """Each frame's projected areas and perimeters. The D is closed by a straight line between the trigones."""
    sizes = {}
    for name, key in (("mitral_d", "mitral_posterior"), ("aortic_annulus", "aortic_annulus")):
        flat = np.array([(ring - ring.mean(axis=0)) @ _axes(ring)[:2].T for ring in points[key]])
        following = np.roll(flat, -1, axis=1)
        sizes[f"{name}_area"] = (
            np.abs(np.sum(flat[..., 0] * following[..., 1] - flat[..., 1] * following[..., 0], axis=1)) / 2
        )
        sizes[f"{name}_perimeter"] = np.linalg.norm(following - flat, axis=-1).sum(axis=1)
    return sizes


def true_values(
    points: dict[str, Points],
    lv_volumes: Floats,
    la_volumes: Floats,
    sizes: dict[str, Floats],
    timing: Timing,
    phases: Floats,
) -> dict[str, float]:
    """Aortic sizes are from the frame with the largest ring, and mitral ones from the largest in late diastole."""
    late = (phases >= MID_TO_LATE_DIASTOLE[0]) & (phases <= MID_TO_LATE_DIASTOLE[1] + 1e-9)
    frames = {
        "aortic": sizes["aortic_annulus_area"].argmax(),
        "mitral": np.argmax(sizes["mitral_d_area"] * late) if late.any() else 0,
    }
    values = {name: float(curve[frames[name.split("_")[0]]]) for name, curve in sizes.items()}
    values["la_volume"] = float(la_volumes.max())
    if not timing.shows_function:
        return values | {"lv_volume": float(lv_volumes[0])}
    full, empty = float(lv_volumes.max()), float(lv_volumes.min())
    lengths = np.linalg.norm(points["mitral_posterior"].mean(axis=1) - points["apex"][:, 0], axis=1)
    return values | {
        "la_min_volume": float(la_volumes.min()),
        "lv_edv": full,
        "lv_esv": empty,
        "lv_sv": full - empty,
        "lv_ef": 100 * (1 - empty / full),
        "lv_long_axis_strain": float(100 * (lengths.min() / lengths.max() - 1)),
        "mapse": _excursion(points["mitral_posterior"]),
        "aortic_excursion": _excursion(points["aortic_annulus"]),
    }


def _axes(ring: Points) -> Floats:
    """Two directions in a ring's best plane, then its normal."""
    return np.linalg.svd(ring - ring.mean(axis=0), full_matrices=False)[2]


def _excursion(rings: Points) -> float:
    normals = np.array([_axes(ring)[2] for ring in rings])
    mean_normal: Vector = unit(np.sign(normals @ normals[0]) @ normals)
    return float(np.ptp(rings.mean(axis=1) @ mean_normal))
