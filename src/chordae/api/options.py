"""Checks what a user asks for, and makes a `Request` of it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from chordae.analyses import ANALYSES, Analysis
from chordae.api.atlases import atlas_source
from chordae.core.arrays import Array
from chordae.core.errors import Refusal
from chordae.core.findings import Finding
from chordae.core.image import Image
from chordae.core.labels import Label
from chordae.core.request import Request
from chordae.core.study import Study
from chordae.io import read_labels
from chordae.io.placement import RAS_TO_LPS
from chordae.io.points import NamedPoints, read_points

File = str | PathLike[str]
GivenPoints = Mapping[str, Sequence[float] | Mapping[int | None, Any]]
"""By name, a position or one for each of some frames."""
SettingValues = Mapping[str, float | str]

HEIGHT_CM = (30, 260)
WEIGHT_KG = (1, 450)


class Options(TypedDict, total=False):
    """The options of an analysis's command. None is the same as leaving one out."""

    method: str | None
    labels: File | Image | None
    label_map: Mapping[int, int] | str | None
    points: File | GivenPoints | None
    corrections: File | None
    dicom: bool | None
    series: str | int | Sequence[str | int] | None
    height: float | None
    weight: float | None
    settings: SettingValues | None
    templates: File | None
    atlas: File | None
    frame: int | None


def check_analysis(name: str | None) -> None:
    if name not in (None, *ANALYSES):
        raise Refusal(f"There is no analysis {name!r}. Choose from: {', '.join(ANALYSES)}.")


