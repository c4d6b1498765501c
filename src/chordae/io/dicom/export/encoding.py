"""Data sets as explicit little-endian bytes (DICOM PS3.5 section 7).

A 4D CT's objects hold 60,000 items. pydicom takes over a tenth of a millisecond for each, and importing it takes a
tenth of an MRI analysis.
"""

import struct
from functools import lru_cache
from typing import Any

from chordae.io.dicom.export.attributes import ATTRIBUTES
from chordae.io.dicom.export.codes import Code

ITEM_START = b"\xfe\xff\x00\xe0"
BINARY_FORMATS = {"US": "H", "UL": "I", "FL": "f", "FD": "d", "AT": "H"}
CODE_VALUE_LENGTH = 16


def item(**attributes: Any) -> bytes:
    """A data set of the attributes that are not None, given by keyword.

    Several values are a list. A sequence is a list of items, or one alone; a `Code` counts as an item.
    """
    return b"".join(item_in_parts(**attributes))


def item_in_parts(**attributes: Any) -> list[bytes]:
    """For a caller that has more to join, and pixels that are slow to copy."""
    parts: list[bytes] = []
    for keyword in sorted(attributes, key=ATTRIBUTES.__getitem__):
        if (value := attributes[keyword]) is not None:
            group, element, vr = ATTRIBUTES[keyword]
            raw = _raw(vr, value if isinstance(value, list) else [value])
            if len(raw) % 2:
                raw += b"\0" if vr in ("UI", "OB") else b" "
            form = "<2H2s2xI" if vr in ("SQ", "OB", "UC", "UT") else "<2H2sH"
            parts += struct.pack(form, group, element, vr.encode(), len(raw)), raw
    return parts


def tag(keyword: str) -> list[int]:
    """As the value of an attribute that points at another."""
    return list(ATTRIBUTES[keyword][:2])


def _raw(vr: str, values: list[Any]) -> bytes:
    if vr == "SQ":
        items = [_coded(value) if isinstance(value, Code) else value for value in values]
        return b"".join([ITEM_START + len(one).to_bytes(4, "little") + one for one in items])
    if vr == "OB":
        return b"".join(values)
    if vr in BINARY_FORMATS:
        return struct.pack(f"<{len(values)}{BINARY_FORMATS[vr]}", *values)
    if vr == "DS":
        # Ten figures fit a decimal string's 16 characters, with sign, point and exponent.
        values = [f"{round(value, 8):z.10g}" for value in values]
    return "\\".join(map(str, values)).encode()


@lru_cache(maxsize=256)
def _coded(code: Code) -> bytes:
    keyword = "CodeValue" if len(code.value) <= CODE_VALUE_LENGTH else "LongCodeValue"
    return item(**{keyword: code.value}, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)
