"""Data sets as explicit little-endian bytes (DICOM PS3.5 section 7).

A 4D CT's objects hold 60,000 items. pydicom takes over a tenth of a millisecond for each, and importing it takes a
tenth of an MRI analysis.
"""

import struct
from functools import cache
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
    for keyword, vr, start, length, padding in _layout(*attributes):
        if (value := attributes[keyword]) is not None:
            raw = value.encode() if isinstance(value, str) else _raw(vr, value if isinstance(value, list) else [value])
            raw += padding * (len(raw) % 2)
            parts += start, length.pack(len(raw)), raw
    return parts


def tag(keyword: str) -> list[int]:
    """As the value of an attribute that points at another."""
    return list(ATTRIBUTES[keyword][:2])


@cache
def _layout(*keywords: str) -> list[tuple[str, str, bytes, struct.Struct, bytes]]:
    """In the order of their tags: each keyword, its VR, its first bytes, its length's form and its padding."""
    layout = []
    for keyword in sorted(keywords, key=ATTRIBUTES.__getitem__):
        group, element, vr = ATTRIBUTES[keyword]
        start = struct.pack("<2H2s", group, element, vr.encode())
        length = struct.Struct("<2xI" if vr in ("SQ", "OB", "UC", "UT") else "<H")
        layout.append((keyword, vr, start, length, b"\0" if vr in ("UI", "OB") else b" "))
    return layout


def _raw(vr: str, values: list[Any]) -> bytes:
    if vr == "SQ":
        parts: list[bytes] = []
        for value in values:
            one = _coded(value) if isinstance(value, Code) else value
            parts += ITEM_START, len(one).to_bytes(4, "little"), one
        return b"".join(parts)
    if vr == "OB":
        return b"".join(values)
    if vr in BINARY_FORMATS:
        return struct.pack(f"<{len(values)}{BINARY_FORMATS[vr]}", *values)
    if vr == "DS":
        # Ten figures fit a decimal string's 16 characters, with sign, point and exponent.
        values = [f"{round(value, 8):z.10g}" for value in values]
    return "\\".join(map(str, values)).encode()


@cache
def _coded(code: Code) -> bytes:
    keyword = "CodeValue" if len(code.value) <= CODE_VALUE_LENGTH else "LongCodeValue"
    return item(**{keyword: code.value}, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)
