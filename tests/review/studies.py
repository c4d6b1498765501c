"""Small studies, and edits on the cine phantom."""

import numpy as np

from tests.cine.phantom import ACROSS, DOWN, Phantom
from tests.io.scans import write_nifti

PLAIN_CT = {"calcium": 0.0, "cut_off": None, "slab_step_mm": 0.0, "slice_mm": 1.0, "field_of_view_mm": 180}
MIDDLE = 3
"""A slice through the middle of the phantom's ventricle."""


def around(phantom: Phantom, radius: float, degrees=range(0, 360, 10), index: int = MIDDLE) -> np.ndarray:
    """Places about the cavity's centre, counted from the top toward the right ventricle."""
    angles = np.radians(np.array(degrees, float))[:, None]
    return phantom.cavity_centre(index) - radius * (np.cos(angles) * DOWN + np.sin(angles) * ACROSS)


def circle(phantom: Phantom, radius: float, frame: int = 0, name: str = "lv_endocardium", index: int = MIDDLE):
    return {"kind": "contour", "name": name, "frame": frame, "paths": [around(phantom, radius, index=index).tolist()]}


def on_disk(phantom: Phantom, folder):
    """The scan's and the label map's files."""
    folder.mkdir(exist_ok=True)
    return write_nifti(phantom.scan, folder / "scan.nii"), write_nifti(phantom.label_map, folder / "labels.nii")


def values(result) -> dict[str, float]:
    return {name: found.value for name, found in result.measurements.items()}
