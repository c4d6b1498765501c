"""The table of one study's features."""

from chordae.core.result import AnalysisResult
from chordae.io.write.document import plain
from chordae.io.write.tables import csv_table


def features_table(result: AnalysisResult) -> bytes:
    return csv_table([("study", *result.features), (result.study_name, *plain(list(result.features.values())))])
