"""Finds the attributes that chordae reads, and where the pixels start, in a DICOM file (PS3.5 chapter 7, PS3.10).

A 4D CT has thousands of files. Stepping over their elements and decoding none is several times faster than
building a pydicom data set for each, and raises no warnings about values that are never used.
"""

import struct
import zlib
from dataclasses import dataclass, field

from chordae.io import limits
from chordae.io.dicom import tags as t
from chordae.io.sources import Source

BIG_ENDIAN = "1.2.840.10008.1.2.2"
DEFLATED = "1.2.840.10008.1.2.1.99"
PIXEL_DATA = 0x7FE0_0010
ITEM, ITEM_END, SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
UNDEFINED_LENGTH = 0xFFFF_FFFF
LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
FIRST_READ_BYTES = 4096
MAX_DEPTH = 32
FUNCTIONAL_GROUPS = (t.SHARED_GROUPS, t.PER_FRAME_GROUPS)
ULTRASOUND_REGIONS = 0x0018_6011

# The sequences of an enhanced file that describe the frame itself, rather than something that it refers to.
MACROS = frozenset(
    (
        *(0x0018_9112, 0x0018_9114, 0x0018_9115, 0x0018_9118, 0x0018_9226, 0x0018_9314, 0x0018_9329, 0x0018_9807),
        *(0x0020_9111, 0x0020_9113, 0x0020_9116, 0x0020_930E, 0x0020_930F, 0x0020_9310, 0x0028_9110, 0x0028_9145),
    )
)
ENTERED = frozenset((*MACROS, *FUNCTIONAL_GROUPS, ULTRASOUND_REGIONS))


@dataclass(eq=False, slots=True)
class Header:
    source: Source
    tags: t.Tags = field(default_factory=dict)
    syntax: str = ""
    start: int = 0
    """Where the data set begins."""
    pixel_offset: int | None = None
    pixel_length: int = 0
    fault: str | None = None
    """Why the file is damaged; `tags` then holds what came before the fault."""


def read_header(source: Source, wanted: frozenset[int] = t.READ) -> Header | None:
    """The header of a DICOM file, or None for any other file."""
    data = source.start(FIRST_READ_BYTES)
    marked = data[128:132] == b"DICM"
    if not marked and not _starts_like_data_set(data):
        return None
    while True:
        header = Header(source)
        try:
            _parse(data, header, wanted, whole=len(data) >= source.size)
        except (EOFError, struct.error):
            if len(data) < limits.MAX_HEADER_BYTES and len(more := source.start(4 * len(data))) > len(data):
                data = more
                continue
            header.fault = "its header is cut short or corrupt"
        except (ValueError, zlib.error):
            header.fault = "its header is corrupt"
        return header if marked or header.tags else None


def inflate(data: bytes, start: int) -> bytes:
    """A file in the deflated transfer syntax, with its data set unpacked."""
    return data[:start] + zlib.decompressobj(-zlib.MAX_WBITS).decompress(data[start:], limits.MAX_HEADER_BYTES)


def _starts_like_data_set(data: bytes) -> bool:
    """Whether a file without a preamble opens with an early element of the meta or the identifying group."""
    if len(data) < 8 or data[:2] not in (b"\x02\0", b"\x08\0") or data[2] > 0x60 or data[3]:
        return False
    return data[4:6] in SHORT_VRS | LONG_VRS or int.from_bytes(data[4:8], "little") < 256


def _parse(data: bytes, header: Header, wanted: frozenset[int], whole: bool) -> None:
    position = 132 if data[128:132] == b"DICM" else 0
    position = header.start = _Walker(data, "<", wanted).elements(position, len(data), header.tags, stop=0x0003_0000)
    header.syntax = t.code(header.tags, t.TRANSFER_SYNTAX)
    if header.syntax == DEFLATED:
        if not whole:
            raise EOFError
        data = inflate(data, position)
    walker = _Walker(data, ">" if header.syntax == BIG_ENDIAN else "<", wanted)
    position = walker.elements(position, len(data), header.tags, stop=PIXEL_DATA)
    if position >= len(data):
        if not whole:
            raise EOFError
    elif walker.stopped_at[0] == PIXEL_DATA:
        _, header.pixel_offset, header.pixel_length = walker.stopped_at


class _Walker:
    def __init__(self, data: bytes, order: str, wanted: frozenset[int]) -> None:
        self.data, self.big_endian, self.wanted = data, order == ">", wanted
        self.explicit = struct.Struct(order + "HH2sH").unpack_from
        self.implicit = struct.Struct(order + "HHI").unpack_from
        self.long = struct.Struct(order + "I").unpack_from
        self.stopped_at = (0, 0, 0)

    def elements(self, position: int, end: int, found: t.Tags, stop: int = ITEM_END, depth: int = 0) -> int:
        """Collect elements into `found`, and return the position of `end` or of the first tag from `stop` on."""
        data, read_explicit, wanted = self.data, self.explicit, self.wanted
        # Taken from the bytes, since files misstate their syntax and unknown sequences switch to implicit.
        explicit = data[position + 4 : position + 6] in SHORT_VRS or data[position + 4 : position + 6] in LONG_VRS
        while position < end:
            group, element, vr, length = read_explicit(data, position)
            tag, start = group << 16 | element, position + 8
            if not explicit or vr not in SHORT_VRS:
                if explicit and vr in LONG_VRS:
                    length, start = self.long(data, start)[0], start + 4
                else:
                    length = self.long(data, position + 4)[0]
            if tag >= stop:
                self.stopped_at = (tag, start, length)
                return position
            if tag in ENTERED or length == UNDEFINED_LENGTH:
                position = self.sequence(tag, start, length, found, depth + 1)
                continue
            position = start + length
            if position > len(data):
                raise EOFError
            if tag in wanted:
                found[tag] = self.little_endian(tag, data[start:position]) if self.big_endian else data[start:position]
            elif not tag and not length:
                raise ValueError("a run of zeros")
        return position

    def sequence(self, tag: int, position: int, length: int, found: t.Tags, depth: int) -> int:
        """Step over a sequence. Functional groups are kept as lists, and their macros are merged into `found`."""
        if depth > MAX_DEPTH:
            raise ValueError("sequences nested too deeply")
        end, items = position + length, []
        while position < end:
            group, element, size = self.implicit(self.data, position)
            position += 8
            if group << 16 | element == SEQUENCE_END:
                break
            if group << 16 | element != ITEM:
                raise ValueError("a sequence without items")
            item: t.Tags = {}
            if size == UNDEFINED_LENGTH:
                position = self.elements(position, end, item, depth=depth) + 8
            else:
                if tag in ENTERED:
                    self.elements(position, position + size, item, depth=depth)
                position += size
            items.append(item)
        if tag in FUNCTIONAL_GROUPS:
            found[tag] = items
        elif tag in ENTERED and items:
            found.update(items[0])
        return position

    @staticmethod
    def little_endian(tag: int, value: bytes) -> bytes:
        if tag not in t.BINARY:
            return value
        size = struct.calcsize(t.BINARY[tag])
        return b"".join(value[start : start + size][::-1] for start in range(0, len(value), size))
