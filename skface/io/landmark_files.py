"""The landmark files of 3D Slicer, MeshLab, menpo, Bosphorus and BU-3DFE, and CSV."""

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import LANDMARK_NAMES
from .landmark_names import standard_name
from .limits import check_count
from .tables import Table, column_key, parse_table, read_text
from .tokens import check_last_number

# Slicer saves meshes in LPS, so that is the frame in which points meet their mesh.
_TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}
_AXES = {"xyz": _TO_LPS["LPS"], "lps": _TO_LPS["LPS"], "ras": _TO_LPS["RAS"]}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_NAME_COLUMNS = (
    *("landmark", "landmarks", "landmark_name", "point_name", "name", "names", "label", "point"),
)
_COORDINATE = re.compile(r"(?:(.+)_)?([xyz])(?:_(?:mm|cm|m))?")
# Room for some 20,000 points; Slicer spends about 700 bytes on each.
_MAX_BYTES, _MAX_SLICER_BYTES = 2 * 2**20, 16 * 2**20
# Only rows of a few characters fit more than this into a file of that size, and they are slow.
_MAX_LINES, _MAX_CELLS, _MAX_COLUMNS = 70_000, 300_000, 20_000
_MISSING = (np.nan,) * 3


class Landmarks(np.ndarray):
    """An ``(L, 3)`` array of points that also knows their names.

    Indexing by a name gives that point, under any of its usual spellings. Whatever is computed
    from the array has no names.

    Parameters
    ----------
    points : array-like of shape (L, 3)
        NaN where a landmark is not marked.
    names : sequence of str, optional
        By default, and in place of an empty name, the row's number from 0.

    Attributes
    ----------
    names : tuple of str

    Examples
    --------
    >>> from skface.io import Landmarks
    >>> Landmarks([[0, 40, 5], [1, 2, 30]], ["Nasion", "Pronasale"])["nose_tip"]
    array([ 1.,  2., 30.])
    """

    names: tuple[str, ...] = ()

    def __new__(cls, points: ArrayLike, names: Sequence[str] | None = None) -> Self:
        """Check the points, and mark one that lacks a coordinate as missing."""
        self = np.array(points, dtype=np.float64)
        if self.ndim != 2 or self.shape[1] != 3:
            raise ValueError(f"the points have shape {self.shape}, where (L, 3) is needed.")
        if np.isinf(self).any():
            raise ValueError("a coordinate is infinite.")
        given = [""] * len(self) if names is None else list(names)
        if len(given) != len(self):
            raise ValueError(f"there are {len(given)} names for {len(self)} points.")
        self[np.isnan(self).any(axis=1)] = np.nan
        named = self.view(cls)
        named.names = tuple(str(name) or str(row) for row, name in enumerate(given))
        return named

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            wanted = standard_name(index)
            rows = [row for row, name in enumerate(self.names) if standard_name(name) == wanted]
            if len(rows) != 1:
                raise KeyError(f"{len(rows)} landmarks are named {index!r}, among {self.names}.")
            index = rows[0]
        return np.asarray(self)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> Any:
        return (Landmarks, (np.asarray(self), self.names)) if self.names else self[:].__reduce__()


def coordinate_columns(table: Table) -> dict[str, list[str]]:
    """Find the columns ``NAME_x``, ``NAME_y`` and ``NAME_z`` of each landmark in a table."""
    found: dict[str, dict[str, str]] = {}
    for column in table.names:
        if match := _COORDINATE.fullmatch(column_key(column)):
            found.setdefault(match[1] or "", {})[match[2]] = column
    whole = {name: axes for name, axes in found.items() if len(axes) == 3}
    for name, axes in found.items():
        if name not in whole and (not name or standard_name(name) in LANDMARK_NAMES):
            absent = next(f"{name}_{axis}".lstrip("_") for axis in "xyz" if axis not in axes)
            raise ValueError(f"{table.source} has no column {absent!r}; points need x, y and z.")
    return {name: [axes[axis] for axis in "xyz"] for name, axes in whole.items()}


def table_points(table: Table, columns: Sequence[str]) -> NDArray[np.float64]:
    """Read three columns as ``(n, 3)`` points, each whole or wholly missing."""
    points = np.column_stack([table.numbers(column) for column in columns])
    for row in np.flatnonzero(np.isnan(points).sum(axis=1) % 3).tolist():
        raise ValueError(f"{table.where(row)}: fill or empty all of {', '.join(columns)}.")
    return points


def name_column(table: Table) -> str | None:
    """Find the column that names the landmarks, in a table that has one a row."""
    return table.find(*_NAME_COLUMNS)


