"""Joins tables of features, and of labels, by study."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from chordae.classifier.dataset import UNLABELLED, Dataset
from chordae.core.errors import Refusal
from chordae.core.estimates import counted, some_of
from chordae.core.findings import Finding
from chordae.core.progress import track
from chordae.io import limits
from chordae.io.numbers import is_missing
from chordae.io.study_tables import MAX_BYTES, STUDY_COLUMNS, loose_name, match_studies, study_column, study_names
from chordae.io.table import Table, read_table
from chordae.io.write.folder import AUTOMATIC

COHORT_FEATURES, STUDY_FEATURES = "mitral-features.csv", "features.csv"
SUBJECT_COLUMNS = ("subject", "subject_id", "patient", "patient_id", "patientid", "participant", "participant_id")
LABELS = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}
MAX_STUDIES = 50_000


@dataclass(frozen=True, eq=False)
class Gathered:
    data: Dataset
    tables: list[Table] = field(repr=False)
    """All that were read, with that of the labels last."""
    findings: list[Finding]


def read_features(sources: Sequence[Path], known: Sequence[str] = ()) -> list[Table]:
    """From tables, result folders and cohorts. A header is told by study, label or a `known` name."""
    paths = [path for source in sources for path in _files(source)]
    if not paths:
        raise Refusal("No features were given. Give a table of them, or result folders.")
    limits.check_limit("The input", len(paths), MAX_STUDIES, "tables", "Give fewer at a time.")
    names = {*STUDY_COLUMNS, "label", *known}
    return [
        read_table(path, lambda columns: not names.isdisjoint(columns), "the column study or label", MAX_BYTES)
        for path in track("Reading features", paths, len(paths))
    ]


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    if (source / COHORT_FEATURES).is_file():
        return [source / COHORT_FEATURES]
    found = sorted(source.rglob(STUDY_FEATURES))
    # A reviewed result keeps its earlier self inside it, and hidden folders are results half written.
    found = [
        path
        for path in found
        if not any(part == AUTOMATIC or part.startswith(".") for part in path.relative_to(source).parts)
    ]
    if not found:
        raise Refusal(f"{source} holds no {STUDY_FEATURES}. Give results of `chordae mitral`, or a table of features.")
    return found


def gather(tables: list[Table], features: list[str], labels: Table | None) -> Gathered:
    """The studies in the order of their names, so that the order of rows and files changes no result."""
    studies = _studies(tables)
    values = np.vstack([np.column_stack([table.numbers(name) for name in features]) for table in tables])
    classes = [label for table in tables for label in _labels(table)]
    people = [subject for table in tables for subject in _subjects(table)]
    findings = []
    if labels:
        listed = study_names(labels)
        matched = match_studies(studies, listed)
        if not matched:
            raise Refusal(
                f"No study of {labels.path} ({some_of(listed)}) is among the features ({some_of(studies)}). "
                "Give them the same names in the column study."
            )
        given = dict(zip(listed, zip(_labels(labels), _subjects(labels), strict=True), strict=True))
        for row, study in enumerate(studies):
            label, subject = given[matched[study]] if study in matched else (UNLABELLED, "")
            if {label, classes[row]} == {0, 1}:
                raise Refusal(
                    f"{study} has label {label} in {labels.path}, and {1 - label} beside its features. Fix one."
                )
            classes[row] = max(label, classes[row])
            # A cohort's table repeats the study's name where it knows no subject.
            if subject and people[row] not in ("", subject, loose_name(study)):
                raise Refusal(f"{study} has one subject in {labels.path}, and another beside its features. Fix one.")
            people[row] = subject or people[row]
        if unused := sorted(set(listed) - set(matched.values())):
            message = f"{counted(len(unused))} in the table of labels had no features: {some_of(unused)}."
            findings.append(Finding("warning", "no-features", message))
    people = [person or loose_name(study) for person, study in zip(people, studies, strict=True)]
    data = Dataset(features, np.array(studies), np.unique(people, return_inverse=True)[1], values, np.array(classes))
    return Gathered(data[np.argsort(studies)], [*tables, *filter(None, [labels])], findings)


def _studies(tables: list[Table]) -> list[str]:
    names = [
        study_names(table) if study_column(table) else [f"{table.path.name} line {line}" for line in table.lines]
        for table in tables
    ]
    if len(tables) > 2 and all(len(own) == 1 and own == names[0] for own in names):
        # Every input had the same name, such as DICOM, so only the results' folders tell the studies apart.
        folders = [table.path.resolve().parent for table in tables]
        names = [[(folder.parent if folder.name == "mitral" else folder).name] for folder in folders]
    origins: dict[str, Path] = {}
    for table, own in zip(tables, names, strict=True):
        for study in own:
            if study in origins:
                raise Refusal(
                    f"The study {study!r} is in {origins[study]} and in {table.path}. "
                    "Give it once, or, if they are two studies, rename one in the column study."
                )
            origins[study] = table.path
    if not origins:
        raise Refusal(f"{tables[0].path} has a header but no studies. Add a row for each.")
    limits.check_limit("The input", len(origins), MAX_STUDIES, "studies", "Give fewer at a time.")
    return list(origins)


def _labels(table: Table) -> list[int]:
    labels = []
    for line, cell in zip(table.lines, table.texts("label"), strict=True):
        label = UNLABELLED if is_missing(cell) and cell.lower() != "none" else LABELS.get(_without_zeros(cell.lower()))
        if label is None:
            raise Refusal(
                f"{table.path}: line {line} has the label {cell!r}. "
                "Write 1 for regurgitation and 0 for none, or leave it empty."
            )
        labels.append(label)
    return labels


def _without_zeros(cell: str) -> str:
    return re.sub(r"^\+?([01])[.,]0*$", r"\1", cell)


def subject_column(table: Table) -> str | None:
    return next((column for column in SUBJECT_COLUMNS if column in table.columns), None)


def _subjects(table: Table) -> list[str]:
    """Loosely spelled, since taking two people for one costs little, and one for two flatters every score."""
    return ["" if is_missing(cell) else loose_name(cell) for cell in table.texts(subject_column(table) or "subject")]
