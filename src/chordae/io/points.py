"""Reads points from 3D Slicer's files and from CSV."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from chordae.core.arrays import Vector
from chordae.core.errors import Refusal
from chordae.io import limits
from chordae.io.placement import RAS_TO_LPS

NamedPoints = dict[str, dict[int | None, Vector]]
Entry = tuple[str, int | None, Vector]

NAME_COLUMNS = ("point", "label", "name")
AXIS_COLUMNS = {("x", "y", "z"): np.ones(3), ("l", "p", "s"): np.ones(3), ("r", "a", "s"): RAS_TO_LPS}
SYSTEMS = {"LPS": np.ones(3), "1": np.ones(3), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
UNPLACED = ("undefined", "missing", "preview")
MAX_TITLE_LINES = 100


def read_points(path: Path) -> NamedPoints:
    """Points by name and frame, in LPS millimetres."""
    try:
        limits.check_limit(str(path), path.stat().st_size, limits.MAX_TABLE_BYTES, "bytes", "Give a file of points.")
        text = unicodedata.normalize("NFKC", path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise Refusal(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    parse = {".json": _markups, ".fcsv": _fcsv}.get(path.suffix.lower(), _table)
    points: NamedPoints = {}
    try:
        if "\0" in text:
            raise ValueError("it is not UTF-8 text. Save it as UTF-8")
        for label, frame, position in parse(text):
            name = re.sub(r"[\s-]+", "_", label.strip().lower())
            if not np.array_equal(points.setdefault(name, {}).setdefault(frame, position), position):
                raise ValueError(f"{name!r} is given twice, in different places. Keep one")
    except (ValueError, csv.Error) as error:
        raise Refusal(f"{path}: {error}.") from error
    if not points:
        raise Refusal(f"{path} holds no points. Place them and save it again.")
    return points


def _system(name: object) -> Vector:
    if (signs := SYSTEMS.get(str(name).strip().upper())) is None:
        raise ValueError(f"its coordinate system {name!r} is neither LPS nor RAS. Save it again from 3D Slicer")
    return signs


def _number(cell: object, where: str) -> float:
    text = str(cell).strip().replace("−", "-")
    # A thousands separator is unmistakable only beside another mark for decimals.
    text = re.sub(r"^([+-]?\d)([,. ])(\d{3})(?!\2)([.,])", r"\1\3\4", text).replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", text):
        raise ValueError(f"{where}: {cell!r} is not a number. Give plain millimetres, such as -12.5")
    return float(text)


def _markups(text: str) -> Iterator[Entry]:
    try:
        for markup in json.loads(text)["markups"]:
            # Curves hold a ring's many points, which have no names of their own.
            if "Curve" in markup.get("type", ""):
                continue
            scale = _system(markup.get("coordinateSystem") or "LPS")
            if markup.get("coordinateUnits") in ("um", ["um", "UCUM", "micrometer"]):
                scale = scale / 1000
            for point in markup.get("controlPoints") or ():
                if str(point.get("positionStatus")).strip().lower() not in UNPLACED:
                    frame = re.fullmatch(r"(?i)\s*frame\s+(\d+)\W*", point.get("description") or "")
                    position = np.array([_number(value, point["label"]) for value in point["position"]])
                    if len(position) != 3:
                        raise ValueError(f"{point['label']} does not have three coordinates. Save it again")
                    yield point["label"].strip(), int(frame[1]) if frame else None, position * scale
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno} is not valid JSON ({error.msg}). Save it again from 3D Slicer"
        ) from error
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is not a 3D Slicer markups file with labelled points. Save it as .mrk.json") from error


def _fcsv(text: str) -> Iterator[Entry]:
    declared = {key.lower(): value for key, value in re.findall(r"(?m)^#\s*(\w+)\s*=\s*(.*?)[,\s]*$", text)}
    # Slicer wrote RAS for as long as it declared nothing.
    signs = _system(declared.get("coordinatesystem", "RAS"))
    columns = _column_names(declared.get("columns", FCSV_COLUMNS).split(","))
    if not {"x", "y", "z", "label"} <= set(columns):
        raise ValueError("its columns lack x, y, z or label. Save it again from 3D Slicer")
    for line, row in enumerate(csv.reader(text.splitlines()), start=1):
        if any(cell.strip() for cell in row) and not row[0].lstrip().startswith("#"):
            yield _entry(dict(zip(columns, row, strict=False)), "label", ("x", "y", "z"), signs, line)


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s_]*[(\[]?mm[)\]]?$", "", cell.strip().lower()) for cell in cells]


def _table(text: str) -> Iterator[Entry]:
    lines = text.splitlines(keepends=True)
    # The header is known by its names, which also settles the separator and passes over any title.
    for start, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in ",;\t|":
            columns = _column_names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            name = next((column for column in NAME_COLUMNS if column in columns), None)
            axes = next((axes for axes in AXIS_COLUMNS if set(axes) <= set(columns)), None)
            if name and axes:
                return _rows(lines, start + 1, separator, columns, name, axes)
    raise ValueError("no header names the columns point, x, y and z. Add one; a column named frame is optional")


def _rows(
    lines: list[str], start: int, separator: str, columns: list[str], name: str, axes: tuple[str, str, str]
) -> Iterator[Entry]:
    if twice := [column for column in (name, *axes, "frame") if columns.count(column) > 1]:
        raise ValueError(f"the column {twice[0]} comes twice. Keep one")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    for row in reader:
        line = start + reader.line_num
        if not any(cell.strip() for cell in row) or row[0].startswith("#") or _column_names(row) == columns:
            continue
        if any(cell.strip() for cell in row[len(columns) :]):
            raise ValueError(
                f"line {line} has more values than the header. With decimal commas, separate by semicolons"
            )
        cells = dict(zip(columns, row, strict=False))
        if not all(cells.get(axis, "").strip(" ()[]") == "mm" for axis in axes):
            yield _entry(cells, name, axes, AXIS_COLUMNS[axes], line)


def _entry(cells: dict[str, str], name: str, axes: tuple[str, ...], signs: Vector, line: int) -> Entry:
    position = np.array([_number(cells.get(axis, ""), f"line {line}, column {axis}") for axis in axes])
    frame = cells.get("frame", "").strip()
    if not cells.get(name, "").strip():
        raise ValueError(f"line {line} does not name its point. Fill in the column {name}")
    if frame and not re.fullmatch(r"\d{1,6}([.,]0*)?", frame):
        raise ValueError(f"line {line}: {frame!r} is not a frame. Frames are whole numbers that count from 0")
    return cells[name], int(_number(frame, f"line {line}")) if frame else None, position * signs
