"""The whole `chordae mitral` command on the real study, and measuring again after a point is moved.

    python -m benchmarks.mitral_speed

Run it on a quiet machine.
"""

import statistics
import tempfile

import chordae
from benchmarks.mitral_real import REFERENCE, STUDY
from benchmarks.tables import publish
from benchmarks.timing import CHORDAE, run, timed

REPEATS = 5


def main() -> None:
    study = chordae.inspect(STUDY)
    chordae.mitral(study)
    with tempfile.TemporaryDirectory() as out:
        command = [*CHORDAE, "mitral", str(STUDY), "-o", out, "--overwrite"]
        steps = {
            "Whole command, three views of 25 frames": lambda: run(*command),
            "Again with given points, the study being open": lambda: chordae.mitral(study, points=REFERENCE),
        }
        seconds = {name: statistics.median(timed(step).seconds for _ in range(REPEATS)) for name, step in steps.items()}
    publish("mitral-speed", ["Step", "Seconds"], [[name, f"{value:.2f}"] for name, value in seconds.items()])


if __name__ == "__main__":
    main()
