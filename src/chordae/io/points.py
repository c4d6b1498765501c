"""Reads points from 3D Slicer's files and from CSV."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from chordae.core.arrays import Vector
from chordae.core.errors import Refusal
from chordae.io import limits
from chordae.io.numbers import parse_number
from chordae.io.placement import RAS_TO_LPS
from chordae.io.table import read_table, read_text

NamedPoints = dict[str, dict[int | None, Vector]]
Entry = tuple[str, int | None, Vector]

NAME_COLUMNS = ("point", "label", "name")
AXIS_COLUMNS = {("x", "y", "z"): np.ones(3), ("l", "p", "s"): np.ones(3), ("r", "a", "s"): RAS_TO_LPS}
SYSTEMS = {"LPS": np.ones(3), "1": np.ones(3), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
UNPLACED = ("undefined", "missing", "preview")


def read_points(path: Path) -> NamedPoints:
    """Points by name and frame, in LPS millimetres."""
    points: NamedPoints = {}
    for name, frame, position in read_entries(path):
        if not np.array_equal(points.setdefault(name, {}).setdefault(frame, position), position):
            raise Refusal(f"{path}: {name!r} is given twice, in different places. Keep one.")
    return points


def read_entries(path: Path, curves: bool = False) -> list[Entry]:
    """Each point's name, frame and position; a table gives one for each row. `curves` adds those of Slicer's curves."""
    try:
        entries = [(_point_name(label), frame, position) for label, frame, position in _entries(path, curves)]
    except (ValueError, csv.Error) as error:
        raise Refusal(f"{path}: {error}.") from error
    if not entries:
        raise Refusal(f"{path} holds no points. Place them and save it again.")
    return entries


def _point_name(label: str) -> str:
    return re.sub(r"[\s-]+", "_", label.strip().lower())


def is_point_header(columns: list[str]) -> bool:
    return bool(set(NAME_COLUMNS) & set(columns) and _axes(columns))


def _entries(path: Path, curves: bool) -> Iterator[Entry]:
    if path.suffix.lower() not in (".json", ".fcsv"):
        return _table(path)
    text = read_text(path, limits.MAX_TABLE_BYTES)
    return _fcsv(text) if path.suffix.lower() == ".fcsv" else _markups(text, curves)


def _system(name: object) -> Vector:
    if (signs := SYSTEMS.get(str(name).strip().upper())) is None:
        raise ValueError(f"its coordinate system {name!r} is neither LPS nor RAS. Save it again from 3D Slicer")
    return signs


def _number(cell: object, where: str) -> float:
    try:
        return parse_number(str(cell))
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from error


def _markups(text: str, curves: bool) -> Iterator[Entry]:
    try:
        for markup in json.loads(text)["markups"]:
            # Curves hold a ring's many points, which have no names of their own.
            is_curve = "Curve" in markup.get("type", "")
            if is_curve and not curves:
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
                    label = markup["name"] if is_curve and markup.get("name") else point["label"]
                    yield label.strip(), int(frame[1]) if frame else None, position * scale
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


def _axes(columns: list[str]) -> tuple[str, str, str] | None:
    return next((axes for axes in AXIS_COLUMNS if set(axes) <= set(_column_names(columns))), None)


def _table(path: Path) -> Iterator[Entry]:
    table = read_table(path, is_point_header, "the columns point, x, y and z (a column named frame is optional)")
    columns, axes = _column_names(table.columns), _axes(table.columns) or ("x", "y", "z")
    name = next(column for column in NAME_COLUMNS if column in columns)
    if twice := [column for column in (name, *axes, "frame") if columns.count(column) > 1]:
        raise ValueError(f"the column {twice[0]} comes twice. Keep one")
    if other := [table.units[axis] for axis in axes if table.units.get(axis, "mm").lower() != "mm"]:
        raise ValueError(f"its coordinates are given in {other[0]}. Give LPS millimetres")
    for line, row in zip(table.lines, table.rows, strict=True):
        yield _entry(dict(zip(columns, row, strict=True)), name, axes, AXIS_COLUMNS[axes], line)


def _entry(cells: dict[str, str], name: str, axes: tuple[str, ...], signs: Vector, line: int) -> Entry:
    position = np.array([_number(cells.get(axis, ""), f"line {line}, column {axis}") for axis in axes])
    frame = cells.get("frame", "").strip()
    if not cells.get(name, "").strip():
        raise ValueError(f"line {line} does not name its point. Fill in the column {name}")
    if frame and not re.fullmatch(r"\d{1,6}([.,]0*)?", frame):
        raise ValueError(f"line {line}: {frame!r} is not a frame. Frames are whole numbers that count from 0")
    return cells[name], int(_number(frame, f"line {line}")) if frame else None, position * signs
