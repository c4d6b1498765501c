"""Make the whole-heart shape model: `python -m training.heart_model FOLDER_OF_HEARTS`."""

import argparse
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

from chordae.algorithms.alignment import Transform, horn_alignment
from chordae.core.arrays import Floats, Integers, Points
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.models.heart import DISTANCE_STEP_MM, FARTHEST_MM, MODEL_FILE, STRUCTURES

GIVEN_PARTS = ("lv_endo", "mitral_ring", "aortic_ring", "apex", "la_centre", "aorta_centre")
# These carry the modes over to the right heart, which has no corresponding points of its own.
CENTRES = {"rv_centre": Label.RV, "ra_centre": Label.RA, "pulmonary_artery_centre": Label.PULMONARY_ARTERY}
MODE_COUNT = 12
GRID = Grid.axial((88, 80, 88), np.array([-87.0, -79.0, -83.0]), 2.0)


def read_heart(path: Path) -> tuple[dict[str, Points], Integers, Grid]:
    """One heart's named points, its label map and that map's grid."""
    image = nibabel.load(path.with_suffix(".nii.gz"))
    labels = np.asarray(image.dataobj)
    grid = Grid(labels.shape, np.diag([-1, -1, 1, 1]) @ image.affine)
    with np.load(path) as stored:
        parts = {name: stored[name.replace("endo", "endo_vertices")].reshape(-1, 3) for name in GIVEN_PARTS}
    for name, label in CENTRES.items():
        parts[name] = grid.to_world(np.argwhere(labels == label).mean(axis=0, keepdims=True))
    return parts, labels, grid


def similarity(source: Points, target: Points) -> Transform:
    return horn_alignment(source, target, np.ones(len(source)))


def moved_onto(source: Points, target: Points) -> Points:
    return similarity(source, target)(source)


def align(shapes: Points) -> Points:
    """Generalised Procrustes alignment that keeps the cohort's mean pose and size."""
    pose = mean = shapes.mean(axis=0)
    for _ in range(5):
        aligned = np.array([moved_onto(shape, mean) for shape in shapes])
        mean = moved_onto(aligned.mean(axis=0), pose)
    return aligned


def principal_modes(aligned: Points) -> Floats:
    deviations = (aligned - aligned.mean(axis=0)).reshape(len(aligned), -1)
    _, strengths, directions = np.linalg.svd(deviations, full_matrices=False)
    print(f"{MODE_COUNT} modes hold {np.sum(strengths[:MODE_COUNT] ** 2) / np.sum(strengths**2):.1%} of the variance")
    modes = directions * strengths[:, None] / np.sqrt(len(aligned) - 1)
    return modes[:MODE_COUNT].reshape(MODE_COUNT, -1, 3)


def signed_distances(labels: Integers, grid: Grid, into_heart: Transform) -> dict[str, Floats]:
    """Distances on the model's grid, whose points `into_heart` takes to their place in these labels."""
    indices = grid.to_index(into_heart(GRID.to_world(np.moveaxis(np.indices(GRID.shape), 0, -1))))
    aligned = ndimage.map_coordinates(labels, np.moveaxis(indices, -1, 0), order=0)
    distances = {}
    for name, members in STRUCTURES.items():
        inside = np.isin(aligned, members)
        # Centres of neighbouring voxels are a whole step apart, and the surface lies half-way.
        steps = np.where(
            inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
        )
        distances[name] = steps * GRID.spacing[0]
    return distances


def mean_labels(distances: dict[str, Floats]) -> Integers:
    labels = np.where(distances["heart"] < 0, Label.OTHER_WALL, Label.BACKGROUND).astype(np.uint8)
    labels[distances["lv_wall"] < 0] = Label.MYOCARDIUM
    cavities = [name for name, members in STRUCTURES.items() if len(members) == 1]
    stack = np.array([distances[name] for name in cavities])
    nearest = np.array([STRUCTURES[name][0] for name in cavities], np.uint8)[stack.argmin(axis=0)]
    # Averaging pulls cavities that touch at a valve slightly apart.
    gap = np.sort(stack, axis=0)[:2]
    return np.where((gap[0] < 0) | (gap.sum(axis=0) < GRID.spacing[0]), nearest, labels)


def outward(faces: Integers, vertices: Points) -> Integers:
    volume = np.linalg.det(vertices[faces] - vertices[np.unique(faces)].mean(axis=0)).sum()
    return faces if volume > 0 else faces[:, ::-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hearts", type=Path, help="holds heartNN.nii.gz and heartNN.npz")
    paths = sorted(parser.parse_args().hearts.glob("heart*.npz"))
    hearts = [read_heart(path) for path in paths]
    shapes = np.array([np.concatenate(list(parts.values())) for parts, _, _ in hearts], float)
    aligned = align(shapes)
    mean = aligned.mean(axis=0)
    each = [
        signed_distances(labels, grid, similarity(mean, shape))
        for (_, labels, grid), shape in zip(hearts, shapes, strict=True)
    ]
    distances = {name: np.mean([heart[name] for heart in each], axis=0) for name in STRUCTURES}
    np.savez_compressed(
        MODEL_FILE,
        mean=mean.astype(np.float32),
        modes=principal_modes(aligned).astype(np.float32),
        faces=outward(np.load(paths[0])["lv_endo_faces"], mean).astype(np.int16),
        part_names=list(hearts[0][0]),
        part_sizes=[len(points) for points in hearts[0][0].values()],
        affine=GRID.affine,
        labels=mean_labels(distances),
        **{
            f"distance_{name}": np.round(values.clip(-FARTHEST_MM, FARTHEST_MM) / DISTANCE_STEP_MM).astype(np.int8)
            for name, values in distances.items()
        },
    )


if __name__ == "__main__":
    main()
