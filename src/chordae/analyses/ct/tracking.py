"""The graph-cut method from start to end, keeping what each step found so that it can be checked."""

from dataclasses import dataclass

import numpy as np

from chordae.analyses.ct.blood import Phase
from chordae.analyses.ct.left_heart import rough_chambers
from chordae.analyses.ct.mitral import Inflow, trace_inflow
from chordae.analyses.ct.prepare import check_scan, find_heart, prepare_phase
from chordae.analyses.ct.root import Root, trace_root
from chordae.analyses.ct.separate import FrameGraph, build_graph, cut_valves, link_frames
from chordae.analyses.ct.settings import Settings
from chordae.analyses.ct.shape_fit import LEAST_SUPPORT, ShapeFit, fit_shape
from chordae.core.arrays import Array, Floats, Integers, Points
from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.threads import each_frame

FEWEST_BORDER_POINTS = 12


@dataclass(frozen=True, eq=False)
class Frame:
    phase: Phase
    fit: ShapeFit
    chambers: Array
    """The rough division of the blood pool."""
    graph: FrameGraph


def heart_size(frames: list[Frame]) -> float:
    """Relative to the shape model's mean."""
    return float(np.median([frame.fit.pose.scale for frame in frames]))


def ventricle_sizes(frames: list[Frame]) -> Floats:
    """The blood in each frame's ventricle, in voxels: a robust sign of how far it has contracted."""
    return np.array([np.count_nonzero(frame.chambers == Label.LV.value) for frame in frames], float)


def read_frames(scan: Image, settings: Settings) -> list[Frame]:
    """Find the heart in the first frame; then read each frame once and make its surface graph."""
    waiting = {0: scan.read(0)}
    check_scan(waiting[0], scan.grid)
    start, model = find_heart(waiting[0], scan.grid, settings)

    def read(index: int) -> Frame:
        phase = prepare_phase(waiting.pop(index) if index == 0 else scan.read(index), scan.grid, start, model)
        thin_walls = phase.thin_walls()
        lumen = phase.lumen(thin_walls)
        fit = fit_shape(lumen, phase.grid, fit_shape(lumen, phase.grid, start))
        if fit.support < 0.8 * LEAST_SUPPORT:
            raise Refusal(
                f"The heart model does not fit frame {index}, so nothing in it can be trusted. "
                "Every phase must show the left heart filled with contrast and free of heavy artefact."
            )
        chambers = rough_chambers(phase.pool(), thin_walls, phase.grid, fit)
        return Frame(phase, fit, chambers, build_graph(chambers, lumen, phase.grid, fit, settings))

    return each_frame("Finding the left heart", read, scan.frame_count)


def link_all(frames: list[Frame], scan: Image, settings: Settings) -> list[Integers]:
    """Temporal edges from each frame to the next, and from the last to the first if the beat is whole."""
    count = {"whole": len(frames), "partial": len(frames) - 1}.get(scan.timing.coverage, 0)
    return each_frame(
        "Linking the phases",
        lambda n: link_frames(frames[n].graph, frames[(n + 1) % len(frames)].graph, settings),
        count if settings.temporal_weight else 0,
    )


def cut_borders(frames: list[Frame], links: list[Integers], settings: Settings) -> dict[Label, list[Points]]:
    borders = cut_valves([frame.graph for frame in frames], links, settings)
    for label, valve in ((Label.AORTA, "aortic"), (Label.LA, "mitral")):
        for index, points in enumerate(borders[label]):
            if len(points) < FEWEST_BORDER_POINTS:
                raise Refusal(
                    f"The {valve} valve was not found in frame {index}: the chambers on its two sides do not meet. "
                    "It may lie outside the scan, or be hidden by metal or motion."
                )
    return borders


def unroll_valves(frames: list[Frame], borders: dict[Label, list[Points]]) -> tuple[list[Root], list[Inflow]]:
    size = heart_size(frames)

    def unroll(index: int) -> tuple[Root, Inflow]:
        frame, aortic, mitral = frames[index], borders[Label.AORTA][index], borders[Label.LA][index]
        outflow = frame.fit.valve(Label.AORTA).axes[2]
        return (
            trace_root(frame.phase, frame.chambers, aortic, outflow, mitral.mean(axis=0), size),
            trace_inflow(frame.phase, frame.chambers, mitral, frame.fit.valve(Label.LA), aortic.mean(axis=0), size),
        )

    roots, inflows = zip(*each_frame("Refining the rings", unroll, len(frames)), strict=True)
    return list(roots), list(inflows)
