"""What a folder, zip or file holds: its series, and what each was taken for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from chordae.core.image import Image

Kind = Literal["gated CT", "short-axis cine", "long-axis cine", "late enhancement", "3D echo", "other"]
MODALITY: dict[str, str] = {
    "gated CT": "CT",
    "short-axis cine": "MR",
    "long-axis cine": "MR",
    "late enhancement": "MR",
    "3D echo": "US",
}


@dataclass(frozen=True)
class Recognition:
    kind: Kind
    reason: str
    view: str | None = None
    """`2ch`, `3ch` or `4ch` for a long-axis cine; `magnitude` or `phase-sensitive` for late enhancement."""
    stands_in_for: Kind | None = None
    """The kind that it may be measured as when the study has nothing better, as ungated CT may."""
    merit: tuple[float, ...] = ()
    """Orders the series of one kind: the greatest is measured unless the user chooses."""


@dataclass(frozen=True, eq=False)
class Series:
    """Images that belong on one grid. A scanner's series may be split into several of these, or joined into one."""

    id: str
    recognition: Recognition
    shape: tuple[int, int, int, int]
    """Frames, slices, rows and columns."""
    load: Callable[[], Image]
    modality: str | None = None
    description: str = ""
    numbers: tuple[int, ...] = ()
    """The scanner's series numbers that it was made from."""
    file_count: int = 1

    @property
    def kind(self) -> Kind:
        return self.recognition.kind

    @cached_property
    def image(self) -> Image:
        """The series as a scan. Raises `Refusal` where its images do not make a sound one."""
        return self.load()

    def __str__(self) -> str:
        frames, slices = self.shape[:2]
        described = f'"{self.description}", ' if self.description else ""
        return f"series {self.id} ({described}{self.kind}, {slices} slices × {frames} frames)"


@dataclass(frozen=True)
class Identifiers:
    """A patient's names, IDs and birth date, kept only so that they can be struck from text that is written out."""

    words: frozenset[str] = field(default=frozenset(), repr=False)

    def strike(self, text: str) -> str:
        if not self.words:
            return text
        longest_first = "|".join(map(re.escape, sorted(self.words, key=len, reverse=True)))
        return re.sub(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])", "…", text, flags=re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Study:
    """One visit of one patient."""

    series: tuple[Series, ...]
    height_cm: float | None = None
    weight_kg: float | None = None
    identifiers: Identifiers = Identifiers()
