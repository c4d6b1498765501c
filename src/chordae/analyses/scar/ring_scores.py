"""How well a wall of each radius and thickness fits rays through an image in which muscle is 0 and blood is 1."""

import numpy as np

from chordae.core.arrays import Floats

STEP_MM = 1.4
RADII_MM = np.arange(44, dtype=np.float32) * STEP_MM
INNER = np.arange(3, 30)
"""Steps from the centre to the endocardium."""
THICKNESS = np.arange(3, 14)
FULL_EDGE = 0.25
"""Edges saturate at this slope per step, since fat has far stronger ones than blood."""
USUAL_WALL_MM = 11.0
UNUSUAL_WALL_COST = 0.25


def ray_features(polar: Floats, slack: bool = False) -> Floats:
    """(3, ..., radii): the worth of an endocardium and of an epicardium, and the running sum of that of wall.

    With `slack` an edge also counts a step from where it is, since no wall is a true circle.
    """
    slope = np.tanh(np.gradient(polar, axis=-1) / FULL_EDGE)
    blood, muscle = (1 - np.minimum(np.abs(polar - level), 1) for level in (1, 0))
    # Brighter than blood is scar or fat, and darker than muscle is fluid or air: neither is cavity.
    bright, black = np.clip(2 * (polar - 1.1), 0, 1), np.clip(-2 * (polar + 0.2), 0, 1)
    rise, fall = np.maximum(slope, 0), np.maximum(-slope, 0)
    edges = np.array([fall * np.clip(polar / 0.3, 0, 1) * (1 - bright), 1.4 * rise + 0.7 * fall])
    if slack:
        nearby = edges.copy()
        np.maximum(nearby[..., 1:], edges[..., :-1], out=nearby[..., 1:])
        np.maximum(nearby[..., :-1], edges[..., 1:], out=nearby[..., :-1])
        edges = (edges + nearby) / 2
    cavity = 0.2 * np.cumsum(blood * (RADII_MM + 1), axis=-1) / np.cumsum(RADII_MM + 1)
    cavity -= 0.05 * np.cumsum(bright, axis=-1)
    return np.array([edges[0] + cavity, edges[1], np.cumsum(0.85 * muscle + bright - 0.1 * black, axis=-1)])


def ring_scores(features: Floats) -> Floats:
    """(..., inner radii, thicknesses)."""
    inner, outer, wall = features
    near, far = INNER[:, None], INNER[:, None] + THICKNESS
    scores = inner[..., near] + outer[..., far] + (wall[..., far - 1] - wall[..., near]) / (THICKNESS - 1)
    return scores - UNUSUAL_WALL_COST * np.square(np.log(THICKNESS * STEP_MM / USUAL_WALL_MM))
