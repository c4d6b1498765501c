"""What `import chordae` offers. Each function mirrors the command of its name."""

from chordae.api.commands import analyze, cine, ct, demo, inspect, run
from chordae.api.options import Options
from chordae.api.result import Result

__all__ = ["Options", "Result", "analyze", "cine", "ct", "demo", "inspect", "run"]
