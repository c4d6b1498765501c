"""Cuts as one JPEG of all frames, with overlays as SVG paths."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from chordae.core.arrays import Floats
from chordae.core.views import Cut
from chordae.report.colours import colour_of

STEPS_PER_PIXEL = 10
"""Paths are written in whole tenths of a pixel, which is short and quick."""
JPEG_BLOCK = 8
CRISP_UP_TO_PIXELS = 15e6
"""Above this many pixels in all frames of all cuts, quality gives way to the page's size."""


@dataclass(frozen=True)
class Drawing:
    name: str
    colour: str
    dots: bool
    paths: list[str]


@dataclass(frozen=True)
class Sheet:
    """A cut's frames side by side in one picture. Lengths are in path units."""

    title: str
    width: int
    height: int
    picture: str
    picture_size: tuple[int, int]
    corners: list[tuple[int, int]]
    """Where each frame starts in the picture."""
    bar_mm: int
    bar_share: float
    """The scale bar's length as a share of the width."""
    drawings: list[Drawing]


def sheets(cuts: list[Cut]) -> list[Sheet]:
    quality = 85 if sum(cut.frames.size for cut in cuts) < CRISP_UP_TO_PIXELS else 65
    return [_sheet(cut, quality) for cut in cuts]


def _sheet(cut: Cut, quality: int) -> Sheet:
    count, rows, columns = cut.frames.shape
    across = math.ceil(math.sqrt(count))
    # Whole blocks for each frame, so that compression does not smear one into the next.
    padding = [(0, -count % across), (0, -rows % JPEG_BLOCK), (0, -columns % JPEG_BLOCK)]
    tiles = np.pad(cut.frames, padding, mode="edge")
    _, tall, wide = tiles.shape
    mosaic = tiles.reshape(-1, across, tall, wide).swapaxes(1, 2).reshape(-1, across * wide)
    jpeg = io.BytesIO()
    Image.fromarray(mosaic).save(jpeg, "JPEG", quality=quality)
    width_mm = columns * cut.pixel_mm
    bar_mm = 20 if width_mm > 90 else 10
    return Sheet(
        title=cut.title,
        width=columns * STEPS_PER_PIXEL,
        height=rows * STEPS_PER_PIXEL,
        picture="data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode(),
        picture_size=(mosaic.shape[1] * STEPS_PER_PIXEL, mosaic.shape[0] * STEPS_PER_PIXEL),
        corners=[(n % across * wide * STEPS_PER_PIXEL, n // across * tall * STEPS_PER_PIXEL) for n in range(count)],
        bar_mm=bar_mm,
        bar_share=bar_mm / width_mm,
        drawings=[
            Drawing(
                overlay.name,
                colour_of(overlay.name),
                overlay.dots,
                ["".join(_path(path, overlay.dots) for path in frame) for frame in overlay.paths],
            )
            for overlay in cut.overlays
        ],
    )


def _path(pixels: Floats, dots: bool) -> str:
    # An overlay counts from the first pixel's centre, and SVG from its corner.
    steps = np.rint((pixels[np.isfinite(pixels).all(axis=1)] + 0.5) * STEPS_PER_PIXEL).astype(int)
    if dots:
        return "".join(f"M{x} {y}h0" for x, y in steps.tolist())
    return "M" + " ".join(map(str, steps.ravel().tolist())) if len(steps) else ""
