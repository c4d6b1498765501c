"""Settings that users may change: frozen dataclasses whose fields say what they mean and what they accept."""

from dataclasses import field
from typing import TypeVar

Value = TypeVar("Value", int, float)


def setting(default: Value, unit: str, meaning: str, low: Value, high: Value) -> Value:
    """Declare a dataclass field that `--set` may change, within `low` and `high`."""
    return field(default=default, metadata={"unit": unit, "meaning": meaning, "low": low, "high": high})