def _table_landmarks(table: Table, points: NDArray[np.float64]) -> Landmarks:
    column = name_column(table) or table.find("id") or table.find("")
    names = None if column is None else table.text(column)
    if names and column_key(names[-1]) in ("total", "totals", "sum", "mean", "average"):
        raise ValueError(f"{table.where(-1)}: {names[-1]!r} is not a landmark; remove the row.")
    if names and any(names) and not names[0] and np.isnan(points[0, 0]):
        raise ValueError(f"{table.where(0)} has no name and no point; remove a row of units.")
    return Landmarks(points, names)


def _table(text: str, source: str, header: bool) -> Table:
    check_count(text.count("\n"), _MAX_LINES, "lines")
    check_count(max(map(text.count, "\t;")) or text.count(","), _MAX_CELLS, "cells")
    expected = (*_NAME_COLUMNS, *"xyz", "id", "file", "scan") if header else ()
    table = parse_table(text, source, expected, header)
    check_count(len(table.names), _MAX_COLUMNS, "columns")
    # Cells after the coordinates, such as a note, may be left out.
    axes = [k for k, name in enumerate(table.names) if _COORDINATE.fullmatch(column_key(name))]
    *earlier, last = (line.count(table.separator) for line in text.split("\n")[-2:])
    unfinished = table.lines[-1:] == [text.count("\n") + 1]
    if unfinished and last < min([max(axes, default=len(table.names) - 1), *earlier]):
        raise ValueError(f"{table.where(-1)}: the row is cut short; copy the file again.")
    return table


def _read_csv(text: str, source: str) -> Landmarks:
    table = _table(text, source, header=True)
    columns = coordinate_columns(table)
    files = table.find("file", "scan")
    scans = set(table.text(files)) - {""} if files else set()
    count = len(table) if columns and "" not in columns else max(len(scans), 1)
    if count != 1:
        raise ValueError(
            f"it holds the landmarks of {count} scans; use skface.datasets.load_scans."
        )
    for axes, signs in _AXES.items():
        if all(axis in table for axis in axes):
            points = table_points(table, axes) * signs
            if "defined" in table:
                points[table.numbers("defined") == 0] = np.nan
            return _table_landmarks(table, points)
    if "" in columns:
        return _table_landmarks(table, table_points(table, columns[""]))
    if columns:
        return Landmarks([table_points(table, axes)[0] for axes in columns.values()], [*columns])
    table = _table(text, source, header=False)
    if len(table.names) not in (3, 4):
        raise ValueError("it has no columns named x, y and z.")
    names = table.text("0") if len(table.names) == 4 else None
    return Landmarks(table_points(table, table.names[-3:]), names)


def _to_lps(system: object) -> tuple[int, int, int]:
    if str(system).upper() not in _TO_LPS:
        raise ValueError(f"its coordinate system is {system!r}, where LPS or RAS is needed.")
    return _TO_LPS[str(system).upper()]


def _read_fcsv(text: str, source: str) -> Landmarks:
    system = re.search(r"(?i)# *CoordinateSystem *= *(\w+)", text)
    if not system:
        raise ValueError('it does not name its frame; add "# CoordinateSystem = LPS" (or RAS).')
    declared = re.search(r"(?i)# *columns *=(.*)", text)
    columns = re.findall(r"\w+", declared[1] if declared else _FCSV_COLUMNS)
    # Slicer 5 writes two cells more than it names, so the rows are read without their header.
    rows = _table(re.sub(r'(?m)^[ "]*#.*', "", text), source, header=False)
    names = (*columns, *["status", "created"])[: len(rows.names)]
    table = Table(source, names, rows.rows, rows.lines, rows.separator)
    points = table_points(table, "xyz") * _to_lps(system[1])
    if "status" in table:
        points[np.isin(table.text("status"), ("0", "3"))] = np.nan
    return Landmarks(points, table.text("label") if "label" in table else None)


def _json_point(point: Any, row: int) -> list[float]:
    if point is None:
        return list(_MISSING)
    if not isinstance(point, list) or len(point) != 3 or any(type(v) is bool for v in point):
        raise ValueError(f"point {row} is {str(point)[:80]}, where x, y and z are needed.")
    return [np.nan if value is None else float(value) for value in point]


def _read_slicer(text: str, source: str) -> Landmarks:
    points, names = [], list[str]()
    for markup in json.loads(text)["markups"]:
        signs = _to_lps(markup.get("coordinateSystem", "LPS"))
        for point in markup.get("controlPoints", []):
            placed = point.get("positionStatus", "defined") not in ("undefined", "missing")
            position = _json_point(point.get("position") if placed else None, len(names))
            points.append(np.multiply(position, signs))
            names.append(point.get("label") or "")
    return Landmarks(np.reshape(points, (-1, 3)), names)


def _read_menpo(text: str, source: str) -> Landmarks:
    document = json.loads(text)
    groups = document.get("groups", {"": document})
    points, names = [], []
    for name, group in groups.items():
        for row, point in enumerate(group["landmarks"]["points"]):
            points.append(_json_point(point, row))
            names.append(f"{name}_{row}" if len(groups) > 1 else "")
    return Landmarks(np.reshape(points, (-1, 3)), names)


