"""Point clouds as rows of numbers: text (``.xyz``, ``.pts``, ``.csv``) or an array."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_VERTICES, MOST_COLUMNS, check_count, check_lines, damaged, read_part
from .surfaces import Surface
from .tokens import WORD, Tokens, check_last_number, read_text, text_tail

_MOST_TITLE_LINES = 30
# These would pass for the start of a comment.
_SPREADSHEET_ERROR = re.compile(rb"#(?:N/A|NAME\?|[A-Z/0]{3,6}!)")


def read_text_cloud(file: Path) -> Surface:
    """Read one point a line, under any titles, column names or count."""
    _check_last_line(text_tail(file))
    _check_stated_count(file)
    text = read_text(file)
    if cell := _SPREADSHEET_ERROR.search(text):
        raise ValueError(f"A cell holds {cell[0].decode()}; mend it, or remove its row.")
    if b'"' in text:
        text = re.sub(rb'"(-?\d+),(\d+(?:[eE][-+]?\d+)?)"', rb"\1.\2", text)
        if grouped := re.search(rb'"-?\d+[,. ]\d{3}[,.][\d,.]+"', text):
            raise ValueError(f"{grouped[0].decode()} groups its thousands; save plain numbers.")
    tokens = Tokens(text, _separators(text))
    starts, lengths = tokens.lines()
    first = _first_point(tokens, starts, lengths)
    width = lengths[first]
    if (odd := np.flatnonzero(lengths[first:] != width)).size:
        raise tokens.error(starts[first + odd[0]], f"does not have {width} numbers like the first")
    rows = tokens.numbers(slice(starts[first], None)).reshape(-1, width)
    # A .pts file gives its count on a line of its own.
    counted = first and lengths[first - 1] == 1 and not tokens.marks[starts[first] - 1] & WORD
    if counted and (count := tokens.values[starts[first] - 1]) > len(rows):
        raise damaged(f"it announces {count:.0f} points and has {len(rows)}")
    names: list[bytes] = []
    for line in text[: 2**16].splitlines()[: tokens.line_at(starts[first])[0] - 1]:
        if {b"x", b"y", b"z"} <= set(words := _column_names(line)):
            names = words
        elif names and b"#" not in line and len(re.findall(rb"\d+\.?\d*", line)) >= len(names):
            raise tokens.error(starts[first - 1], "has text where a number should be")
    if len(names) == width - 1 and (np.diff(rows[:, 0]) > 0).all():
        names.insert(0, b"")  # pandas and R leave the row number unnamed
    if 0 < len(names) < width:
        raise tokens.error(starts[first], f"has more than the {len(names)} named columns")
    if len(names) == width:
        choices = ([b"x", b"y", b"z"], [b"r", b"g", b"b"], [b"red", b"green", b"blue"])
        found = [[names.index(n) for n in c] for c in choices if set(c) <= set(names)]
        rows = rows[:, [column for columns in found[:2] for column in columns]]
    surface = cloud_from_rows(rows)
    # A scanner's missing point has no z, and perhaps no x and y either.
    x, y, z = surface.vertices.T
    if (lost := np.isfinite(z) & ~np.isfinite(x + y)).any():
        point = surface.vertices[lost][0].tolist()
        raise ValueError(f"The point {point} lacks x or y; mend it, or remove its row.")
    return surface


def _check_last_line(tail: bytes) -> None:
    """Find a cut within the last line without reading all the others."""
    check_last_number(tail)
    *counts, last = (len(re.findall(rb"[^\s,;]+", row)) for row in tail.split(b"\n")[-21:])
    if len(counts) == 20 and 0 < last < min(counts) == max(counts) and b"#" not in tail:
        raise damaged("its last line is incomplete")


def _check_stated_count(file: Path) -> None:
    if count := re.match(rb"\s*(\d{1,18}) *(\r?\n|\r)", read_part(file, 64)):
        check_lines(file, count.end(), count[2][-1], int(count[1]))


def _first_point(tokens: Tokens, starts: NDArray[np.intp], lengths: NDArray[np.intp]) -> int:
    """Find the first line that is meant as a point, so that a faulty one is not skipped."""
    for k, (start, length) in enumerate(zip(starts[:_MOST_TITLE_LINES], lengths, strict=False)):
        numbers = np.count_nonzero((tokens.marks[start : start + length] & WORD) == 0)
        like_the_rest = length == lengths[len(lengths) // 2] and 2 * numbers >= length
        if numbers >= 2 and (like_the_rest or numbers == length):
            if length < 3:
                raise tokens.error(start, "does not have x, y and z")
            return k
    raise ValueError("No line of x, y and z was found; pass a file with one point a line.")


def _column_names(line: bytes) -> list[bytes]:
    # Without units in brackets, as in "X (mm)", and CloudCompare's leading slashes.
    bare = re.sub(rb"[(\[][^)\]]*[)\]]", b"", line.lower()).strip(b"#/ ")
    return re.findall(rb"[^\s,;\"]+", bare)


def _separators(text: bytes) -> bytes:
    """Commas separate the columns, unless something else does and they stand within numbers."""
    lines = [line.strip() for line in text[-2000:].splitlines()[1:] or [text[:2000]]]
    cells = [re.split(rb'[\s;"]+', line.strip(b'";')) for line in lines if b"#" not in line]
    cells = [row for row in cells if re.search(rb"\d", b"".join(row))]
    decimal = all(
        len(row) >= 3 and not any(cell.endswith(b",") or cell.count(b",") > 1 for cell in row)
        for row in cells[-5:-1] or cells
    )
    return b';"' if decimal else b',;"'


def cloud_from_rows(rows: NDArray[Any]) -> Surface:
    """Take x, y and z, and a colour if three later columns can be nothing else."""
    check_count(len(rows), MAX_VERTICES, "points")
    if rows.shape[1] > MOST_COLUMNS:
        raise ValueError(f"A row has {rows.shape[1]} numbers; pass one point a row, x, y, z first.")
    rows = np.asarray(rows, dtype=float)
    if rows.shape[1] > 3 and len(rows) > 2 and (np.diff(rows[:, 0]) == 1).all():
        rows = rows[:, 1:]  # a row number
    # Depth cameras write the origin for a pixel without depth.
    at_origin = (rows[:, 0] == 0) & (rows[:, 1] == 0) & (rows[:, 2] == 0)
    if np.count_nonzero(at_origin) > 1:
        rows = rows[~at_origin]
    sample = rows[:: len(rows) // 1000 + 1, 3:]
    sample = sample[np.isfinite(sample).all(axis=1)]
    columns = sample.shape[1]
    # R, G, B follow the point, its intensity (in .pts) or its normal; alpha may follow them.
    opaque = columns == 4 and (sample[:, 3] == sample[:1, 3]).all()
    for at in (0, 3) if columns != 4 or opaque else (1, 0):
        if at + 3 <= columns and len(sample) and _is_color(sample[:, at : at + 3]):
            return Surface(rows[:, :3], color=rows[:, 3 + at : 6 + at])
    return Surface(rows[:, :3])


def _is_color(values: NDArray[np.float64]) -> bool:
    if values.min() < 0 or values.max() > 255:
        return False
    if values.max() > 1:
        return bool((values == np.rint(values)).all())
    return not np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)
