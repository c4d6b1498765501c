"""What can only be told from all the studies together, and the findings of an evaluation."""

from collections.abc import Iterator, Sequence

import numpy as np

from chordae.core.estimates import counted, some_of
from chordae.core.findings import Finding
from chordae.core.groups import grouped
from chordae.evaluation.agreement import LEAST_FOR_SPREAD
from chordae.evaluation.records import Comparison, Status
from chordae.evaluation.summary import Compared, title

FEW_STUDIES = 20
MOST_RATIO = 5.0
"""Between the two sides' means. No method is this far off, and the nearest units differ by ten."""
ABSENCES: dict[Status, str] = {
    "failed": "had a reference but could not be compared",
    "partial": "had a reference that could be compared only in part",
    "no-result": "of the reference had no result",
    "no-reference": "had no reference",
}


def settle_absences(comparisons: Sequence[Comparison]) -> None:
    """Tell a structure that one side never labels, which is not compared, from one that it missed, which counts."""
    overlaps = [overlap for each in comparisons for overlap in each.overlaps]
    drawn = {(each.analysis, each.structure) for each in overlaps if each.reference_volume_ml}
    offered = {(each.analysis, each.structure) for each in overlaps if each.volume_ml}
    for comparison in comparisons:
        kept = []
        for each in comparison.overlaps:
            key, name = (each.analysis, each.structure), title(each.analysis, each.structure)
            if key not in drawn:
                if each.volume_ml:
                    message = f"{name} is in the result but in no reference, so it was taken as not drawn."
                    comparison.note("warning", "not-drawn", message)
            elif key not in offered | comparison.sought:
                message = f"{name} is in the reference but in no {each.analysis} result, so it was not compared."
                comparison.note("warning", "not-labelled", message)
            else:
                kept.append(each)
                if not each.volume_ml and each.reference_volume_ml:
                    message = f"{name} is missing from the result in a frame: Dice is 0 there, with no distances."
                    comparison.note("warning", "structure-missed", message)
                elif each.volume_ml and not each.reference_volume_ml:
                    message = f"{name} is in the result alone, which shows in its volume but not in Dice."
                    comparison.note("warning", "false-lesion", message)
        comparison.overlaps = kept


def findings(
    comparisons: Sequence[Comparison], measurements: Sequence[Compared], one_result: bool
) -> Iterator[Finding]:
    by_status = grouped(comparisons, lambda each: each.status)
    for status, words in ABSENCES.items():
        if names := [each.study for each in by_status.get(status, ())]:
            expected = status == "no-reference" or (status == "no-result" and one_result)
            # One study's reason is worth saying at once. The report and studies.csv have those of many.
            reason = by_status[status][0].problems if len(names) == 1 else []
            message = " ".join([f"{counted(len(names))} {words}: {some_of(names)}.", *reason])
            yield Finding("info" if expected else "warning", status, message)
    notes = grouped(((note, each.study) for each in comparisons for note in each.findings), lambda pair: pair[0])
    for note, pairs in notes.items():
        where = f" In {counted(len(pairs))}: {some_of([study for _, study in pairs])}."
        yield Finding(note.level, note.code, note.message + ("" if one_result else where))
    for each in measurements:
        ours, theirs = np.abs([(pair.result, pair.reference) for pair in each.pairs]).mean(axis=0)
        if 0 < MOST_RATIO * min(ours, theirs) < max(ours, theirs) and not each.from_labels:
            message = (
                f"{each.measurement} averages {ours:.3g} {each.unit} in the results and {theirs:.3g} in the reference. "
                "If the reference is in another unit, state it in the heading, as in mapse (cm) or lv_ef (fraction)."
            )
            yield Finding("warning", "other-unit", message)
    count = sum(each.compared for each in comparisons)
    if count < LEAST_FOR_SPREAD:
        yield Finding("info", "few-studies", "Intervals and limits of agreement need three studies.")
    elif count < FEW_STUDIES:
        yield Finding("info", "few-studies", f"With {counted(count)}, intervals and limits of agreement are rough.")
