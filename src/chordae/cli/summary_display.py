"""The closing table of `evaluate` and `classifier`."""

import math
from pathlib import Path

from rich import box
from rich.table import Table

from chordae.api.summary import Summary
from chordae.cli.display import plain_console, show_findings, show_kept
from chordae.core.estimates import counted

LEFT_TO_THE_REPORT = ("_sd", "_surface_distance_95", "_largest_surface_distance", "_mean_absolute_error")


def show_summary(summary: Summary, out: Path, kept: list[Path]) -> None:
    console = plain_console()
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("Measure", overflow="fold")
    for heading in ("Value", "95 % interval", "Unit", "Studies"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name, found in summary.measurements.items():
        if not name.endswith(LEFT_TO_THE_REPORT):
            digits = 1 if found.unit not in ("", "mm") else 2 if found.unit else 3
            interval = " to ".join(f"{end:z.{digits}f}" for end in found.interval if math.isfinite(end))
            table.add_row(name, f"{found.value:z.{digits}f}", interval, found.unit, str(found.count or ""))
    if table.row_count:
        console.print(table)
    show_findings(summary.findings)
    if rows := summary.tables.get("predictions"):
        console.print(f"Predictions for {counted(len(rows))}: {out / 'predictions.csv'}", soft_wrap=True)
    show_kept(kept)
    console.print(f"Report: {out / 'report.html'}", soft_wrap=True)
