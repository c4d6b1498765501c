"""Loops that numba compiles when they are first called, and keeps for later runs."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit
from numba.core import event

ONCE = "Compiling for this computer. The first run of an analysis takes up to half a minute longer; later ones do not."
EACH_TIME = (
    "Compiling for this computer, which takes up to half a minute for an analysis. No folder can be written to keep "
    "the result; set NUMBA_CACHE_DIR to one, or every run will do this."
)

_notices: dict[object, str] = {}


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` with these options, cached and without the interpreter lock.

    numba keeps the code beside the source or, where that is read-only, in the user's cache folder.
    """

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            dispatcher, notice = njit(cache=True, nogil=True, **options)(function), ONCE
        except RuntimeError:
            # Neither can be written, as in a container whose user has no home.
            dispatcher, notice = njit(nogil=True, **options)(function), EACH_TIME
        _notices[dispatcher] = notice
        return dispatcher

    return compiled


@cache
def _say_once(notice: str) -> None:
    logging.getLogger("chordae").warning(notice)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Hears of true compiling only, not of loading from the cache."""

    def on_start(self, started: Any) -> None:
        if notice := _notices.get(started.data["dispatcher"]):
            _say_once(notice)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Announcer())
