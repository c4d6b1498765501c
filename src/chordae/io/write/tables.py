"""Measurements and curves as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from chordae.core.result import AnalysisResult
from chordae.io.write.document import plain

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def measurements_table(results: Mapping[str, AnalysisResult]) -> bytes:
    rows = (
        (analysis, name, plain(found.value), found.unit)
        for analysis, result in results.items()
        for name, found in result.measurements.items()
    )
    return _table([("analysis", "name", "value", "unit"), *rows])


def curves_table(result: AnalysisResult) -> bytes:
    columns = {f"{name} ({curve.unit})": curve.values for name, curve in result.curves.items()}
    if result.timing and result.timing.times_ms is not None:
        columns = {"time (ms)": result.timing.times_ms} | columns
    if result.timing and result.timing.phases is not None:
        columns = {"phase (%)": 100 * result.timing.phases} | columns
    rows = ((frame, *values) for frame, values in enumerate(zip(*map(plain, columns.values()), strict=True)))
    return _table([("frame", *columns), *rows])


def _table(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _as_text(cell: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
