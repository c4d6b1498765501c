"""The files of a folder or a zip, behind one interface. No zip entry is ever written under its name."""

import os
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from isal.isal_zlib import decompressobj
from isal.isal_zlib import error as InflateError

from chordae.core.errors import Refusal
from chordae.io import limits
from chordae.io.scratch import Part, Scratch

CHUNK_BYTES = 4 * 2**20
READ_ERRORS: tuple[type[Exception], ...] = (OSError, EOFError, zipfile.BadZipFile, zlib.error, cast(Any, InflateError))


def damaged(name: str, cause: object) -> Refusal:
    cause = getattr(cause, "strerror", None) or cause
    return Refusal(f"{name} cannot be read: {str(cause).rstrip('.')}. Copy or export it again.")


class Archive:
    def __init__(self, path: Path) -> None:
        self.zip = zipfile.ZipFile(path)
        weakref.finalize(self, self.zip.close)
        self._scratch, self._lock = Scratch(), threading.Lock()
        self._parts: dict[zipfile.ZipInfo, tuple[int, int]] = {}
        self._end = 0

    def open(self, entry: zipfile.ZipInfo, again: bool) -> Any:
        with self._lock:
            if not again:
                return self._stream(entry)
            # An entry can seek only by unpacking all that comes before.
            if entry not in self._parts:
                start = self._end
                with self._stream(entry) as stream:
                    while chunk := stream.read(CHUNK_BYTES):
                        self._scratch.write(self._end, chunk)
                        self._end += len(chunk)
                self._parts[entry] = start, self._end - start
        return Part(self._scratch, *self._parts[entry])

    def _stream(self, entry: zipfile.ZipInfo) -> Any:
        stream: Any = self.zip.open(entry)
        if entry.compress_type == zipfile.ZIP_DEFLATED:
            # Twice as quick as zlib, which zipfile has no option to replace. It still compares the checksum.
            stream._decompressor = decompressobj(-zlib.MAX_WBITS)
        return stream


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    """Relative to the study, so that messages do not repeat the folders above it."""
    size: int
    location: str | tuple[Archive, zipfile.ZipInfo]

    @contextmanager
    def open(self, again: bool = False) -> Iterator[Any]:
        """A binary stream, whose failures become refusals that name the file. `again` if it will be opened often."""
        try:
            if isinstance(self.location, str):
                stream = open(self.location, "rb", buffering=0)  # noqa: PTH123, SIM115 (a Path costs as much as a header)
            else:
                stream = self.location[0].open(self.location[1], again)
            with stream:
                yield stream
        except (NotImplementedError, UnicodeDecodeError) as error:
            raise damaged(self.name, "its zip entry is corrupt") from error
        except READ_ERRORS as error:
            raise damaged(self.name, error) from error


def list_sources(path: Path) -> list[Source]:
    """Every file of a folder or zip at any depth, or the one file given, in order of name."""
    if path.is_dir():
        found = _walk(path)
    elif _is_zip(path):
        found = _entries(path)
    else:
        return [Source(path.name, path.stat().st_size, str(path))]
    sources = []
    for source in found:
        sources.append(source)
        limits.check_limit(str(path), len(sources), limits.MAX_FILES, "files")
    return sorted(sources, key=lambda source: source.name)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04" or path.suffix.lower() == ".zip"


def is_litter(name: str) -> bool:
    """What macOS and Windows add to a folder. Resource forks copy the names of the scans beside them."""
    return name.startswith("._") or name in (
        "__MACOSX",
        ".DS_Store",
        "Thumbs.db",
        "System Volume Information",
        "lost+found",
    )


def _walk(root: Path) -> Iterator[Source]:
    pending, seen = [(str(root), "")], set()
    while pending:
        folder, prefix = pending.pop()
        # Links are followed, as studies are often gathered with them, so loops must be caught.
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                name = prefix + os.fsencode(entry.name).decode(errors="replace")
                if entry.is_dir():
                    pending.append((entry.path, f"{name}/"))
                elif entry.is_file():
                    yield Source(name, entry.stat().st_size, entry.path)
                elif entry.is_symlink() and not Path(entry.path).exists():
                    yield Source(name, 0, entry.path)


def _entries(path: Path) -> Iterator[Source]:
    try:
        archive = Archive(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(str(path), "it is not a whole zip file") from error
    entries = archive.zip.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    limits.check_limit(str(path), unpacked, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
    for entry in entries:
        if entry.flag_bits & 1:
            raise Refusal(f"{path} is protected by a password. Unpack it and give the folder.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # The other methods are unsupported, or unpack a block of any size at once.
            raise Refusal(f"{path} uses an unusual compression method. Unpack it and give the folder.")
        if not entry.is_dir() and not any(map(is_litter, entry.filename.split("/"))):
            yield Source(entry.filename, entry.file_size, (archive, entry))
