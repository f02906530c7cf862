"""The statements of an OBJ file as arrays, read a piece at a time."""

import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_FACES, MAX_VERTICES, check_count, damaged, read_part
from .tokens import LINE, SECOND_SLASH, SLASH, SPACE, WORD, Tokens, word

_PIECE, _LONGEST_LINE = 2**19, 2**24
# "1.#IND" is how Windows once printed NaN.
_COMMENT = re.compile(rb"#(?<!1\.#)[^\r\n]*")
_MATERIAL = re.compile(rb"usemtl\b([^\r\n]*)")
_MOST_COMMENTS = 1000
_KEYWORDS = {name: word(name.encode()) for name in ("v", "vt", "vn", "f", "p", "l", "usemtl")}


@dataclass
class Lines:
    """What an OBJ file states. Indices count from 0, and are not yet checked.

    Polygons have ``sides`` corners each. ``uv_corners`` and ``normal_corners`` are 0 where a corner
    has no such index, and empty if none has. ``counts`` holds the number of lines of each keyword,
    and ``interleaved`` says that a vertex follows a face.
    """

    vertices: NDArray[np.float64]
    color: NDArray[np.float32] | None
    uv: NDArray[np.float64]
    sides: NDArray[np.int32]
    corners: NDArray[np.int32]
    uv_corners: NDArray[np.int32]
    normal_corners: NDArray[np.int32]
    face_materials: NDArray[np.int32]
    materials: list[bytes]
    libraries: list[bytes]
    comments: list[bytes]
    counts: Counter[str]
    interleaved: bool


def read_lines(file: Path) -> Lines:
    """Read the file; memory goes to what it holds, and not to its text."""
    reader, line = _Reader(), 1
    for piece in _pieces(file):
        reader.add(Tokens(reader.plain(piece), b"/", line))
        line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == piece[-1]))
    return reader.lines()


def _pieces(file: Path) -> Iterator[bytes]:
    """Give whole lines, each with those that continue it."""
    rest = b""
    with file.open("rb", buffering=0) as stream:
        stream.seek(3 * (read_part(file, 3) == BOM_UTF8))
        while more := stream.read(_PIECE):
            text = rest + more
            end = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
            while text.endswith((b"\\\n", b"\\\r\n"), 0, end):
                end = text.rfind(b"\n", 0, end - 1) + 1
            rest = text[end:]
            check_count(len(rest), _LONGEST_LINE, "bytes in one line")
            if end:
                yield text[:end]
    yield rest.removesuffix(b"\0") + b"\n"


