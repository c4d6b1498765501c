"""What is found over many studies, as opposed to what is measured in one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Interval = tuple[float, float]
NO_INTERVAL = (math.nan, math.nan)
MOST_NAMED = 8


@dataclass(frozen=True)
class Estimate:
    value: float
    unit: str = ""
    interval: Interval = NO_INTERVAL
    """At 95 %."""
    count: int | None = None
    """The studies that it rests on."""


def counted(count: int, one: str = "study", several: str = "studies") -> str:
    return f"{count:,} {one if count == 1 else several}"


def some_of(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + rest
