"""Unpacks the entries of a zip, from any thread. No entry is ever written under its name.

zipfile lists the entries, but can unpack only with zlib, which takes two to three times as long as the decoders here.
"""

import io
import struct
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from isal.igzip_lib import IgzipDecompressor
from isal.isal_zlib import crc32

from chordae.io.scratch import CHUNK_BYTES, Part, Scratch

LOCAL_HEADER = struct.Struct("<4s22xHH")
"""Before each entry's data: a signature, and the lengths of the name and the extra field that follow."""
SIGNATURE = b"PK\x03\x04"
CORRUPT = "its zip entry is corrupt"


class Archive:
    """A zip whose entries are stored or deflated. Damage raises BadZipFile, or the decoder's error."""

    def __init__(self, path: Path) -> None:
        with ZipFile(path) as listing:
            self.entries = listing.infolist()
        self._file, self._reading = path.open("rb"), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._scratch, self._keeping = Scratch(), threading.Lock()
        self._kept: dict[ZipInfo, int] = {}
        self._kept_bytes = 0

    def start(self, entry: ZipInfo, count: int) -> bytes:
        """An entry's first bytes."""
        data = b""
        for chunk in self._chunks(entry, min(count, CHUNK_BYTES)):
            data += chunk
            if len(data) >= count:
                break
        return data[:count]

    def open(self, entry: ZipInfo, again: bool) -> Any:
        """A whole entry as a file. One that is large or will be opened `again` is kept in the scratch."""
        if not again and max(entry.file_size, entry.compress_size) <= CHUNK_BYTES:
            return io.BytesIO(self._whole(entry))
        with self._keeping:
            if entry not in self._kept:
                self._keep(entry)
        return Part(self._scratch, self._kept[entry], entry.file_size)

    def _whole(self, entry: ZipInfo) -> Any:
        from imagecodecs import DeflateError, deflate_decode

        data: Any = self._read(self._data_offset(entry), entry.compress_size)
        if entry.compress_type != ZIP_STORED:
            try:
                # libdeflate is a fifth quicker than ISA-L, but cannot work in pieces.
                data = deflate_decode(data, raw=True, out=entry.file_size)
            except DeflateError as error:
                raise BadZipFile(CORRUPT) from error
        _check(entry, len(data), crc32(data))
        return data

    def _keep(self, entry: ZipInfo) -> None:
        size = checksum = 0
        for chunk in self._chunks(entry, CHUNK_BYTES):
            # The limit on a zip's unpacked size goes by what its entries declare.
            if size + len(chunk) > entry.file_size:
                raise BadZipFile(CORRUPT)
            self._scratch.write(self._kept_bytes + size, chunk)
            size += len(chunk)
            checksum = crc32(chunk, checksum)
        _check(entry, size, checksum)
        self._kept[entry] = self._kept_bytes
        self._kept_bytes += size

    def _chunks(self, entry: ZipInfo, size: int) -> Iterator[bytes]:
        """An entry's content in pieces of at most `size` bytes."""
        start = self._data_offset(entry)
        end, inflater = start + entry.compress_size, IgzipDecompressor()
        for offset in range(start, end, size):
            packed = self._read(offset, min(size, end - offset))
            if entry.compress_type == ZIP_STORED:
                yield packed
            elif not inflater.eof:
                yield inflater.decompress(packed, size)
                while not (inflater.eof or inflater.needs_input):
                    yield inflater.decompress(b"", size)

    def _data_offset(self, entry: ZipInfo) -> int:
        signature, name_bytes, extra_bytes = LOCAL_HEADER.unpack(self._read(entry.header_offset, LOCAL_HEADER.size))
        if signature != SIGNATURE:
            raise BadZipFile(CORRUPT)
        return entry.header_offset + LOCAL_HEADER.size + name_bytes + extra_bytes

    def _read(self, offset: int, count: int) -> bytes:
        with self._reading:
            if not 0 <= offset <= self._file.seek(0, io.SEEK_END) - count:
                raise BadZipFile(CORRUPT)
            self._file.seek(offset)
            return self._file.read(count)


def _check(entry: ZipInfo, size: int, checksum: int) -> None:
    if (size, checksum) != (entry.file_size, entry.CRC):
        raise BadZipFile(CORRUPT)
