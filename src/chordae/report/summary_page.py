"""What the pages about many studies share."""

import math
from collections.abc import Sequence
from typing import Any

from chordae.core.estimates import Interval, counted
from chordae.core.findings import Finding
from chordae.report import charts
from chordae.report.environment import render


def fixed(value: float | None, decimals: int = 2, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:{'+' if signed else ''}z.{decimals}f}".replace("-", "−")


def span(interval: Interval, decimals: int = 2) -> str:
    return " to ".join(fixed(end, decimals) for end in interval if math.isfinite(end))


def render_summary(template: str, findings: Sequence[Finding], **content: Any) -> str:
    helpers = {"fixed": fixed, "span": span, "counted": counted, "charts": charts}
    return render(template, findings=findings, **helpers, **content)
