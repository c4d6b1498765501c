"""Frames of a NIfTI or NRRD file's block of voxels, in any order and from any thread."""

import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from chordae.core.arrays import Array
from chordae.core.errors import Refusal
from chordae.io import limits
from chordae.io.scratch import Part, Scratch
from chordae.io.sources import CHUNK_BYTES, READ_ERRORS, damaged

MAX_DEFLATE_RATIO = 1032


@dataclass(frozen=True)
class Block:
    """Where and how a file keeps its voxels."""

    path: Path
    frames: int
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    start: int = 0
    """Bytes of the file before the stream that `unpack` decodes."""
    skip: int = 0
    """Bytes of the decoded stream before the first voxel."""
    unpack: Callable[[Any], Any] | None = None
    interleaved: bool = False
    """Whether all frames of a voxel lie together."""
    slope: float = 1.0
    intercept: float = 0.0

    @property
    def frame_bytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


class FrameReader:
    """Reads a plain file in place. Any other is decoded once, as far as needed, into a scratch."""

    def __init__(self, block: Block) -> None:
        name = str(block.path)
        if block.dtype.kind not in "iuf":
            raise Refusal(f"{name} holds colour or complex voxels. Export the scan's own grey values.")
        limits.check_volume(name, block.frames, block.shape, block.dtype.itemsize)
        limits.check_limit(name, block.skip, limits.MAX_HEADER_BYTES, "bytes of header", "Export it again.")
        stored = block.path.stat().st_size - block.start
        if block.skip + block.frames * block.frame_bytes > stored * (MAX_DEFLATE_RATIO if block.unpack else 1):
            raise damaged(name, "it is shorter than its header says")
        self._block, self._lock = block, threading.Lock()
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        self._stream: Any = None
        self._scratch = Scratch()
        self._decoded = 0

    def __call__(self, index: int) -> Array:
        block = self._block
        index = range(block.frames)[index]
        frame = np.empty(block.shape, block.dtype)
        try:
            if block.unpack or block.interleaved:
                with self._lock:
                    self._decode(block.frames if block.interleaved else index + 1)
                _fill(frame, Part(self._scratch, index * block.frame_bytes, block.frame_bytes))
            else:
                with block.path.open("rb") as stream:
                    stream.seek(block.start + block.skip + index * block.frame_bytes)
                    _fill(frame, stream)
        except READ_ERRORS as error:
            raise damaged(str(block.path), error) from error
        return _physical(frame, block)

    def _decode(self, frames: int) -> None:
        block = self._block
        if self._stream is None:
            stream = self._files.enter_context(block.path.open("rb"))
            stream.seek(block.start)
            self._stream = self._files.enter_context(block.unpack(stream)) if block.unpack else stream
            self._stream.read(block.skip)
        lanes = block.frames if block.interleaved else 1
        voxels = prod(block.shape) * frames // lanes
        while self._decoded < voxels:
            count = min(voxels - self._decoded, CHUNK_BYTES // (lanes * block.dtype.itemsize))
            chunk = np.empty((count, lanes), block.dtype)
            _fill(chunk, self._stream)
            for lane in range(lanes):
                offset = lane * block.frame_bytes + self._decoded * block.dtype.itemsize
                self._scratch.write(offset, np.ascontiguousarray(chunk[:, lane]).view(np.uint8))
            self._decoded += count
        if frames == block.frames:
            # The checksum is compared only at the stream's end.
            self._stream.read(1)


def _fill(array: Array, stream: Any) -> None:
    if stream.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
        raise EOFError("it is shorter than its header says")


def _physical(frame: Array, block: Block) -> Array:
    if (block.slope, block.intercept) != (1, 0):
        frame = frame.astype(np.float32) * np.float32(block.slope) + np.float32(block.intercept)
    if frame.dtype.kind != "f":
        return frame.astype(frame.dtype.newbyteorder("="), copy=False)
    with np.errstate(over="ignore"):
        frame = frame.astype(np.float32, copy=False)
    finite = np.isfinite(frame)
    if not finite.any():
        raise damaged(str(block.path), "a frame holds no numbers")
    if not finite.all():
        # Resampling tools mark what lies outside the field with NaN.
        frame[~finite] = frame[finite].min()
    return frame
