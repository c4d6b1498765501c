"""Finds a user's reference files, and joins them and their rows to studies by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from chordae.core.errors import Refusal
from chordae.core.estimates import some_of
from chordae.core.findings import Finding
from chordae.evaluation.names import Tags, bare_name, possible_studies, tags_of
from chordae.evaluation.summary import grouped
from chordae.evaluation.values import Value, is_long, read_values
from chordae.io import limits
from chordae.io.points import Entry, is_point_header, read_entries
from chordae.io.results import SavedStudy, is_one_result
from chordae.io.sources import is_litter
from chordae.io.study_tables import MAX_BYTES, STUDY_COLUMNS, match_studies, study_column, study_names
from chordae.io.table import NoHeader, read_table
from chordae.io.volume import is_volume
from chordae.io.write.folder import AUTOMATIC

TABLES, MARKUPS = (".csv", ".tsv", ".txt"), (".mrk.json", ".fcsv")
NEEDED = "the columns point, x, y and z, or measurements of the results such as lv_ef"


@dataclass(frozen=True, eq=False)
class Reference:
    """What one file holds for one study."""

    file: Path
    """Within the reference folder."""
    labels: Path | None = None
    points: list[Entry] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    problem: str = ""
    row_name: str | None = None
    """The study that a table's rows name. Without it, the file's path says whose it is."""
    tags: Tags = field(default_factory=Tags)

    @property
    def names(self) -> list[str]:
        return [self.row_name] if self.row_name else list(possible_studies(self.file))

    @property
    def name(self) -> str:
        """Its study, as far as it says. Empty for labels.nii.gz, or ct/points/frame_00.mrk.json."""
        return self.row_name or bare_name(self.file.name) or bare_name(self.file.parts[0])


@dataclass(eq=False)
class References:
    by_study: dict[str, list[Reference]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def find_references(
    path: Path, results: Path, studies: Sequence[SavedStudy], known: Set[str], frame: int | None
) -> References:
    """`known` are the names of the results' measurements, and `frame` is for files that name none."""
    found, one_result = References(), is_one_result(results)
    references = list(_read_all(path, results, known, found))
    owners = _owners(references, studies)
    if one_result:
        owners = _of_the_only_study(references, owners, studies[0].name, found)
    for reference, owner in zip(references, owners, strict=True):
        if owner:
            found.by_study[owner].append(replace(reference, tags=tags_of(reference.file, owner, frame)))
        elif reference.problem:
            raise Refusal(reference.problem)
        else:
            found.unmatched.append(reference.name or reference.file.as_posix())
    found.unmatched = list(dict.fromkeys(found.unmatched))
    if not found.by_study:
        raise Refusal(
            f"No reference ({some_of(found.unmatched)}) has the name of a result "
            f"({some_of([study.name for study in studies])}). Name each file, folder or row after its study"
            + (", or say which study the result is with --study NAME." if one_result else ".")
        )
    return found


def _owners(references: list[Reference], studies: Sequence[SavedStudy]) -> list[str | None]:
    matched: dict[str, str] = {}
    held = Counter(each.file for each in references)
    # Each table apart from the paths, since one may spell as 7 what the others call 007.
    for alike in grouped(references, lambda each: each.file if held[each.file] > 1 else bool(each.row_name)).values():
        matched |= match_studies((name for each in alike for name in each.names), (study.name for study in studies))
    # A label map that lay among the scans is in a cohort too, as a failed study of its own name.
    failed = {study.name for study in studies if study.failure}
    return [
        min((matched[name] for name in each.names if name in matched), key=failed.__contains__, default=None)
        for each in references
    ]