def _read_meshlab(text: str, source: str) -> Landmarks:
    root = ElementTree.fromstring(text.lstrip())
    if root.tag != "PickedPoints":
        raise ValueError(f"it holds <{root.tag}>, where <PickedPoints> is needed.")
    elements = root.findall("point")
    points = [
        _MISSING
        if element.get("active", "1").strip().lower() in ("0", "false")
        else [float(element.attrib[axis]) for axis in "xyz"]
        for element in elements
    ]
    return Landmarks(np.reshape(points, (-1, 3)), [element.get("name", "") for element in elements])


def _content_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _line_numbers(number: int, line: str, counts: tuple[int, ...]) -> list[float]:
    try:
        values = [float(word) for word in line.split()]
    except ValueError:
        values = []
    if len(values) not in counts:
        raise ValueError(f"line {number} is {line[:80]!r}, where x y z is needed.")
    return values[-3:]


def _read_bosphorus(text: str, source: str) -> Landmarks:
    lines = _content_lines(text)
    count = re.match(r"\d{1,9}\b", lines[0][1]) if lines else None
    if not count:
        raise ValueError("it does not start with the number of landmarks.")
    if len(lines) != 1 + 2 * int(count[0]):
        raise ValueError(
            f"it announces {count[0]} landmarks of two lines each, but {len(lines) - 1} lines "
            "follow."
        )
    points = [_line_numbers(*line, (3,)) for line in lines[2::2]]
    return Landmarks(np.reshape(points, (-1, 3)), [name for _, name in lines[1::2]])


def _read_bu3dfe(text: str, source: str) -> Landmarks:
    points = [_line_numbers(*line, (4,)) for line in _content_lines(text)]
    if len(points) != 83:
        raise ValueError(f"it has {len(points)} points, where BU-3DFE has 83.")
    # The faces look along z with y up, so the subject's right is the side of smaller x.
    right, left = (0, 8) if points[0][0] <= points[8][0] else (8, 0)
    corners = {right: "right_inner_eye", left: "left_inner_eye"}
    return Landmarks(points, [corners.get(row, "") for row in range(83)])


_READERS: dict[str, Callable[[str, str], Landmarks]] = {
    ".mrk.json": _read_slicer,
    ".fcsv": _read_fcsv,
    ".pp": _read_meshlab,
    ".ljson": _read_menpo,
    ".lm3": _read_bosphorus,
    ".bnd": _read_bu3dfe,
    ".csv": _read_csv,
    ".tsv": _read_csv,
}
LANDMARK_SUFFIXES = tuple(_READERS)


def read_landmarks(path: str | os.PathLike[str]) -> Landmarks:
    """Read the landmarks of one scan.

    Parameters
    ----------
    path : path-like
        3D Slicer ``.mrk.json`` or ``.fcsv``, MeshLab ``.pp``, menpo ``.ljson``, Bosphorus
        ``.lm3``, BU-3DFE ``.bnd``, or a ``.csv`` or ``.tsv`` with columns x, y, z and a name.
        Up to 2 MB and 70,000 rows, or 16 MB for ``.mrk.json``.

    Returns
    -------
    Landmarks
        An array of shape (L, 3) in the file's order, frame and units, with ``names``. A point
        that is not placed is NaN. Slicer's RAS points are turned to LPS, the frame of its meshes.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or holds no landmark.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skface.io import read_landmarks, write_landmarks
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "head.mrk.json")
    ...     write_landmarks(path, [[1, 2, 30]], ["Nose tip"])
    ...     marks = read_landmarks(path)
    >>> marks.shape, marks.names, marks["nose_tip"]
    ((1, 3), ('Nose tip',), array([ 1.,  2., 30.]))
    """
    source = os.fspath(path)
    suffix = next((suffix for suffix in _READERS if source.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"{source} is not a landmark file; pass one of {', '.join(_READERS)}.")
    limit = _MAX_SLICER_BYTES if suffix == ".mrk.json" else _MAX_BYTES
    text = re.sub(r"\r\n?", "\n", read_text(path, limit))
    try:
        check_last_number(text[-4000:].encode())
        landmarks = _READERS[suffix](text, source)
    except KeyError as error:
        raise ValueError(f"{source}: it lacks the entry {error} of a {suffix} file.") from None
    except (json.JSONDecodeError, ElementTree.ParseError) as error:
        raise ValueError(f"{source}: it is damaged or not a {suffix} file ({error}).") from None
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        # Well-formed JSON can still hold a list, a number or anything else in the wrong place.
        raise ValueError(f"{source}: it is not laid out as a {suffix} file ({error}).") from None
    except ValueError as error:
        raise ValueError(error if str(error).startswith(source) else f"{source}: {error}") from None
    if not len(landmarks):
        raise ValueError(f"{source} holds no landmark.")
    return landmarks
