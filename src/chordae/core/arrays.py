"""Names for arrays, so that a signature says what one holds."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = Array
Integers: TypeAlias = Array
Mask: TypeAlias = Array
Points: TypeAlias = Array
"""(..., 3) positions in LPS millimetres."""
Vector: TypeAlias = Array
"""A (3,) position or direction in LPS."""
