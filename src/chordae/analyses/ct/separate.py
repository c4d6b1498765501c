"""The 4D graph over the left heart's surfaces, and the two cuts that part aorta, atrium and ventricle."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

from chordae.algorithms import surfaces
from chordae.algorithms.alignment import unit
from chordae.algorithms.min_cut import min_cut
from chordae.algorithms.point_drift import drift
from chordae.algorithms.sampling import nearest, sample
from chordae.analyses.ct.left_heart import CHAMBERS, surface_mask
from chordae.analyses.ct.settings import Settings
from chordae.analyses.ct.shape_fit import ShapeFit
from chordae.core.arrays import Array, Floats, Integers, Mask, Points, Vector
from chordae.core.grid import Grid
from chordae.core.labels import Label

BAND_MM = {Label.AORTA: 12, Label.LA: 16}
"""How far from the shape model's valve planes a cut may lie. The faces beyond are its seeds."""
LENGTH_COST = 0.1
CONE_RAYS = 8


@dataclass(frozen=True, eq=False)
class FrameGraph:
    """One frame's faces, and the edges between them that lie near a valve."""

    base: Vector
    """Between the shape model's two valves."""
    centres: Points
    areas: Floats
    labels: Integers
    """From the rough division; zero on thin vessels, which take no part."""
    free: dict[Label, Mask]
    """The faces that each cut decides."""
    edges: Integers
    midpoints: Points
    lengths: Floats
    curvature: Floats
    gamma: Floats


def _face_labels(chambers: Array, grid: Grid, centres: Points, normals: Floats) -> Integers:
    labels = nearest(chambers, grid, centres - 1.5 * normals)
    known = np.isin(labels, CHAMBERS)
    labels[~known] = labels[known][KDTree(centres[known], balanced_tree=False).query(centres[~known])[1]]
    return labels


def build_graph(chambers: Array, lumen: Array, grid: Grid, fit: ShapeFit, settings: Settings) -> FrameGraph:
    size = fit.pose.scale
    mask = surface_mask(chambers, size, settings)
    mesh = surfaces.surface_of(mask, grid)
    centres, areas = mesh.vertices[mesh.faces].mean(axis=1), surfaces.area_vectors(mesh.vertices, mesh.faces)
    normals = unit(areas)
    labels = _face_labels(chambers, grid, centres, normals)

    free = {}
    for label, widest in ((Label.AORTA, 26), (Label.LA, 38)):
        height, radius = fit.valve(label).height_and_radius(centres)
        labels[(labels == label) & (height < -BAND_MM[label] * size) & (radius < 0.7 * widest * size)] = Label.LV
        free[label] = (np.abs(height) < BAND_MM[label] * size) & (radius < widest * size)
    free[Label.AORTA] &= labels != Label.LA

    diameter = surfaces.shape_diameter(
        mask, grid, mesh.vertices, surfaces.vertex_normals(mesh.vertices, mesh.faces), 20
    )
    average = surfaces.neighbour_average(mesh.faces)
    diameter = (average @ (average @ diameter))[mesh.faces].mean(axis=1)
    labels[diameter < min(np.exp(threshold_otsu(np.log(diameter))), settings.vessel_diameter * size)] = 0

    ends, edges = surfaces.shared_edges(mesh.faces)
    curvature = surfaces.least_curvature(mesh, ends, edges, smoothings=3)
    curvature = np.interp(curvature, np.percentile(curvature, [2, 98]), [0, 1])
    near = (free[Label.AORTA] | free[Label.LA])[edges].any(axis=1) & labels[edges].all(axis=1)
    ends, edges = ends[near], edges[near]
    midpoints = mesh.vertices[ends].mean(axis=1)
    rays = surfaces.cone_directions(-unit(normals[edges].sum(axis=1)), settings.cone_aperture, CONE_RAYS)
    steps = np.linspace(2, settings.cone_length * size, 5)[:, None]
    gamma = sample(lumen, grid, midpoints[:, None, None] + rays[:, :, None] * steps, 255).mean(axis=2).min(axis=1) / 255
    lengths = np.linalg.norm(mesh.vertices[ends[:, 0]] - mesh.vertices[ends[:, 1]], axis=1)
    return FrameGraph(
        (fit.centre("mitral_ring") + fit.centre("aortic_ring")) / 2,
        centres,
        np.linalg.norm(areas, axis=1),
        labels,
        free,
        edges,
        midpoints,
        lengths,
        curvature[ends].mean(axis=1),
        gamma,
    )


