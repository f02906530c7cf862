"""The range scans of FRGC (``.abs``) and Bosphorus (``.bnt``).

The layouts are those of public readers; the licensed files themselves were not available.
"""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Mesh, mesh_from_grid
from .colors import (
    PICTURE_SUFFIXES,
    Color,
    find_beside,
    find_referenced,
    grid_color,
    load_picture,
    sample_texture,
)
from .limits import LARGE_TEXT, MAX_VERTICES, PIECE, check_count, damaged, read_part, read_pieces
from .tokens import Tokens, text_tail
from .zero_tails import check_zero_tail, zero_tail

_ABS_HEADER = re.compile(
    rb"(\d{1,18})\s+rows\s+(\d{1,18})\s+columns\s+pixels\s*\(flag[^)]*\)\s*:?", re.IGNORECASE
)
_ABS_INVALID = -999_999.0
_MOST_BYTES_A_NUMBER = 64
# A double with all its digits, as np.savetxt writes it, and a space.
_LONGEST_NUMBER = 27


def read_abs(file: Path, color: Color) -> Mesh:
    """Read the flags, X, Y and Z of an FRGC scan, with the ``.ppm`` that goes with it."""
    # Browsers unpack downloads without renaming them, so the content decides.
    planes = _abs_planes(file, _inflated if read_part(file, 2) == b"\x1f\x8b" else read_pieces)
    flags, points = planes[0], planes[1:]
    stem = re.sub(r"(?i)\.abs(\.gz)?$", "", file.name)
    stems = [stem]
    if session := re.fullmatch(r"(\d+[dD])(\d+)", stem):
        stems.insert(0, f"{session[1]}{int(session[2]) + 1:0{len(session[2])}}")
    names = [name + suffix for name in stems for suffix in (".ppm", ".png", ".jpg")]
    rgb = grid_color(file, color, names, flags.shape)
    return _grid_mesh(points, (flags != 0) & (points != _ABS_INVALID).all(axis=0), rgb)


