"""The whole `chordae mitral` command on the real study, and measuring again after a point is moved.

    python -m benchmarks.mitral_speed

Run it on a quiet machine.
"""

import statistics
import subprocess
import sys
import tempfile
import timeit

import chordae
from benchmarks.mitral_real import REFERENCE, STUDY
from benchmarks.tables import publish

REPEATS = 5


def main() -> None:
    study = chordae.inspect(STUDY)
    chordae.mitral(study)
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "chordae", "mitral", str(STUDY), "-o", out, "--overwrite"]
        steps = {
            "Whole command, three views of 25 frames": lambda: subprocess.run(command, check=True, capture_output=True),
            "Again with given points, the study being open": lambda: chordae.mitral(study, points=REFERENCE),
        }
        seconds = {
            name: statistics.median(timeit.repeat(step, number=1, repeat=REPEATS)) for name, step in steps.items()
        }
    publish("mitral-speed", ["Step", "Seconds"], [[name, f"{value:.2f}"] for name, value in seconds.items()])


if __name__ == "__main__":
    main()
