"""The CT analysis's two steps."""

import numpy as np

from chordae.algorithms.trajectories import smooth_paths
from chordae.analyses.ct import checks, tracking
from chordae.analyses.ct.chambers import chamber_mesh, final_labels, find_apex
from chordae.analyses.ct.given import given_paths, read_label_map
from chordae.analyses.ct.layout import LAYOUT
from chordae.analyses.ct.measurements import chamber_results, ring_results
from chordae.analyses.ct.pictures import valve_cuts
from chordae.analyses.ct.root import HINGES
from chordae.analyses.ct.settings import Settings
from chordae.analyses.ct.valves import SMOOTHING_BEATS, corrected, find_trigones, follow_valves, posterior_segment
from chordae.core.anatomy import Anatomy
from chordae.core.arrays import Points
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.core.result import AnalysisResult
from chordae.core.threads import each_frame


def _find_chambers(scan: Image, request: Request[Settings]) -> Anatomy:
    frames = tracking.read_frames(scan, request.settings)
    findings = list(checks.review_fit(frames, scan.grid))
    borders = tracking.cut_borders(frames, tracking.link_all(frames, scan, request.settings), request.settings)
    roots, inflows = tracking.unroll_valves(frames, borders)
    size, grid = tracking.heart_size(frames), frames[0].phase.grid
    given = given_paths(request, HINGES, len(frames))
    valves = follow_valves(
        roots, inflows, tracking.ventricle_sizes(frames), scan.timing.coverage == "whole", size, given
    )
    findings += checks.review_valves(roots, inflows, valves, scan.grid)
    checks.refuse_if_doubly_unsure(findings)
    labels = np.empty((len(frames), *grid.shape), np.uint8)

    def divide(n: int) -> None:
        apex = frames[n].fit.centre("apex")
        labels[n] = final_labels(frames[n].chambers, grid, valves.mitral[n], valves.aortic[n], apex, size)

    each_frame("Dividing the chambers", divide, len(frames))
    points = {"mitral_annulus": valves.mitral, "aortic_annulus": valves.aortic}
    points |= {name: valves.hinges[:, [n]] for n, name in enumerate(HINGES)}
    resampled = Image(grid, len(frames), [frame.phase.hu for frame in frames].__getitem__, scan.timing)
    return Anatomy(grid, labels, points, findings=findings, resampled=resampled)


def _add_landmarks(anatomy: Anatomy, request: Request[Settings], cyclic: bool) -> None:
    """The apex, the trigones and the annulus between them, which follow from the chambers and rings."""
    mitral, aortic = anatomy.points["mitral_annulus"], anatomy.points["aortic_annulus"]
    count = len(mitral)

    def with_given(found: Points, *names: str) -> Points:
        return corrected(found, given_paths(request, names, count), names, cyclic)

    cavities = each_frame(
        "Finding the apex",
        lambda n: find_apex(anatomy.labels[n] == Label.LV.value, anatomy.grid, mitral[n].mean(axis=0)),
        count,
    )
    tips, volumes = (np.array(values) for values in zip(*cavities, strict=True))
    apex = with_given(smooth_paths(tips[:, None], volumes, cyclic, SMOOTHING_BEATS * count), "apex")
    trigones = np.array([find_trigones(mitral[n], aortic[n], apex[n, 0]) for n in range(count)])
    trigones = with_given(trigones, "left_trigone", "right_trigone")
    posterior = np.array([posterior_segment(mitral[n], aortic[n], apex[n, 0], trigones[n]) for n in range(count)])
    anatomy.points |= {"mitral_posterior": posterior, "apex": apex}
    anatomy.points |= {"left_trigone": posterior[:, :1], "right_trigone": posterior[:, -1:]}


def segment(scan: Image, request: Request[Settings]) -> Anatomy:
    """Find the left heart's chambers and both annuli in every phase of a contrast CT."""
    anatomy = _find_chambers(scan, request) if request.labels is None else read_label_map(request.labels, scan, request)
    _add_landmarks(anatomy, request, scan.timing.coverage == "whole")
    anatomy.meshes["left_heart"] = each_frame(
        "Making surfaces", lambda n: chamber_mesh(anatomy.labels[n], anatomy.grid), scan.frame_count
    )
    return anatomy


def measure(scan: Image, anatomy: Anatomy, request: Request[Settings]) -> AnalysisResult:
    """Size both rings in every phase and, if the phases span a beat, measure function."""
    method = request.method if request.labels is None else "labels"
    result = AnalysisResult(method, LAYOUT, points=anatomy.points, findings=list(anatomy.findings), anatomy=anatomy)
    volumes = chamber_results(result, anatomy, scan, request.body_surface_m2)
    ring_results(result, anatomy, scan.timing, volumes)
    checks.check_sizes(result.curves)
    result.cuts = valve_cuts(anatomy, anatomy.resampled or scan)
    return result
