"""STL, binary and ASCII."""

from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_FACES, check_count, damaged, failing_as_damage, read_part
from .surfaces import Surface
from .tokens import plain_lines, read_text, text_tail
from .zero_tails import check_zero_tail

_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("spare", "<u2")])


def read_stl(file: Path) -> Surface:
    """Read the triangles, and join the corners that they share."""
    head = read_part(file, 84)
    # Binary files may begin with "solid" too, but their count holds bytes that text does not.
    if b"solid" in head[:20].lower() and not (len(head) == 84 and head[83] < 9):
        corners = _ascii_corners(file)
    else:
        corners = _binary_corners(file, int.from_bytes(head[80:], "little"))
    first = _first_alike(corners)
    new = np.flatnonzero(first == np.arange(len(first)))
    numbers = np.empty(len(first), np.int32)
    numbers[new] = np.arange(len(new))
    return Surface(corners.take(new, axis=0), numbers.take(first).reshape(-1, 3))


def _first_alike(corners: NDArray[Any]) -> NDArray[np.intp]:
    """Give the place of the first corner that equals each, to eight decimals.

    This is a hash table, filled in rounds; sorting the corners takes five times as long.
    """
    from trimesh.grouping import float_to_int

    keys = float_to_int(corners, 8).view(np.uint64)
    first, places = np.empty(len(keys), np.intp), np.arange(len(keys))
    random = np.random.default_rng(0)
    while count := len(keys):
        bits = count.bit_length()
        slots = keys @ random.integers(2**64, size=3, dtype=np.uint64) >> (64 - bits)
        table = np.full(2**bits, count, np.int32)
        np.minimum.at(table, slots.view(np.int64), np.arange(count, dtype=np.int32))
        owners = table.take(slots.view(np.int64))
        first[places] = places.take(owners)
        # Corners whose slot went to another point try again, with another hash.
        x, y, z = (keys.take(owners, axis=0) != keys).T
        left = np.flatnonzero(x | y | z)
        keys, places = keys.take(left, axis=0), places.take(left)
    return first


def _binary_corners(file: Path, count: int) -> NDArray[Any]:
    check_count(count, MAX_FACES, "triangles")
    size, needed = file.stat().st_size, 84 + _TRIANGLE.itemsize * count
    if count == 0 or size < needed:
        raise damaged(f"it claims {count:,} triangles in {size:,} bytes")
    check_zero_tail(file, _TRIANGLE.itemsize, size - needed)
    return np.fromfile(file, _TRIANGLE, count, offset=84)["corners"].reshape(-1, 3)


def _ascii_corners(file: Path) -> NDArray[Any]:
    from trimesh.exchange.stl import load_stl_ascii

    if b"endsolid" not in text_tail(file).lower().replace(b" ", b""):
        raise damaged('it does not end with "endsolid"')
    text = plain_lines(read_text(file)).lower().replace("end solid", "endsolid")
    # Normals are not needed, and trimesh prints a traceback for one that is spelt "-1.#IND".
    text = text.replace("normal", "")
    count = text.count("\nvertex ")
    check_count(count // 3, MAX_FACES, "triangles")
    with failing_as_damage():
        loaded = load_stl_ascii(StringIO(text))
    solids = [solid["vertices"] for solid in loaded.get("geometry", {"": loaded}).values()]
    if count == 0 or count % 3 or count != sum(map(len, solids)):
        raise damaged("it does not hold three corners of three numbers for each triangle")
    return np.concatenate(solids)
