"""How a run is recorded, so that it can be repeated.

Options go into the result. Paths may hold a patient's name and results are passed on, so paths go into private notes
in the user's own state folder.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

from chordae.api.options import Options
from chordae.core.corrections import Edit, PlacedPoints, Source
from chordae.core.errors import Refusal
from chordae.core.request import Request
from chordae.core.study import Study
from chordae.io.corrections import MALFORMED, plain_edit, plain_source, read_edit

FILE_OPTIONS = ("labels", "templates", "atlas")
NOT_REPEATED = ("corrections", "dicom")
STATE_VARIABLE = "CHORDAE_STATE"
MOST_NOTED = 20

opened_from: WeakKeyDictionary[Study, Path] = WeakKeyDictionary()


def source_of(study: Study, scan: dict[str, Any], request: Request[Any], options: Options) -> Source:
    given = {key: value for key, value in options.items() if value is not None and key not in NOT_REPEATED}
    settings = {one.name: getattr(request.settings, one.name) for one in fields(request.settings)}
    changed = {one.name: settings[one.name] for one in fields(request.settings) if settings[one.name] != one.default}
    recorded = given | {"method": request.method, "settings": changed, "points": plain_points(request.points)}
    recorded |= {key: True for key in FILE_OPTIONS if key in given}
    if isinstance(renumbering := given.get("label_map"), Mapping):
        recorded["label_map"] = ",".join(f"{old}={new}" for old, new in renumbering.items())
    files = {key: Path(path).absolute() for key in FILE_OPTIONS if isinstance(path := given.get(key), str | PathLike)}
    if study in opened_from:
        files["study"] = opened_from[study]
    # Through JSON, so that numpy's numbers and tuples become what a file would give back.
    plain = json.loads(json.dumps(recorded, default=lambda value: value.tolist()))
    return Source(scan, {key: value for key, value in plain.items() if value not in ([], {})}, files)


def plain_points(points: PlacedPoints) -> list[dict[str, Any]]:
    return [
        plain_edit(Edit("point", name, frame, position))
        for name, frames in points.items()
        for frame, position in frames.items()
    ]


def repeated(source: Source, given: Options) -> Options:
    """The options of an earlier run, but for those that are `given` now."""
    known = Options.__annotations__.keys() - {*FILE_OPTIONS, *NOT_REPEATED}
    options = {key: value for key, value in source.options.items() if key in known}
    stated: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for key in FILE_OPTIONS:
        if source.options.get(key) and key not in stated:
            raise Refusal(f"The corrections were made on a run with --{key}. Give the same --{key} to replay them.")
    try:
        options["points"] = placed(options.get("points", ()))
        options |= {key: str(options[key]) for key in ("label_map", "method") if key in options}
        options |= {key: float(options[key]) for key in ("height", "weight") if key in options}
        settings = options.get("settings", {}) | dict(stated.get("settings", {}))
    except MALFORMED as error:
        raise Refusal("The options that were saved are damaged. Restore the file from a copy.") from error
    return cast(Options, options | stated | {"settings": settings})


def placed(points: Iterable[Any]) -> PlacedPoints:
    """Points from their plain form, in which one that was given for no frame in particular names none."""
    found: PlacedPoints = {}
    for row in points:
        edit = read_edit({"frame": 0, **row} if isinstance(row, Mapping) else row)
        if edit.kind != "point":
            raise Refusal(f"Expected a point, but got a {edit.kind} correction.")
        found.setdefault(edit.name, {})[row.get("frame")] = edit.place
    return found


def _note(source: Source) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".local" / "state"
    name = hashlib.sha256(json.dumps(plain_source(source), sort_keys=True).encode()).hexdigest()[:32]
    return Path(os.environ.get(STATE_VARIABLE) or Path(state, "chordae"), "studies", f"{name}.json")


def _noted(source: Source) -> dict[str, dict[str, str]]:
    """The paths of each run like this one, by its result folder, from first to last."""
    try:
        return dict(json.loads(_note(source).read_bytes()))
    except (OSError, RuntimeError, *MALFORMED):
        return {}


def remember(source: Source, out: Path) -> None:
    """Note where the inputs of the result in `out` are. Without a home to write in, `review` will ask for them."""
    if not source.files:
        return
    runs = _noted(source) | {str(out.resolve()): {key: str(path) for key, path in source.files.items()}}
    with suppress(OSError, RuntimeError):
        note = _note(source)
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=note.parent, delete=False) as fresh:
            json.dump(dict(list(runs.items())[-MOST_NOTED:]), fresh)
        Path(fresh.name).replace(note)


def recall(source: Source, out: Path) -> dict[str, Path]:
    """The inputs that are still where they were. A result that has moved is taken for the latest run like it."""
    runs = _noted(source)
    own = runs.get(str(out.resolve()), {})
    # The fingerprint vouches for another run's study, but its labels may be another reader's.
    others = [(key, path) for run in runs.values() for key, path in run.items() if key == "study" or not own]
    return {key: Path(path) for key, path in (*others, *own.items()) if Path(path).exists()}
