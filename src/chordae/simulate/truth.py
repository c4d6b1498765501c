"""The true values of measurements.

These formulas are kept apart from `chordae.measure` on purpose: a fault there must not cancel out here.
"""

import numpy as np

from chordae.algorithms.alignment import unit
from chordae.core.arrays import Floats, Points, Vector
from chordae.core.image import Timing

MID_TO_LATE_DIASTOLE = (0.6, 0.9)


def area_and_perimeter(ring: Points) -> dict[str, float]:
    """Projected on the ring's best plane. An open one is closed by a straight line."""
    flat = (ring - ring.mean(axis=0)) @ _axes(ring)[:2].T
    following = np.roll(flat, -1, axis=0)
    area = abs(np.sum(flat[:, 0] * following[:, 1] - flat[:, 1] * following[:, 0])) / 2
    return {"area": float(area), "perimeter": float(np.linalg.norm(following - flat, axis=1).sum())}


def ring_sizes(points: dict[str, Points]) -> dict[str, Floats]:
    """Each frame's areas and perimeters, of the mitral D and the aortic ring."""
    sizes: dict[str, Floats] = {}
    for name, key in (("mitral_d", "mitral_posterior"), ("aortic_annulus", "aortic_annulus")):
        frames = [area_and_perimeter(ring) for ring in points[key]]
        sizes |= {f"{name}_{size}": np.array([frame[size] for frame in frames]) for size in frames[0]}
    return sizes


def ventricle_values(side: str, volumes: Floats, left: Floats, timing: Timing) -> dict[str, float]:
    """Those of `lv` or `rv`, from its volumes where the `left` ventricle's are greatest and least."""
    full, empty = float(volumes[left.argmax()]), float(volumes[left.argmin()])
    if not timing.shows_function:
        return {f"{side}_volume": full}
    return {
        f"{side}_edv": full,
        f"{side}_esv": empty,
        f"{side}_sv": full - empty,
        f"{side}_ef": 100 * (1 - empty / full),
    }


def true_ct_values(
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
    values |= ventricle_values("lv", lv_volumes, lv_volumes, timing)
    if not timing.shows_function:
        return values
    lengths = np.linalg.norm(points["mitral_posterior"].mean(axis=1) - points["apex"][:, 0], axis=1)
    return values | {
        "la_min_volume": float(la_volumes.min()),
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
