"""The `label_map` option."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chordae.core.arrays import Array
from chordae.core.errors import Refusal
from chordae.core.image import Image
from chordae.core.labels import Label


def renumbered(image: Image, label_map: Mapping[int, int] | str | None, name: str) -> Image:
    """A label map whose frames are renumbered and checked as they are read. Refusals call it `name`."""
    renumbering = read_renumbering(label_map or {})

    def read(frame: int) -> Array:
        given = image.read(frame)
        values = given.copy() if given.dtype.itemsize > 1 else given.astype(np.int16)
        for old, new in renumbering.items():
            values[given == old] = new
        strange = (values < 0) | (values > max(Label))
        if values.dtype.kind == "f":
            strange |= values != np.rint(values)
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
