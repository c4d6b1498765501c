"""Lets long loops say how far they are without knowing who is watching."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

listener: ContextVar[Callable[[str, int, int], None]] = ContextVar("listener", default=lambda step, done, total: None)
"""Is called with a step's name, the items done and their total."""


def track(step: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """Yield `items`, telling the listener as each is finished."""
    tell = listener.get()
    tell(step, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        tell(step, done, total)