def _inflated(file: Path) -> Iterator[bytes]:
    """Give a gzip file in bounded pieces; the gzip module's small reads cost a fifth more."""
    packed = b""
    with file.open("rb") as stream:
        while packed := packed.lstrip(b"\0") or stream.read(PIECE // 4):
            member = zlib.decompressobj(wbits=31)
            while not member.eof:
                packed = packed or stream.read(PIECE // 4)
                try:
                    piece = member.decompress(packed, PIECE)
                except zlib.error as error:
                    raise damaged(error) from error
                if not (piece or packed or member.eof):
                    raise damaged("its compressed stream has no end")
                packed = member.unused_data if member.eof else member.unconsumed_tail
                if piece:
                    yield piece


def _abs_planes(file: Path, read: Callable[[Path], Iterator[bytes]]) -> NDArray[np.float64]:
    text, head = read(file), b""
    while len(head) < 512 and (more := next(text, b"")):
        head += more
    header = _ABS_HEADER.search(head, 0, 512)
    if header is None:
        raise damaged('it does not begin with "rows", "columns" and "pixels (flag X Y Z):"')
    rows, columns = int(header[1]), int(header[2])
    check_count(max(rows, 1) * max(columns, 1), MAX_VERTICES, "points")
    pieces, count, size, expected = [], 0, 0, 4 * rows * columns
    # A number takes about eight bytes. Counting is quicker than parsing, and holds nothing.
    if 8 * expected > LARGE_TEXT:
        _check_end(file, read is _inflated, expected)
        _check_word_count(read(file), expected + len(head[: header.end()].split()))
    for piece in _whole_tokens(chain([head[header.end() :]], text)):
        try:
            pieces.append(Tokens(piece).numbers().copy())
        except ValueError:
            raise damaged("it has text among its numbers") from None
        count, size = count + len(pieces[-1]), size + len(piece)
        if count > expected or size > PIECE + _MOST_BYTES_A_NUMBER * count:
            raise damaged(f"it holds more than its {rows} x {columns} points")
    if count < expected:
        raise damaged(f"it has {count:,} of {expected:,} numbers")
    return np.concatenate(pieces).reshape(4, rows, columns)


def _check_end(file: Path, packed: bool, expected: int) -> None:
    """Judge a large file by its last bytes. In gzip they are the length of the last member."""
    if not packed:
        text_tail(file)
        return
    tail = read_part(file, -PIECE)
    if int.from_bytes(tail[-4:], "little") > _LONGEST_NUMBER * expected or not any(tail):
        raise damaged("its compressed stream has no end")


def _check_word_count(text: Iterator[bytes], expected: int) -> None:
    count, size, last = 0, 0, False
    for piece in text:
        ink = np.frombuffer(piece, np.uint8) > ord(" ")
        count += int(np.count_nonzero(ink[1:] > ink[:-1]) + (ink[0] > last))
        size, last = size + len(piece), ink[-1]
        if count > expected or size > PIECE + _MOST_BYTES_A_NUMBER * count:
            return  # parsing reports an excess
    if count < expected:
        raise damaged(f"it has {count:,} of {expected:,} words")


def _whole_tokens(text: Iterator[bytes]) -> Iterator[bytes]:
    """Cut the pieces anew, so that each ends between two numbers."""
    rest = b""
    for piece in text:
        if len(piece) < _MOST_BYTES_A_NUMBER:
            rest, piece = b"", rest + piece
        tail = re.split(rb"\s", piece[-_MOST_BYTES_A_NUMBER:])[-1]
        yield b"".join([rest, memoryview(piece)[: len(piece) - len(tail)], b"\n"])
        rest = tail
    yield rest


def read_bnt(file: Path, color: Color) -> Mesh:
    """Read a Bosphorus scan, coloured from the picture that it names."""
    with file.open("rb") as stream:
        try:
            rows, columns, background, length = struct.unpack("<HHdH", stream.read(14))
            name, count = struct.unpack(f"<{length}sI", stream.read(length + 4))
        except struct.error as error:
            raise damaged("its header is incomplete") from error
        check_count(rows * columns, MAX_VERTICES, "points")
        if count != 5 * rows * columns or file.stat().st_size < stream.tell() + 8 * count:
            raise damaged(f"it does not hold five numbers for each of {rows} x {columns} points")
        padding = file.stat().st_size - stream.tell() - 8 * count
        # A scan without a picture may leave its two planes of picture coordinates blank.
        if zero_tail(file) - padding != 16 * rows * columns:
            check_zero_tail(file, padding=padding)
        planes = np.fromfile(stream, "<f8", count).reshape(5, rows, columns)[:, ::-1]
    points = planes[:3]
    valid = (points[2] != background) & np.isfinite(planes).all(axis=0)
    source: Any = color
    if color is None:
        namesakes = (file.stem + suffix for suffix in PICTURE_SUFFIXES)
        source = find_beside(file, namesakes) or find_referenced(file, name.strip(b"\0"))
    rgb = None
    if source is not None and source is not False and valid.any():
        y, u, v = planes[1][valid], planes[3][valid], planes[4][valid]
        # The picture is upright, so v counts from its top if it falls as y rises.
        if (y - y.mean()) @ v < 0:
            v = 1 - v
        rgb = np.zeros((rows, columns, 3), np.uint8)
        rgb[valid] = sample_texture(load_picture(source), np.column_stack([u, v]))
    return _grid_mesh(points, valid, rgb)


def _grid_mesh(
    points: NDArray[np.float64],
    valid: NDArray[np.bool_],
    rgb: NDArray[np.uint8] | None,
) -> Mesh:
    """Mesh ``(3, H, W)`` planes within the box of the valid points."""
    if not valid.any():
        raise ValueError("No point is valid; pass a scan that shows a surface.")
    rows, columns = np.flatnonzero(valid.any(axis=1)), np.flatnonzero(valid.any(axis=0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    planes = np.where(valid[box], points[:, *box], np.nan)
    return mesh_from_grid(np.moveaxis(planes, 0, -1), None if rgb is None else rgb[box])
