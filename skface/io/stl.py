"""STL, binary and ASCII, through trimesh."""

from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_FACES, check_count, damaged, failing_as_damage, read_part
from .surfaces import Surface
from .tokens import plain_lines, read_text, text_tail
from .zero_tails import check_zero_tail


def read_stl(file: Path) -> Surface:
    """Read the triangles, and join the corners that they share."""
    from trimesh.grouping import unique_rows

    head = read_part(file, 84)
    # Binary files may begin with "solid" too, but their count holds bytes that text does not.
    if b"solid" in head[:20].lower() and not (len(head) == 84 and head[83] < 9):
        corners = _ascii_corners(file)
    else:
        corners = _binary_corners(file, int.from_bytes(head[80:], "little"))
    first, faces = unique_rows(corners, keep_order=True)
    return Surface(corners[first], faces.reshape(-1, 3))


def _binary_corners(file: Path, count: int) -> NDArray[Any]:
    from trimesh.exchange.stl import load_stl_binary

    check_count(count, MAX_FACES, "triangles")
    size, needed = file.stat().st_size, 84 + 50 * count
    if count == 0 or size < needed:
        raise damaged(f"it claims {count:,} triangles in {size:,} bytes")
    check_zero_tail(file, 50, size - needed)
    # Some exporters pad the end, which trimesh takes for a wrong count.
    return load_stl_binary(BytesIO(read_part(file, needed)))["vertices"]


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