class _Reader:
    def __init__(self) -> None:
        self.parts: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.materials, self.material = {b"": 0}, 0
        self.libraries: list[bytes] = []
        self.comments: list[bytes] = []
        # The indices after the slashes, by the place of their first corner.
        self.slashed: dict[str, dict[int, NDArray[np.int32]]] = {"vt": {}, "vn": {}}
        self.interleaved = False

    def plain(self, text: bytes) -> bytes:
        """Note the comments and names, and leave lines of numbers."""
        # Searching for one byte is many times quicker than for a pattern.
        if b"m" in text:
            self.libraries += re.findall(rb"mtllib[ \t]([^\r\n]*)", text)
        if b"#" in text:
            self.comments += _COMMENT.findall(text)[: _MOST_COMMENTS - len(self.comments)]
            text = _COMMENT.sub(b"", text)
        if b"\0" in text and b"\0\0" in text:
            raise damaged("it has zero bytes among its lines")
        if b"\\" in text:
            text = re.sub(rb"\\\r?\n", b" ", text)
        return _MATERIAL.sub(self._numbered, text) if b"u" in text else text

    def _numbered(self, match: re.Match[bytes]) -> bytes:
        name = b" ".join(match[1].split())
        return b"usemtl %d" % self.materials.setdefault(name, len(self.materials))

    def add(self, tokens: Tokens) -> None:
        starts, lengths = tokens.lines()
        keywords = np.where(tokens.marks[starts] & WORD, tokens.values[starts], 0)
        are = {name: keywords == code for name, code in _KEYWORDS.items()}
        if are["v"].any():
            at, widths = starts[are["v"]], lengths[are["v"]] - 1
            if widths.min() < 3:
                raise tokens.error(at[widths.argmin()], "does not have x, y and z")
            self.interleaved |= bool(self.counts["f"] or (starts[are["f"]][:1] < at[-1]).any())
            self.parts["vertices"].append(_columns(tokens, at, 1, 2, 3))
            if widths.min() >= 6:
                self.parts["color"].append(_columns(tokens, at, 4, 5, 6).astype(np.float32))
        if are["vt"].any():
            at, widths = starts[are["vt"]], lengths[are["vt"]] - 1
            if widths.min() < 1:
                raise tokens.error(at[widths.argmin()], "has no texture coordinate")
            u, v = tokens.numbers(at + 1), tokens.numbers(at + 1 + (widths > 1))
            self.parts["uv"].append(np.column_stack([u, v * (widths > 1)]))
        # Each face has the material that was named last.
        changes = starts[are["usemtl"] & (lengths == 2)]
        numbers = np.append(self.material, tokens.values[changes + 1]).astype(np.int32)
        numbers = numbers.clip(0, len(self.materials) - 1)
        self.material = numbers[-1]
        if are["f"].any():
            spans = np.diff(np.searchsorted(starts[are["f"]], [0, *changes, len(tokens.marks)]))
            self.parts["face_materials"].append(numbers.repeat(spans))
            self._add_faces(tokens, starts, lengths, are)
        self.counts.update({name: int(np.count_nonzero(found)) for name, found in are.items()})
        check_count(self.counts["v"], MAX_VERTICES, "vertices")
        check_count(self.counts["f"], MAX_FACES, "faces")

    def _add_faces(
        self, tokens: Tokens, starts: NDArray[Any], lengths: NDArray[Any], are: dict[str, Any]
    ) -> None:
        def indices(places: NDArray[np.intp], keyword: str) -> NDArray[np.int32]:
            values = tokens.numbers(places)
            whole = values.astype(np.int32)
            if (wrong := (whole != values) | (whole == 0)).any():
                raise tokens.error(places[wrong][0], "has an index that is 0 or no whole number")
            if whole.min(initial=0) < 0:
                # These count back from their own line.
                seen = np.searchsorted(starts[are[keyword]], places) + self.counts[keyword]
                whole = np.where(whole < 0, whole + seen + 1, whole).astype(np.int32)
            return whole - 1

        # A corner is "v", "v/vt", "v//vn" or "v/vt/vn".
        is_corner = are["f"].repeat(lengths) & (tokens.marks & (LINE | SPACE) == SPACE)
        places = np.flatnonzero(is_corner)
        sides = np.add.reduceat(is_corner, starts[are["f"]], dtype=np.int32)
        if sides.min() < 3:
            raise tokens.error(starts[are["f"]][sides.argmin()], "has fewer than three corners")
        self.parts["sides"].append(sides)
        self.parts["corners"].append(indices(places, "v"))
        self.counts["corners"] += len(places)
        if not (tokens.marks & SLASH).any():
            return
        gaps = np.append(tokens.marks & (LINE | SPACE | SLASH | SECOND_SLASH), [LINE, LINE])
        has_uv = gaps[places + 1] == SLASH
        to_normal = places + 1 + has_uv
        has_normal = gaps[to_normal] == np.where(has_uv, SLASH, SLASH | SECOND_SLASH)
        for keyword, has, at in (("vt", has_uv, places + 1), ("vn", has_normal, to_normal)):
            # Some exporters write 0 for none.
            has[has] = tokens.values[at[has]] != 0
            if has.any():
                numbers = np.zeros(len(places), np.int32)
                numbers[has] = indices(at[has], keyword)
                self.slashed[keyword][self.counts["corners"] - len(places)] = numbers

    def lines(self) -> Lines:
        def joined(name: str) -> NDArray[Any]:
            return np.concatenate(self.parts.pop(name, [np.empty(0, np.int32)]))

        def slashed(keyword: str) -> NDArray[np.int32]:
            found = self.slashed.pop(keyword)
            numbers = np.zeros(self.counts["corners"] if found else 0, np.int32)
            for start, part in found.items():
                numbers[start : start + len(part)] = part
            return numbers

        vertices, color = joined("vertices"), joined("color")
        return Lines(
            vertices,
            color if len(color) == len(vertices) else None,
            joined("uv"),
            joined("sides"),
            joined("corners"),
            slashed("vt"),
            slashed("vn"),
            joined("face_materials"),
            list(self.materials),
            self.libraries,
            self.comments,
            self.counts,
            self.interleaved,
        )


def _columns(tokens: Tokens, starts: NDArray[np.intp], *columns: int) -> NDArray[np.float64]:
    return np.column_stack([tokens.numbers(starts + column) for column in columns])