def make_request(analysis: Analysis, options: Options) -> Request[Any]:
    """All that can be checked before the study is read."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"{analysis.name}() has no option {min(unknown)!r}; it has {', '.join(Options.__annotations__)}"
        )
    method = options.get("method") or analysis.methods[0]
    if method not in analysis.methods:
        raise Refusal(f"{analysis.name} has no method {method!r}. Choose from: {', '.join(analysis.methods)}.")
    settings = _settings(analysis, options.get("settings") or {})
    labels, points = _labels(analysis, options), _points(analysis, options.get("points"))
    templates = _templates(analysis, method, options.get("templates"))
    return _with_atlases(Request(method, settings, labels, points, templates=templates), analysis, options)


def _with_atlases(request: Request[Any], analysis: Analysis, options: Options) -> Request[Any]:
    frame, folder = options.get("frame"), options.get("atlas")
    if not analysis.takes_atlases:
        if frame is not None or folder is not None:
            raise Refusal(f"--frame and --atlas are for `chordae cusps`, not for {analysis.name}. Leave them out.")
        return request
    if frame is not None and (not isinstance(frame, Integral) or frame < 0):
        raise Refusal(f"--frame {frame} is not a frame. Frames are whole numbers that count from 0.")
    return replace(request, frame=None if frame is None else int(frame), atlases=atlas_source(folder))


def _templates(analysis: Analysis, method: str, file: File | None) -> Array | None:
    if file is None:
        return None
    if method != analysis.template_method:
        raise Refusal("--templates is for `chordae scar --method random-walk`. Use that method, or leave it out.")
    from chordae.models.wall_templates import read_templates

    return read_templates(Path(file))


def _settings(analysis: Analysis, values: SettingValues) -> Any:
    declared = {setting.name: setting for setting in fields(analysis.settings)}
    checked = {}
    for name, given in values.items():
        if name not in declared:
            raise Refusal(f"{analysis.name} has no setting {name!r}. It has: {', '.join(declared)}.")
        about, whole = declared[name].metadata, isinstance(declared[name].default, int)
        try:
            value = float(given)
        except (TypeError, ValueError):
            value = math.nan
        if not about["low"] <= value <= about["high"] or (whole and not value.is_integer()):
            allowed = f"{'a whole' if whole else 'a'} number from {about['low']:g} to {about['high']:g} {about['unit']}"
            raise Refusal(f"The setting {name} must be {allowed.strip()}, not {given!r}.")
        checked[name] = int(value) if whole else value
    return analysis.settings(**checked)


def _labels(analysis: Analysis, options: Options) -> Image | None:
    source, label_map = options.get("labels"), options.get("label_map")
    if read_renumbering(label_map or {}) and source is None:
        raise Refusal("--label-map renumbers the map that --labels gives. Add --labels, or leave it out.")
    if source is None:
        return None
    if not analysis.takes_labels:
        raise Refusal(f"{analysis.name} does not measure a given label map. Leave out --labels.")
    name, image = ("The label map", source) if isinstance(source, Image) else (str(source), read_labels(Path(source)))
    return renumbered(image, label_map, name)


def renumbered(image: Image, label_map: Mapping[int, int] | str | None, name: str) -> Image:
    """A label map whose frames are renumbered and checked as they are read. Refusals call it `name`."""
    renumbering = read_renumbering(label_map or {})

    def read(frame: int) -> Array:
        given = image.read(frame)
        values = given.copy() if given.dtype.itemsize > 1 else given.astype(np.int16)
        for old, new in renumbering.items():
            values[given == old] = new
        strange = (
            (values < 0) | (values > max(Label)) | (values != np.rint(values) if values.dtype.kind == "f" else False)
        )
        if strange.any():
            raise Refusal(
                f"{name} holds {values[strange][0]:g}, but labels are whole numbers from 0 to {max(Label):d}. "
                "Check that it is a label map, and renumber it with --label-map."
            )
        return values.astype(np.uint8)

    return replace(image, read=read)


def read_renumbering(given: Mapping[int, int] | str) -> dict[int, int]:
    text = given if isinstance(given, str) else ",".join(f"{old}={new}" for old, new in given.items())
    pairs = [re.fullmatch(r"\s*(\d{1,5})\s*=\s*(\d{1,5})\s*", part) for part in text.split(",") if part.strip()]
    numbers = {int(pair[1]): int(pair[2]) for pair in pairs if pair}
    if len(numbers) < len(pairs) or any(new > max(Label) for new in numbers.values()):
        raise Refusal(
            f"--label-map {text} is not valid. Give FROM=TO pairs such as 1=3,3=1, "
            f"with each FROM once and each TO from 0 to {max(Label):d}."
        )
    return numbers


def _points(analysis: Analysis, source: File | GivenPoints | None) -> NamedPoints:
    if source is None:
        return {}
    points: NamedPoints
    if isinstance(source, Mapping):
        framed = {name: own if isinstance(own, Mapping) else {None: own} for name, own in source.items()}
        points = {name: {frame: np.asarray(at, float) for frame, at in own.items()} for name, own in framed.items()}
        if any(position.shape != (3,) for frames in points.values() for position in frames.values()):
            raise Refusal("Give each point as its three coordinates, in LPS millimetres.")
    else:
        points = read_points(Path(source))
    if unknown := [name for name in points if name not in analysis.point_names]:
        raise Refusal(
            f"{_origin(source)} names the point {unknown[0]!r}, which {analysis.name} does not use. "
            f"It uses: {', '.join(analysis.point_names) or 'none'}. Rename or remove it."
        )
    return points


def _origin(source: object) -> str:
    return str(source) if isinstance(source, str | PathLike) else "The list of points"


def check_points(points: NamedPoints, scans: Sequence[Image], source: object) -> None:
    last = max(scan.frame_count for scan in scans) - 1

    def inside(position: Array) -> bool:
        return any(scan.grid.contains(position) for scan in scans)

    placed = [(name, frame, position) for name, frames in points.items() for frame, position in frames.items()]
    for name, frame, position in placed:
        if frame is not None and not 0 <= frame <= last:
            raise Refusal(f"{_origin(source)} puts {name} in frame {frame}, but the scan's frames are 0 to {last}.")
        if not inside(position):
            hint = "Check that it was placed on this scan, in LPS millimetres."
            if all(inside(other * RAS_TO_LPS) for _, _, other in placed):
                hint = "The points would fit if mirrored, so they seem to be RAS: negate x and y to get LPS."
            raise Refusal(f"{_origin(source)} puts {name} at {position.round(1).tolist()}, outside the scan. {hint}")


def body_surface(study: Study, height: float | None, weight: float | None) -> tuple[float | None, list[Finding]]:
    """Mosteller's area in m², from what the user gave and otherwise from the study."""
    sizes = []
    for name, unit, (low, high), given, stored in (
        ("height", "cm", HEIGHT_CM, height, study.height_cm),
        ("weight", "kg", WEIGHT_KG, weight, study.weight_kg),
    ):
        if given is not None and not low <= given <= high:
            raise Refusal(f"--{name} {given:g} is not plausible. Give it in {unit}, from {low} to {high}.")
        sizes.append(given or (stored if stored and low <= stored <= high else None))
    if not (sizes[0] and sizes[1]):
        if height or weight:
            raise Refusal(f"Indexing needs --{'weight' if height else 'height'} too, and the study does not give it.")
        return None, []
    area = math.sqrt(sizes[0] * sizes[1] / 3600)
    origin = (
        "as given"
        if height and weight
        else "partly from the scan's tags"
        if height or weight
        else "from the scan's tags"
    )
    message = (
        f"Indexed values use a body surface of {area:.2f} m² (Mosteller): {sizes[0]:g} cm, {sizes[1]:g} kg, {origin}."
    )
    return area, [Finding("info", "body-surface", message)]