def _of_the_only_study(
    references: list[Reference], owners: list[str | None], study: str, found: References
) -> list[str | None]:
    """One result needs no name, but a kind of reference that has several studies, or names this one, goes by name."""
    owners = list(owners)
    kinds = grouped(range(len(references)), lambda n: (bool(references[n].labels), bool(references[n].points)))
    for alike in kinds.values():
        names = {references[n].name for n in alike} - {""}
        by_name = len(names) > 1 or any(owners[n] for n in alike)
        for n in alike:
            if not (by_name and references[n].name):
                owners[n] = study
        if names and not by_name and any(references[n].row_name or re.search(r"\d", references[n].name) for n in alike):
            message = f"The reference named {min(names)} was taken to be that of the result {study}."
            found.findings.append(Finding("info", "other-name", message))
    return owners


def _read_all(path: Path, results: Path, known: Set[str], found: References) -> Iterator[Reference]:
    if not path.exists():
        raise Refusal(f"{path} is not a file or folder. Check the path.")
    root, passed_over, unknown = path if path.is_dir() else path.parent, [], list[str]()
    for file in _files(path, results) if path.is_dir() else [Path(path.name)]:
        try:
            references = _read(root, file, known, unknown, alone=not path.is_dir())
        except Refusal as refusal:
            if not path.is_dir():
                raise
            references = [] if isinstance(refusal, NoHeader) else [Reference(file, problem=str(refusal))]
        yield from references
        found.files += [root / file] if references else []
        passed_over += [] if references else [file.as_posix()]
    if not found.files:
        raise Refusal(
            f"{path} holds no reference. Give NIfTI or NRRD label maps, point files, or a table whose columns are "
            f"named as the results' measurements are: {some_of(sorted(name for name in known if '.' not in name))}."
        )
    for code, names, text in (
        ("files-not-used", passed_over, "These files are not label maps, points or tables of measurements"),
        ("columns-not-used", list(dict.fromkeys(unknown)), "No result has a measurement of these names"),
    ):
        found.findings += [Finding("info", code, f"{text}: {some_of(names)}.")] if names else []


def _files(folder: Path, results: Path) -> list[Path]:
    """But for those of results that were saved among the references, which would agree with themselves."""
    files, folder, results = [], folder.resolve(), (results if results.is_dir() else results.parent).resolve()
    for path in folder.rglob("*"):
        file = path.relative_to(folder)
        if folder in results.parents and results in path.parents:
            continue
        if path.is_file() and not any(part[0] == "." or is_litter(part) or part == AUTOMATIC for part in file.parts):
            files.append(file)
            limits.check_limit(str(folder), len(files), limits.MAX_FILES, "files", "Give the references alone.")
    return sorted(files)


def _read(root: Path, file: Path, known: Set[str], unknown: list[str], alone: bool) -> list[Reference]:
    path, name = root / file, file.name.lower()
    if is_volume(name):
        return [Reference(file, labels=path)]
    if name.endswith(MARKUPS) or (alone and name.endswith(".json")):
        return [Reference(file, points=read_entries(path, curves=True))]
    if not name.endswith(TABLES):
        return []

    def is_header(columns: list[str]) -> bool:
        return is_point_header(columns) or is_long(columns) or not known.isdisjoint(columns) or _names_studies(columns)

    table = read_table(path, is_header, NEEDED, MAX_BYTES)
    if is_point_header(table.columns):
        rows = [Reference(file, points=[entry]) for entry in read_entries(path)]
    else:
        values, others = read_values(table, known)
        unknown += others
        if not any(values):
            return []
        rows = [Reference(file, values=row) for row in values]
    several_rows = is_point_header(table.columns) or is_long(table.columns)
    if not (study_column(table) or several_rows or len(rows) == 1):
        raise Refusal(f"{path} has {len(rows)} rows, but no column study to say whose they are. Add one.")
    names: Sequence[str | None] = study_names(table, not several_rows) if study_column(table) else [None] * len(rows)
    joined = {name: Reference(file, row_name=name) for name in names}
    for row_name, row in zip(names, rows, strict=True):
        joined[row_name].points.extend(row.points)
        joined[row_name].values.extend(row.values)
    return list(joined.values())


def _names_studies(columns: list[str]) -> bool:
    return any(column in STUDY_COLUMNS for column in columns)
