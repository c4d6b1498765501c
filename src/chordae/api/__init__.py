"""What `import chordae` offers. Each function mirrors the command of its name."""

from chordae.api.atlas_check import check_atlas
from chordae.api.classifiers import predict_classifier, simulate_features, train_classifier
from chordae.api.commands import analyze, cine, ct, cusps, inspect, mitral, run, scar
from chordae.api.demos import demo
from chordae.api.evaluation import evaluate
from chordae.api.options import Options
from chordae.api.result import Result
from chordae.api.session import Session
from chordae.api.summary import Summary
from chordae.api.templates import build_templates

__all__ = [
    "Options",
    "Result",
    "Session",
    "Summary",
    "analyze",
    "build_templates",
    "check_atlas",
    "cine",
    "ct",
    "cusps",
    "demo",
    "evaluate",
    "inspect",
    "mitral",
    "predict_classifier",
    "run",
    "scar",
    "simulate_features",
    "train_classifier",
]
