"""One analysis under review: its corrections so far, and their numbers."""

from collections.abc import Sequence
from dataclasses import replace

from chordae.api.case import Case
from chordae.api.options import Options
from chordae.core.anatomy import Anatomy
from chordae.core.corrections import Corrections, Edit
from chordae.core.image import Image
from chordae.core.result import AnalysisResult

Steps = tuple[tuple[Edit, ...], ...]
"""Edits in the groups in which they are undone."""


class Draft:
    """A change that is refused leaves it as it was."""

    def __init__(self, case: Case, options: Options, chosen: tuple[str, ...] = ()) -> None:
        self.case = case
        self.options = options
        self.chosen = chosen
        """The names of the options that the reader set, changed or removed."""
        self.automatic = self.current = case.measure(pictures=False)
        self.notices: list[str] = []
        """What the reader should know about reopening it."""
        self._history: list[Steps] = [()]
        self._position = 0

    @property
    def edits(self) -> tuple[Edit, ...]:
        return _flat(self._history[self._position])

    @property
    def anatomy(self) -> Anatomy:
        assert self.current.anatomy is not None
        return self.current.anatomy

    @property
    def images(self) -> dict[str, Image]:
        """An analysis of several views says which of them it used, and what it took each for."""
        return self.anatomy.views or self.case.images

    @property
    def can_undo(self) -> bool:
        return self._position > 0

    @property
    def can_redo(self) -> bool:
        return self._position < len(self._history) - 1

    def correct(self, edits: Sequence[Edit]) -> None:
        """Make these edits as one step."""
        self._go([*self._history[: self._position + 1], (*self._history[self._position], tuple(edits))])

    def restore(self, edits: Sequence[Edit]) -> None:
        """Take up earlier edits, each of which can then be undone."""
        steps = tuple((edit,) for edit in edits)
        self._go([steps[:count] for count in range(len(steps) + 1)])

    def clear(self) -> None:
        """Return to the automatic result. That, too, can be undone."""
        self._go([*self._history[: self._position + 1], ()])

    def undo(self) -> None:
        if self.can_undo:
            self._go(self._history, self._position - 1)

    def redo(self) -> None:
        if self.can_redo:
            self._go(self._history, self._position + 1)

    def corrections(self) -> Corrections:
        return replace(self.current.corrections or Corrections(self.case.source), chosen=self.chosen)

    def finished(self) -> AnalysisResult:
        """With pictures, and made just as `--corrections` makes it."""
        return self.case.replay(self.corrections())

    def _go(self, history: list[Steps], position: int | None = None) -> None:
        position = len(history) - 1 if position is None else position
        edits = _flat(history[position])
        self.current = self.case.measure(edits, pictures=False) if edits else self.automatic
        self._history, self._position = history, position


def _flat(steps: Steps) -> tuple[Edit, ...]:
    return tuple(edit for step in steps for edit in step)
