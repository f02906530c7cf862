"""Tables as spreadsheets save them."""

import csv
import io
import math
import os
import re
import statistics
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .atomic import atomic_path

MAX_TEXT_BYTES = 64 * 2**20
# A little more than a spreadsheet can hold.
MAX_LINES = 1_100_000
MAX_CELLS = 10_000_000
# The separator and the header are chosen from this many rows and columns.
_HEAD_ROWS, _HEAD_COLUMNS = 60, 500
_SEPARATORS = "\t;,"
_EMPTY = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null"})
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}([ ',.])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_LONGEST_NUMBER = 64
_FENCE = re.compile(r"```\w*")

Row = tuple[int, list[str]]


def column_key(name: str) -> str:
    """Reduce a column's name to what identifies it: ``"Nose tip X "`` to ``"nose_tip_x"``."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    """Read a UTF-8 text file of bounded size, with or without a byte-order mark."""
    with Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"{path} is larger than the limit of {limit >> 20} MB.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f'{path}, line {line}: not UTF-8 text. From a spreadsheet, save it as "CSV UTF-8".'
        ) from None


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")


def _number(cell: str) -> float | None:
    """Read a tidied cell, taking a lone point or comma as the decimal mark."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    if not _PLAIN.fullmatch(cell):
        grouped = _GROUPED.fullmatch(cell)
        if not grouped:
            return None
        cell = cell.replace(grouped[1], "")
    value = float(cell.replace(",", "."))
    return value if math.isfinite(value) else None


@dataclass(frozen=True, repr=False)
class Table:
    """The text of a table, as :func:`read_table` returns it.

    Columns are found whatever their letter case, spaces and punctuation.

    Attributes
    ----------
    source : str
        The file, for messages.
    names : tuple of str
        The columns' names, as written.
    rows : list of list of str
        One cell for each name.
    lines : list of int
        The line of the file on which each row starts.
    separator : str

    Examples
    --------
    >>> from skface.io import Table
    >>> table = Table("a.csv", ("File", "Depth"), [["a.png", "0,5"]], [2], ";")
    >>> table.text("file"), table.numbers("depth")
    (['a.png'], array([0.5]))
    """

    source: str
    names: tuple[str, ...]
    rows: list[list[str]]
    lines: list[int]
    separator: str

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {', '.join(self.names)}>"

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._columns

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            columns.setdefault(column_key(name), []).append(index)
        return columns

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks of the cells that can be read in one way only."""
        cells = (_tidy(cell) for row in self.rows for cell in row if "," in cell or "." in cell)
        return {
            "," if cell.rfind(",") > cell.rfind(".") else "."
            for cell in cells
            if _number(cell) is not None
            and not _EITHER.fullmatch(cell)
            and 1 in (cell.count(","), cell.count("."))
        }

    def where(self, row: int) -> str:
        """Name the file and line of a row, for messages."""
        return f"{self.source}, line {self.lines[row]}"

    def find(self, *names: str) -> str | None:
        """Give the first of ``names`` that is a column, or None."""
        return next((name for name in names if name in self), None)

    def text(self, name: str) -> list[str]:
        """Give the cells of a column."""
        found = self._columns.get(column_key(name), [])
        if not found:
            columns = ", ".join(filter(None, self.names))
            raise ValueError(f"{self.source} has no column {name!r}; its columns are: {columns}.")
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}; keep one.")
        return [row[found[0]] for row in self.rows]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Give a column as an array of shape (n,), NaN where a cell is empty or says "n/a"."""
        values = [math.nan] * len(self)
        for row, cell in enumerate(map(_tidy, self.text(name))):
            if cell.casefold() in _EMPTY:
                continue
            value = _number(cell)
            if value is None:
                raise ValueError(
                    f"{self.where(row)}: {cell[:80]!r} in column {name!r} is not a number. "
                    "Correct or empty the cell, or remove the row if it holds units or totals."
                )
            if _EITHER.fullmatch(cell) and not self._is_decimal_mark(cell[-4]):
                raise ValueError(
                    f"{self.where(row)}: {cell!r} in column {name!r} may have a decimal mark or a "
                    "thousands separator. Save the numbers without thousands separators, and "
                    "with decimal points."
                )
            values[row] = value
        return np.array(values)

    def _is_decimal_mark(self, mark: str) -> bool:
        if self._decimal_marks:
            return self._decimal_marks == {mark}
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        return mark == "." or self.separator == ";"

    def labels(self, name: str) -> list[Any]:
        """Give a column of grades or classes: numbers or text, and None where a cell is empty.

        Text that differs only in letter case takes its first spelling. A column that is mostly
        numbers must be all numbers.
        """
        cells = self.text(name)
        # On the clinical scale of -, + and ++, a dash is a grade.
        empty = _EMPTY - {"-"} if {"+", "++", "+++"}.intersection(cells) else _EMPTY
        cells = ["" if _tidy(cell).casefold() in empty else cell for cell in cells]
        filled = [_tidy(cell) for cell in cells if cell]
        if 2 * sum(_number(cell) is not None for cell in filled) < len(filled):
            spellings: dict[str, str] = {}
            return [spellings.setdefault(_tidy(cell).casefold(), cell) or None for cell in cells]
        values = self.numbers(name).tolist()
        whole = all(math.isnan(value) or value.is_integer() for value in values)
        return [None if math.isnan(value) else int(value) if whole else value for value in values]


def _needs_guard(text: str) -> bool:
    """Whether a spreadsheet would run the text, or reading would trim it.

    A negative number is no formula. Leading apostrophes make no difference, so that a guard can
    be told from the text's own.
    """
    bare = text.lstrip("'")
    if re.fullmatch(r"-[0-9]+(\.[0-9]+)?(e-[0-9]+)?", bare):
        return False
    return bare.startswith(("=", "+", "-", "@")) or bare != bare.strip()


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _split(text: str, separator: str, source: str, strict: bool) -> Iterator[Row]:
    """Yield the rows that hold something, each with its first line."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if (joined := "".join(cells).strip()) and not _FENCE.fullmatch(joined):
                yield line, list(map(_unguarded, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"{source}, line {line}: cannot be read as a row ({error}); check its quotes."
            ) from None


def _width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def _find_header(head: list[Row], expected: set[str]) -> tuple[tuple[int, int], int]:
    """Find the header among the first rows, and rate how well they make a table under it.

    It is the row with the most expected names, then the first that is as wide as most and holds
    no number.
    """
    head = [(line, cells[:_HEAD_COLUMNS]) for line, cells in head]
    usual = statistics.median_high(_width(cells) for _, cells in head)
    ranks = [
        (
            len(expected.intersection(map(column_key, cells))),
            _width(cells) >= usual and all(_number(cell) is None for cell in cells),
        )
        for _, cells in head
    ]
    at = ranks.index(max(ranks))
    count = len(head[at][1])
    alike = sum(len(cells) == count for _, cells in head[at:]) if count > 1 else 0
    return (ranks[at][0], alike), at


def _numbered(rows: list[Row]) -> list[str]:
    return [str(index) for index in range(max(_width(cells) for _, cells in rows))]


def parse_table(text: str, source: str, expect: Iterable[str] = (), header: bool = True) -> Table:
    """Make a :class:`Table` of text; see :func:`read_table`."""
    if "\0" in text:
        raise ValueError(f'{source} is not UTF-8 text. From a spreadsheet, save it as "CSV UTF-8".')
    if max(map(text.count, "\r\n")) > MAX_LINES or max(map(text.count, _SEPARATORS)) > MAX_CELLS:
        raise ValueError(
            f"{source} is over the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells."
        )
    expected = set(map(column_key, expect))
    choices, widths = [], {}
    for separator in _SEPARATORS:
        if head := list(islice(_split(text, separator, source, False), _HEAD_ROWS)):
            choices.append((*_find_header(head if header else head[:1], expected), separator))
            widths[separator] = len(head[0][1])
    if header:
        choices.sort(key=lambda choice: choice[0], reverse=True)
    else:
        # Decimal commas split a row too, so the comma is the last resort; but a semicolon in a
        # label does not make a row of x, y and z.
        choices.sort(key=lambda choice: widths[choice[2]] < 3)
    _, at, separator = choices[0] if choices else (None, 0, ",")
    rows = list(_split(text, separator, source, True))[at:]
    if not rows:
        raise ValueError(f"{source} is empty.")
    first = rows.pop(0)[1] if header else _numbered(rows)
    names = tuple(first[: _width(first)])
    if len(names) * len(rows) > MAX_CELLS:
        raise ValueError(f"{source} has more than the limit of {MAX_CELLS:,} cells.")
    for line, cells in rows:
        # Under a nameless column, a spreadsheet's header has as many separators as the rows.
        if len(cells) > len(first) and any(cells[len(names) :]):
            raise ValueError(
                f"{source}, line {line}: {_width(cells)} cells under {len(names)} column names. "
                f"Put quotes round text or numbers that hold {separator!r}, or name the column."
            )
        cells[len(names) :] = [""] * (len(names) - len(cells))
    return Table(source, names, [cells for _, cells in rows], [line for line, _ in rows], separator)


def read_table(path: str | os.PathLike[str], expect: Iterable[str] = ()) -> Table:
    r"""Read a table as a spreadsheet saves it.

    Commas, semicolons or tabs separate the cells. A byte-order mark, empty rows and title rows
    above the header are passed over, and numbers may have decimal commas.

    Parameters
    ----------
    path : path-like
        UTF-8 text of up to 64 MB, 1.1 million lines and 10 million cells.
    expect : iterable of str, optional
        Names that columns may have. They tell the header from title rows of the same width.

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        If the file is no table. The message names the line and the cause.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skface.io import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "depths.csv")
    ...     _ = path.write_text("Study 4;\n\nFile;Depth\na.png;0,25\n")
    ...     read_table(path).numbers("depth")
    array([0.25])
    """
    return parse_table(read_text(path, MAX_TEXT_BYTES), str(path), expect)


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    text = str(value)
    if isinstance(value, int | float | np.number):
        return text
    if _needs_guard(text):
        text = "'" + text
    # Every separator is quoted, since the spreadsheet that opens the file chooses its own.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text


def format_row(values: Iterable[object]) -> bytes:
    """Encode one line of a table; see :func:`write_table`."""
    return (",".join(map(_cell, values)) + "\n").encode(errors="backslashreplace")


def write_table(
    path: str | os.PathLike[str], names: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write a table as comma-separated UTF-8, replacing the file in one step.

    Text that a spreadsheet would take for a formula gets a leading apostrophe, which
    :func:`read_table` takes off again.

    Parameters
    ----------
    path : path-like
    names : sequence of str
        The columns.
    rows : iterable of iterables
        Text and numbers. None and NaN become empty cells.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skface.io import write_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "grades.csv")
    ...     write_table(path, ["file", "grade"], [["=1+1.png", -2], ["b.png", None]])
    ...     print(path.read_text())
    file,grade
    '=1+1.png,-2
    b.png,
    """
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(format_row(names))
        file.writelines(map(format_row, rows))
