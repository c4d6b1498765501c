"""The right ventricle's insertions and the bearing that they give the segments, as found or as a reader placed them."""

from collections.abc import Sequence

import numpy as np

from chordae.algorithms.carry import carried
from chordae.algorithms.loops import wrapped
from chordae.core.arrays import Integers, Points
from chordae.core.corrections import Edit, with_moved_points
from chordae.core.grid import Grid
from chordae.core.labels import Label
from chordae.measure.segments import Bearing, find_bearing, insertion_points
from chordae.measure.ventricle import cavity_slices, centroid

INSERTIONS = ("anterior_insertion", "inferior_insertion")


def insertions_and_bearing(
    frames: Integers, reference: int, grid: Grid, orientation_known: bool, edits: Sequence[Edit]
) -> tuple[Points | None, Bearing | None]:
    """(frames, 2, 3) insertions, and the bearing in the `reference` frame.

    Naming a point says which wall is anterior, so placed ones give a bearing even where the header cannot.
    """
    bearing = find_bearing(frames[reference], grid) if orientation_known else None
    contoured = all(np.any(frame == Label.LV.value) for frame in frames)
    found = insertion_points(frames, grid, bearing) if contoured else None
    given, placed = np.full((len(frames), 2, 3), np.nan), with_moved_points({}, edits)
    for column, name in enumerate(INSERTIONS):
        for frame, position in placed.get(name, {}).items():
            given[frame, column] = position
    named = np.isfinite(given).any(axis=(0, 2))
    if not named.any() or (found is None and not named.all()):
        return found, bearing
    if found is None:
        found = np.zeros_like(given)
    elif bearing is None:
        found = min(found, found[:, ::-1], key=lambda order: np.nansum(np.linalg.norm(given - order, axis=2)))
    points = found + carried(given - found, cyclic=True)
    anterior, inferior = (_angle(frames[reference], grid, point) for point in points[reference])
    # A septum can span over half of the wall, so which way it runs is taken from the header where that tells.
    turn = bearing.turn if bearing and not named.all() else 1 if wrapped(np.array(inferior - anterior)) > 0 else -1
    return points, Bearing(anterior, turn)


def _angle(labels: Integers, grid: Grid, point: Points) -> float:
    index, held = grid.to_index(point), cavity_slices(labels)
    centre = centroid(labels[held[np.abs(held - index[0]).argmin()]] == Label.LV.value)
    return float(np.arctan2(*((index[1:] - centre) * grid.spacing[1:])))
