"""The whole `chordae ct` command on a full-size 4D study, beside SimpleITK merely loading it.

python -m benchmarks.ct_speed [FOLDER]; without a folder, the study is made from the real scan first (2.5 GB).
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.ct_real import SCAN, make_beat
from benchmarks.reading import best_time, read_with_simpleitk
from benchmarks.tables import publish

SLICES = 240


def time_command(study: Path, out: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    peaks = []

    def run() -> None:
        command = [sys.executable, "-m", "chordae", "ct", study, "-o", out, "--overwrite"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)

    return best_time(run), max(peaks)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/study"), Path(scratch) / "out"
        if not sys.argv[1:]:
            make_beat(study, "--full-size")
        (small, small_peak), (full, peak) = time_command(SCAN, out), time_command(study, out)
        peer = best_time(lambda: read_with_simpleitk(study, SLICES))
    rows = [
        [
            "20 × 240 × 512 × 512 DICOM",
            f"{full:.1f} s",
            f"{peer:.1f} s",
            f"{full / peer:.1f} (limit 10)",
            f"{peak:.2f} GB (limit 2)",
        ],
        ["One phase, 144 × 120 × 120 NIfTI", f"{small:.1f} s", "", "", f"{small_peak:.2f} GB"],
    ]
    publish("ct-speed", ["Study", "`chordae ct`", "SimpleITK, list and load", "Ratio", "Peak memory"], rows)


if __name__ == "__main__":
    main()
