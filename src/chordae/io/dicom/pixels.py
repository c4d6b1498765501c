"""Reads the pixels of one DICOM image into an array that the caller owns."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from chordae.core.arrays import Array
from chordae.core.errors import Refusal
from chordae.io.dicom.header import BIG_ENDIAN, DEFLATED, UNDEFINED_LENGTH, Header, inflate
from chordae.io.sources import damaged

AIR_HU = -1024
RLE = "1.2.840.10008.1.2.5"
CODECS = {
    RLE: "dicomrle",
    **{f"1.2.840.10008.1.2.4.{number}": "jpeg8" for number in (50, 51, 57, 70)},
    **{f"1.2.840.10008.1.2.4.{number}": "jpegls" for number in (80, 81)},
    **{f"1.2.840.10008.1.2.4.{number}": "jpeg2k" for number in (90, 91, 201, 202, 203)},
}
CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff", b"\0\0\0\x0cjP")
SEQUENCE_END = b"\xfe\xff\xdd\xe0"


@dataclass(frozen=True)
class Storage:
    """How an image's values are stored."""

    rows: int
    columns: int
    bits_allocated: int
    bits_stored: int
    signed: bool

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{'i' if self.signed else 'u'}{self.bits_allocated // 8}")

    @property
    def image_bytes(self) -> int:
        return self.rows * self.columns * self.bits_allocated // 8


class Pixels:
    """The images of one file."""

    __slots__ = ("_fragments", "count", "header", "storage")

    def __init__(self, header: Header, storage: Storage, count: int) -> None:
        self.header, self.storage, self.count = header, storage, count
        self._fragments: list[list[tuple[int, int]]] | None = None

    @property
    def is_packed(self) -> bool:
        """Whether reading is mostly decoding, which other threads can do meanwhile."""
        return self.header.pixel_length == UNDEFINED_LENGTH or not isinstance(self.header.source.location, str)

    def is_cut_short(self) -> bool:
        """Whether the file's size shows that it cannot hold its images."""
        header = self.header
        room = header.source.size - (header.pixel_offset or 0)
        if header.pixel_length == UNDEFINED_LENGTH:
            return room < 8 * (self.count + 2)
        room = header.pixel_length if header.syntax == DEFLATED else min(room, header.pixel_length)
        return room < self.count * self.storage.image_bytes

    @contextmanager
    def open(self) -> Iterator[Any]:
        header = self.header
        with header.source.open(again=self.count > 1) as stream:
            yield io.BytesIO(inflate(stream.read(), header.start)) if header.syntax == DEFLATED else stream

    def read_into(self, out: Array, index: int, stream: Any) -> None:
        """Fill `out`, of the stored size and width, with the stored values of image `index` of the open file."""
        header, size = self.header, self.storage.image_bytes
        offset = (header.pixel_offset or 0) + index * size
        if header.pixel_length == UNDEFINED_LENGTH:
            out[:] = self._decode(index, stream)
            return
        stream.seek(offset)
        if stream.readinto(out.data.cast("B")) != size:
            raise EOFError("its pixels are cut short")
        if header.syntax == BIG_ENDIAN:
            out.byteswap(inplace=True)

    def _decode(self, index: int, stream: Any) -> Array:
        import imagecodecs

        name, storage = self.header.source.quoted, self.storage
        if self.header.syntax not in CODECS:
            raise Refusal(f"{name} is compressed as {self.header.syntax}, which is not read. Export it uncompressed.")
        self._fragments = self._fragments or self._find_fragments(stream)
        data = b""
        for start, length in self._fragments[index]:
            stream.seek(start)
            data += stream.read(length)
        decode = getattr(imagecodecs, f"{CODECS[self.header.syntax]}_decode")
        shape = (storage.rows, storage.columns)
        try:
            if self.header.syntax == RLE:
                decoded = decode(data, storage.dtype, out=storage.image_bytes)
                return np.frombuffer(decoded, storage.dtype).reshape(shape)
            # libjpeg fills in the rest of an image that stops early, and says nothing.
            if b"\xff\xd9" not in data[-16:]:
                raise ValueError("no end marker")
            return decode(data).reshape(shape)
        except (RuntimeError, ValueError, MemoryError) as error:
            raise damaged(name, "its compressed pixels are corrupt") from error

    def _find_fragments(self, stream: Any) -> list[list[tuple[int, int]]]:
        """The offset and length of each image's fragments (PS3.5 A.4). The offset table may be empty."""
        fragments: list[tuple[int, int]] = []
        position, starts = self.header.pixel_offset or 0, []
        stream.seek(position)
        while (item := stream.read(8))[:4] != SEQUENCE_END:
            if len(item) < 8 or item[:4] != b"\xfe\xff\0\xe0":
                raise EOFError("its compressed pixels are cut short")
            length = struct.unpack("<I", item[4:])[0]
            if fragments and stream.read(min(length, 6)).startswith(CODESTREAM_STARTS):
                starts.append(len(fragments))
            fragments.append((position + 8, length))
            position += 8 + length
            stream.seek(position)
        if len(fragments) - 1 == self.count or self.count == 1:
            starts = list(range(1, self.count + 1))
        if len(starts) != self.count:
            raise EOFError("its compressed pixels do not hold every frame")
        return [fragments[first:last] for first, last in pairwise([*starts, len(fragments)])]


def fits_int16(storage: Storage, slope: float, intercept: float, is_ct: bool) -> bool:
    """Whether an image can be rescaled in place as int16. CT never reaches the values that would overflow."""
    if storage.bits_allocated != 16 or slope != 1 or intercept != int(intercept) or not -8192 <= intercept <= 0:
        return False
    return is_ct or storage.bits_stored < 16 or (storage.signed and intercept == 0)


def to_physical(values: Array, storage: Storage, slope: float, intercept: float, is_ct: bool) -> None:
    """Rescale stored values in place. They come as int16 where `fits_int16`, and otherwise as float32."""
    if values.dtype == np.float32:
        values *= slope
        values += intercept
        if is_ct:
            np.maximum(values, AIR_HU, out=values)
        return
    if is_ct:
        # Padding outside the field becomes air, before the intercept can wrap it round.
        # Of the ways to say this, only clip with both bounds is vectorised.
        values.clip(np.int16(AIR_HU - intercept), np.int16(2**15 - 1), out=values)
    if intercept:
        values += np.int16(intercept)


def drop_unused_bits(values: Array, storage: Storage) -> None:
    """Clear what lies above the stored bits, or extend the sign into it, as decoders do not."""
    if unused := storage.bits_allocated - storage.bits_stored:
        values <<= unused
        values >>= unused
