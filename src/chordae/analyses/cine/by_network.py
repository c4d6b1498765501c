"""Labels from the U-Net: find the heart once, then look only at a window around it."""

from dataclasses import replace

import numpy as np

from chordae.algorithms.window import Window
from chordae.analyses.cine.base import settle_the_base
from chordae.analyses.cine.consistency import clear_above_the_diastolic_base, flickering_slices, tidy
from chordae.analyses.cine.settings import Settings
from chordae.analyses.cine.stack import Contours, no_ventricle
from chordae.core.arrays import Floats, Integers
from chordae.core.findings import Finding
from chordae.core.labels import Label
from chordae.core.progress import track
from chordae.core.threads import each_frame
from chordae.measure.stack import Stack
from chordae.models.network import SIDE_MULTIPLE, VIEW_COUNT, Network, contour_blur, load_network
from chordae.models.network_search import search_for_ventricle

HEART_MARGIN_MM = 8.0
MIN_PIXELS = 96
FEW_FRAMES = 2
"""With no more frames than this, every slice can afford every view."""
DOUBTFUL_SHARE = 0.06
DOUBTFUL_VIEWS = 4
UNSURE_BLUR = 0.14
HOPELESS_BLUR = 0.24


def segment_by_network(stack: Stack, settings: Settings) -> Contours:
    network = load_network("cine")
    window, heart_mm = _frame_the_heart(
        stack, network, search_for_ventricle(stack, network) if stack.seed is None else stack.seed[1:]
    )
    inputs = np.stack([network.inputs(window.cut(frame), stack.slice_mm) for frame in stack.frames])
    if len(inputs) <= FEW_FRAMES:
        probabilities = _predict(network, inputs, VIEW_COUNT)
    else:
        probabilities, window = _predict_near_the_heart(network, inputs, window, heart_mm, settings.views)
    findings = _findings(network, probabilities)
    if stack.timing.shows_function:
        settle_the_base(probabilities)
    if stack.timing.coverage == "whole":
        _steady(probabilities)
    labels = np.zeros(stack.frames.shape, np.uint8)
    labels[:, :, *window.box] = each_frame(
        "Tidying", lambda frame: tidy(_most_probable(network, window.paste(probabilities[frame]))), len(labels)
    )
    if stack.timing.shows_function:
        clear_above_the_diastolic_base(labels[:, :, *window.box])
    return Contours(stack.grid, labels, findings=findings, stack=stack)


def _window(stack: Stack, network: Network, centre: Floats, pixels: int = 0) -> Window:
    return stack.window(centre, max(pixels, network.patch_pixels), network.pixel_mm)


def _frame_the_heart(stack: Stack, network: Network, centre: Floats) -> tuple[Window, float]:
    """A window centred on both ventricles as in training, widened if they would not fit, and their width in mm."""
    window = _window(stack, network, centre)
    for _ in range(3):
        found = network.probabilities(network.inputs(window.cut(stack.frames[0]), stack.slice_mm))
        heart = np.argwhere(tidy(_most_probable(network, found)).any(axis=0))
        if not len(heart):
            raise no_ventricle()
        low, high = heart.min(axis=0), heart.max(axis=0)
        heart_mm = float((high - low).max() * network.pixel_mm)
        was_cut_off = low.min() == 0 or high.max() == window.pixels - 1
        window = _window(stack, network, window.to_slice((low + high) / 2), _pixels_for(heart_mm, network))
        if not was_cut_off:
            break
    return window, heart_mm


def _pixels_for(heart_mm: float, network: Network) -> int:
    return int(np.ceil((heart_mm + 2 * HEART_MARGIN_MM) / network.pixel_mm / SIDE_MULTIPLE)) * SIDE_MULTIPLE


def _predict_near_the_heart(
    network: Network, inputs: Floats, window: Window, heart_mm: float, views: int
) -> tuple[Floats, Window]:
    """Save time on a whole beat by leaving out the window's rim, unless the heart moves into it."""
    if rim := (window.pixels - max(_pixels_for(heart_mm, network), MIN_PIXELS)) // 2:
        found = _predict(network, inputs[..., rim:-rim, rim:-rim], views)
        background = found[:, :, Label.BACKGROUND]
        if min(background[..., [0, -1], :].min(), background[..., [0, -1]].min()) > 0.5:
            return found, replace(window, pixels=window.pixels - 2 * rim)
    return _predict(network, inputs, views), window


def _predict(network: Network, inputs: Floats, views: int) -> Floats:
    """(frames, slices, classes, rows, columns), averaged over views."""

    def mean_over(slices: Floats, chosen: range) -> Floats:
        first, *others = (network.probabilities(slices, view) for view in chosen)
        return sum(others, first) / len(chosen)

    found = np.stack([mean_over(frame, range(views)) for frame in track("Contours", inputs, len(inputs))])
    if views < DOUBTFUL_VIEWS:
        # Further views change little but the slices that the network is torn about, which lie at the base.
        cavities = found[:, :, [Label.LV, Label.RV]]
        doubt = np.square(cavities * (1 - cavities)).sum(axis=(3, 4)) @ [3, 1]
        torn = np.nonzero(doubt > np.quantile(doubt, 1 - DOUBTFUL_SHARE))
        if len(torn[0]):
            further = mean_over(inputs[torn], range(views, DOUBTFUL_VIEWS))
            found[torn] = further + (found[torn] - further) * views / DOUBTFUL_VIEWS
    return found


def _steady(probabilities: Floats) -> None:
    """Replace a slice that jumps for one frame by the mean of the frames around it.

    Smoothing every frame would flatten the curve's extremes, and with them the ejection fraction.
    """
    areas = probabilities[:, :, [Label.LV, Label.RV]].sum(axis=(3, 4))
    for frame, index in np.argwhere(flickering_slices(areas[..., 0]) | flickering_slices(areas[..., 1])):
        around = [frame - 1, (frame + 1) % len(probabilities)]
        probabilities[frame, index] = probabilities[around, index].mean(axis=0)


def _most_probable(network: Network, probabilities: Floats) -> Integers:
    return network.labels[probabilities.argmax(axis=1)]


def _findings(network: Network, probabilities: Floats) -> list[Finding]:
    findings = []
    blur = contour_blur(probabilities[:, :, Label.LV], probabilities[:, :, Label.MYOCARDIUM])
    if blur > HOPELESS_BLUR:
        raise no_ventricle()
    if blur > UNSURE_BLUR:
        message = "The network is less sure of these contours than of a usual scan's. Check them on every slice."
        findings.append(Finding("warning", "uncertain-contours", message))
    return findings + network.provenance("contours")
