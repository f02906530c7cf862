"""The numeric arrays of a MATLAB file of version 5 to 7.

SciPy's reader is not used: one damaged type code crashes the interpreter in it, and a guard that
finds that code has to do all that this module does.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import damaged
from .zero_tails import check_zero_tail

_MATRIX, _COMPRESSED, _COMPLEX = 14, 15, 0x800
# An array's class, and the perhaps narrower type in which its numbers are stored.
_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=6))
_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4"], start=1))
_TYPES |= {9: "f8", 12: "i8", 13: "u8"}
# Enough for the flags, the shape and the name, and for the tables that open a compressed stream.
_HEAD = 1024


@dataclass(frozen=True)
class Variable:
    """A real array, known from its header and not yet read."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    stored: np.dtype[Any]
    # Where its element lies in the file, and its numbers in the inflated element.
    start: int
    size: int
    compressed: bool
    offset: int

    def read(self, file: Path) -> NDArray[Any]:
        """Read the numbers, inflating no more than the shape calls for."""
        count = math.prod(self.shape)
        end = self.offset + count * self.stored.itemsize
        spare = file.stat().st_size - self.start - (self.size if self.compressed else end)
        check_zero_tail(file, 0 if self.compressed else self.shape[0] * self.stored.itemsize, spare)
        with file.open("rb") as stream:
            stream.seek(self.start)
            data = stream.read(self.size)
        if self.compressed:
            data = _inflate(data, end + 16, whole=True)
        if len(data) < end:
            raise damaged(f"{self.name} has fewer numbers than its shape")
        values = np.frombuffer(data, self.stored, count, self.offset)
        return np.array(values.reshape(self.shape, order="F"), self.dtype, order="C")


def list_variables(file: Path) -> Iterator[Variable]:
    """Give the real arrays at the top level of the file."""
    file_size = file.stat().st_size
    with file.open("rb") as stream:
        order = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}.get(stream.read(128)[124:])
        if order is None:
            raise ValueError("This is not a MATLAB file of version 5 to 7; save it with '-v7'.")
        while len(tag := stream.read(8)) == 8:
            (kind, size), start = struct.unpack(order + "II", tag), stream.tell()
            if start + size > file_size:
                raise damaged("a variable runs past the end")
            head, compressed = stream.read(min(size, 4 * _HEAD)), kind == _COMPRESSED
            stream.seek(start + size)
            if compressed or kind == _MATRIX:
                head = _inflate(head, _HEAD) if compressed else head
                if found := _describe(head, order, 8 * compressed):
                    yield Variable(*found[:4], start, size, compressed, found[4])


def _inflate(data: bytes, most: int, whole: bool = False) -> bytes:
    stream = zlib.decompressobj()
    try:
        inflated = stream.decompress(data, most)
    except zlib.error as error:
        raise damaged(error) from error
    # The checksum is at the end.
    if whole and not stream.eof:
        raise damaged("a compressed variable does not end with its numbers")
    return inflated


def _describe(
    head: bytes, order: str, at: int
) -> tuple[str, tuple[int, ...], str, np.dtype[Any], int] | None:
    def element() -> tuple[int, int, int]:
        nonlocal at
        kind, size = struct.unpack_from(order + "II", head, at)
        # Four bytes or fewer share their tag's eight.
        kind, size, start = (
            (kind & 0xFFFF, kind >> 16, at + 4) if kind >> 16 else (kind, size, at + 8)
        )
        at = start + size + -(start + size) % 8
        return kind, start, size

    try:
        (flags,) = struct.unpack_from(order + "I", head, element()[1])
        if flags & _COMPLEX or flags & 0xFF not in _CLASSES:
            return None
        _, start, size = element()
        shape = struct.unpack_from(f"{order}{size // 4}i", head, start)
        _, start, size = element()
        name = head[start : start + size].decode("latin-1")
        kind, start, _ = element()
        return name, shape, _CLASSES[flags & 0xFF], np.dtype(order + _TYPES[kind]), start
    except (struct.error, KeyError) as error:
        raise damaged("a variable's header is not valid") from error
