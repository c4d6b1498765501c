"""What `import chordae` offers. Each function mirrors the command of its name."""

from chordae.api.commands import analyze, cine, ct, demo, inspect, run, scar
from chordae.api.options import Options
from chordae.api.result import Result
from chordae.api.templates import build_templates

__all__ = ["Options", "Result", "analyze", "build_templates", "cine", "ct", "demo", "inspect", "run", "scar"]
