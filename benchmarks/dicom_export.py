"""What `--dicom` adds to saving a full-size 4D CT: time, memory and disk.

python -m benchmarks.dicom_export [--slices 240] [--size 512] [--no-publish]
"""

import argparse
import tempfile
import time
import tracemalloc
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.reading import write_ct
from benchmarks.tables import publish
from chordae.analyses.ct.layout import LAYOUT
from chordae.api.dicom import ask_for_dicom
from chordae.core.anatomy import Anatomy
from chordae.core.grid import Grid
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.result import AnalysisResult, Measurement
from chordae.io import read_study
from chordae.io.dicom.export import dicom_files

CHAMBERS = {Label.LV: (0.35, 0.6, 0.33), Label.LA: (0.7, 0.3, 0.25), Label.AORTA: (0.75, 0.7, 0.25)}
"""Each is a ball: its height, its place across and its radius, as shares of the working grid."""


def result_for(scan: Image) -> AnalysisResult:
    """Chambers that span the scan's height on a 1 mm grid, with rings in every phase."""
    low, size = scan.grid.corners.min(axis=0), np.ptp(scan.grid.corners, axis=0)
    grid = Grid.axial(tuple(size[::-1]), low, 1.0)
    z, y, x = (np.arange(count).reshape(-1, *(1,) * (2 - axis)) / count for axis, count in enumerate(grid.shape))
    labels = np.zeros(grid.shape, np.uint8)
    for label, (height, across, radius) in CHAMBERS.items():
        labels[(z - height) ** 2 + (y - across) ** 2 + (x - 0.5) ** 2 < radius**2] = label
    ring = low + np.random.default_rng(0).random((scan.frame_count, 64, 3)) * size
    result = AnalysisResult("graph-cut", LAYOUT, points={"mitral_annulus": ring, "aortic_annulus": ring})
    result.measurements = {name: Measurement(1.0, "mL", n % scan.frame_count) for n, name in enumerate(LAYOUT.names)}
    result.anatomy, result.timing = Anatomy(grid, np.repeat(labels[None], scan.frame_count, axis=0)), scan.timing
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slices", type=int, default=240)
    parser.add_argument("--size", type=int, default=512, help="rows and columns; the default writes 2.5 GB")
    parser.add_argument("--no-publish", action="store_true", help="print the row, and leave docs/figures.md alone")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_ct(Path(scratch), options.slices, options.size)
        (series,) = read_study(scratch).series
        result = result_for(series.image)
        start = time.process_time()
        ask_for_dicom(result, {"": series.image})
    written = sum(len(content) for _, content in dicom_files({"ct": result}))
    seconds = time.process_time() - start
    # Tracing is slow, and every phase needs the same.
    tracemalloc.start()
    sum(1 for _ in islice(dicom_files({"ct": result}), 3))
    peak = tracemalloc.get_traced_memory()[1]
    row = [" × ".join(map(str, series.shape)), f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB", f"{written / 1e6:.0f} MB"]
    header = ["Frames × slices × rows × columns", "CPU time", "Added memory at its peak", "Written"]
    (print if options.no_publish else publish)("dicom-export", header, [row])


if __name__ == "__main__":
    main()
