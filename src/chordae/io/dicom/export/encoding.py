"""Long sequences of small items, written straight as explicit little-endian bytes (PS3.5 section 7).

A 4D CT's segmentations hold 60,000 items, and pydicom takes over a tenth of a millisecond to make and write each.
"""

import struct
from collections.abc import Iterable
from functools import cache

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.sr.coding import Code
from pydicom.tag import Tag

ITEM = b"\xfe\xff\x00\xe0"


@cache
def _start(keyword: str) -> bytes:
    tag = Tag(keyword)
    return struct.pack("<2H", tag.group, tag.element) + dictionary_VR(tag).encode()


def element(keyword: str, value: str | bytes) -> bytes:
    """Of a kind whose length takes two bytes. An item is its elements joined in the order of their tags."""
    start, raw = _start(keyword), value.encode() if isinstance(value, str) else value
    raw += (b"\0" if start.endswith(b"UI") else b" ") * (len(raw) % 2)
    return start + struct.pack("<H", len(raw)) + raw


def _joined(items: Iterable[bytes]) -> bytes:
    return b"".join(ITEM + struct.pack("<I", len(item)) + item for item in items)


def sequence(keyword: str, *items: bytes) -> bytes:
    value = _joined(items)
    return _start(keyword) + struct.pack("<HI", 0, len(value)) + value


def code_sequence(keyword: str, code: Code) -> bytes:
    parts = {"CodeValue": code.value, "CodingSchemeDesignator": code.scheme_designator, "CodeMeaning": code.meaning}
    return sequence(keyword, b"".join(element(*part) for part in parts.items()))


def set_sequence(made: Dataset, keyword: str, items: Iterable[bytes]) -> None:
    value = _joined(items)
    made[Tag(keyword)] = RawDataElement(Tag(keyword), "SQ", len(value), value, 0, False, True)
    # pydicom writes raw elements as they are only into the encoding that it believes they came in.
    made.set_original_encoding(False, True, convert_encodings(made.SpecificCharacterSet))
