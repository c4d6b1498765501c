"""Measure the left heart and its valves from CT, MRI and 3D echo."""

from importlib import import_module
from typing import TYPE_CHECKING

from chordae.core.errors import Refusal
from chordae.core.version import __version__

__all__ = [
    "Refusal",
    "Result",
    "Session",
    "Summary",
    "__version__",
    "analyze",
    "build_templates",
    "check_atlas",
    "cine",
    "cohort",
    "ct",
    "cusps",
    "demo",
    "evaluate",
    "inspect",
    "mitral",
    "predict_classifier",
    "review",
    "scar",
    "simulate_features",
    "train_classifier",
]

if TYPE_CHECKING:
    from chordae.api import (
        Result,
        Session,
        Summary,
        analyze,
        build_templates,
        check_atlas,
        cine,
        ct,
        cusps,
        demo,
        evaluate,
        inspect,
        mitral,
        predict_classifier,
        scar,
        simulate_features,
        train_classifier,
    )
    from chordae.cohorts import cohort
    from chordae.viewer import review
else:
    # Loaded on first use, so that importing chordae or asking it for help does not wait for numpy.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'chordae' has no attribute {name!r}")
        package = {"cohort": "cohorts", "review": "viewer"}.get(name, "api")
        return getattr(import_module(f"chordae.{package}"), name)

    def __dir__():
        return __all__
