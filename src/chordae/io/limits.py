"""Sizes past which input is refused before anything is allocated for it. Each is well above real studies."""

from math import prod

from chordae.core.errors import Refusal

MAX_FILES = 500_000
MAX_IMAGES = 1_000_000
MAX_FRAMES = 1_000
MAX_FRAME_VOXELS = 2**30
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_HEADER_BYTES = 256 * 2**20
MAX_TABLE_BYTES = 16 * 2**20


def check_limit(name: str, count: int, limit: int, things: str, remedy: str = "Give one heart study alone.") -> None:
    if count > limit:
        raise Refusal(f"{name} holds {count:,} {things} or more, and the limit is {limit:,}. {remedy}")


def check_volume(name: str, frames: int, shape: tuple[int, ...], voxel_bytes: int) -> None:
    remedy = "Check that it is intact, or crop it to the heart and one beat."
    check_limit(name, frames, MAX_FRAMES, "frames", remedy)
    check_limit(name, prod(shape), MAX_FRAME_VOXELS, "voxels in a frame", remedy)
    check_limit(name, frames * prod(shape) * voxel_bytes, MAX_UNPACKED_BYTES, "bytes when unpacked", remedy)