def link_frames(earlier: FrameGraph, later: FrameGraph, settings: Settings) -> Integers:
    """(n, 2) pairs of faces that point drift brings together, for the earlier frame's faces near a valve."""

    def basal(graph: FrameGraph) -> Integers:
        distance = np.linalg.norm(graph.centres - graph.base, axis=1)
        return np.flatnonzero((distance < 1.5 * np.percentile(distance[graph.edges], 90)) & (graph.labels != 0))

    source, target = basal(earlier), basal(later)
    # Walls slide along themselves, which point drift sees poorly, so it starts from the shape model's descent.
    start = earlier.centres[source] + later.base - earlier.base
    moved = drift(start, later.centres[target], settings.drift_width, settings.drift_stiffness)
    near = (earlier.free[Label.AORTA] | earlier.free[Label.LA])[source]
    distance, partner = KDTree(later.centres[target], balanced_tree=False).query(moved[near])
    return np.stack([source[near], target[partner]], axis=1)[distance < 3]


def _seed_preference(edges: Integers, steps: Floats, free: Mask, inside: Mask) -> Floats:
    """From 1 beside the chamber's seeds to -1 beside the others, by distance along the surface."""
    graph = sparse.csr_array((steps, tuple(edges.T.astype(np.int32))), shape=(len(free),) * 2)
    used = np.zeros(len(free), bool)
    used[edges] = True
    own, other = (
        np.minimum(dijkstra(graph, directed=False, indices=np.flatnonzero(used & ~free & side), min_only=True), 100)
        for side in (inside, ~inside)
    )
    return (other - own) / (other + own)


def cut_valves(graphs: list[FrameGraph], links: list[Integers], settings: Settings) -> dict[Label, list[Points]]:
    """Each frame's points between the ventricle and aorta, then atrium. `links[n]` joins frame n to the next."""
    starts = np.cumsum([0] + [len(graph.centres) for graph in graphs])
    centres, areas, labels, midpoints, lengths, curvature, gamma = (
        np.concatenate([getattr(graph, name) for graph in graphs])
        for name in ("centres", "areas", "labels", "midpoints", "lengths", "curvature", "gamma")
    )
    edges = np.concatenate([graph.edges + start for graph, start in zip(graphs, starts, strict=False)])
    frames = np.repeat(np.arange(len(graphs)), [len(graph.edges) for graph in graphs])
    costs = lengths * (LENGTH_COST + settings.curvature_weight * curvature + settings.gamma_weight * gamma)
    steps = np.linalg.norm(centres[edges[:, 0]] - centres[edges[:, 1]], axis=1) + 1e-6
    temporal = np.concatenate(
        [np.empty((0, 2), int), *(link + starts[[n, (n + 1) % len(graphs)]] for n, link in enumerate(links))]
    )
    weights = np.concatenate([costs, np.full(len(temporal), settings.temporal_weight)])
    borders, settled = {}, labels == 0
    for label in (Label.AORTA, Label.LA):
        free = np.concatenate([graph.free[label] for graph in graphs]) & ~settled
        labels[free & (labels == Label.AORTA) & (label == Label.LA)] = Label.LV
        inside, near = labels == label, free[edges].any(axis=1)
        preference = settings.geodesic_weight * areas * _seed_preference(edges[near], steps[near], free, inside)
        inside = min_cut(
            np.concatenate([edges, temporal]), weights, np.where(free, preference, np.where(inside, np.inf, -np.inf))
        )
        labels[free] = np.where(inside[free], label, Label.LV)
        border = inside[edges].sum(axis=1) == 1
        border &= (labels[edges] == Label.LV).any(axis=1)
        borders[label] = [midpoints[border & (frames == frame)] for frame in range(len(graphs))]
        # The outflow tract's rim stays ventricle, so that the mitral cut cannot run along the aortic one.
        settled |= inside
        settled[edges[border]] = True
    return borders
