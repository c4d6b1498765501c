"""Results to HTML."""

from chordae.report.page import render_report

__all__ = ["render_report"]
