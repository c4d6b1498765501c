"""Chambers that the scan does not show whole."""

import numpy as np

from chordae.algorithms.sampling import nearest
from chordae.algorithms.surfaces import corners_of, vertex_normals
from chordae.core.anatomy import Anatomy
from chordae.core.findings import Finding
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.core.threads import each_frame

PADDING_HU = -1000
BEYOND_MM = 2.5
FEWEST_FACES = {Label.LV: 24, Label.LA: 120, Label.AORTA: 60}
"""That must touch the edge. Each is about 1.5 mm² of surface."""
FINDINGS = {
    Label.LV: Finding(
        "warning", "ventricle-cut-off", "The scan ends inside the ventricle, so its volumes and strain are left out."
    ),
    Label.LA: Finding("warning", "atrium-cut-off", "The scan ends inside the left atrium, so its volume is left out."),
    Label.AORTA: Finding(
        "info", "aorta-cut-off", "The scan ends inside the ascending aorta. Check that it shows all three sinuses."
    ),
}


def cut_off_chambers(anatomy: Anatomy, scan: Grid) -> set[Label]:
    """The chambers that reach the edge of the scan or of its reconstructed circle in some frame."""

    def in_frame(n: int) -> set[Label]:
        mesh = anatomy.meshes["left_heart"][n]
        assert mesh.face_labels is not None and anatomy.resampled is not None
        beyond = mesh.vertices + BEYOND_MM * vertex_normals(mesh.vertices, mesh.faces)
        padding = nearest(anatomy.resampled.read(n), anatomy.grid, beyond) <= PADDING_HU
        unseen = corners_of(padding | ~scan.contains(beyond), mesh.faces).all(axis=0)
        # The working grid is meant to end inside the aorta, but not inside anything that is measured.
        off_grid = corners_of(~anatomy.grid.contains(beyond), mesh.faces).all(axis=0)
        unseen |= off_grid & (mesh.face_labels != Label.AORTA.value)
        faces = np.bincount(mesh.face_labels[unseen], minlength=len(Label))
        return {label for label, fewest in FEWEST_FACES.items() if faces[label] >= fewest}

    return set().union(*each_frame("Checking the field of view", in_frame, len(anatomy.labels)))


def cut_off_findings(chambers: set[Label]) -> list[Finding]:
    return [finding for label, finding in FINDINGS.items() if label in chambers]
