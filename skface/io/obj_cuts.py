"""Telling a cut OBJ file from a whole one. The format has no count and no closing word.

Whole files may hold vertices that no face uses, or no faces at all, so each test here asks for
something that cropping, stray points and point clouds do not leave behind.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import LARGE_TEXT, damaged, read_part, read_pieces
from .missing_faces import has_short_index, sign_of_missing_faces
from .obj_lines import Lines
from .tokens import check_last_index, check_last_number, text_tail

# "# Faces: 12" and "# number of triangles: 12"; "# 8 vertices, 12 faces".
_THINGS = rb"(?P<thing>vertices|faces|facets|triangles|polygons)"
_COUNTS = (
    re.compile(rb"^[#\s]+(?:(?:total|number|num|of) )*%s[\s:=]+(?P<n>\d{1,12})\s*$" % _THINGS),
    re.compile(rb"(?:^#|(?<=vertices),) *(?P<n>\d{1,12}) %s *(?=$|[,-])" % _THINGS),
)
# These follow their last statement with a comment or an empty line. trimesh 3 did not even end it.
_CLOSING_WRITERS = re.compile(rb"by meshlab|mikedh/trimesh|3ds max wavefront|max2obj")
# Statements that some writers leave with nothing after them.
_IDLE = (b"g", b"s", b"o", b"usemtl")


def check_ending(file: Path) -> bytes:
    """Judge a file that stops within a line from its end alone, and give that end."""
    tail = text_tail(file).removesuffix(b"\0")
    check_last_number(tail)
    *_, unfinished = re.split(rb"[\r\n]", tail)
    if b"#" in unfinished or not (last := unfinished.split()):
        return tail
    lines = [line.partition(b"#")[0].split() for line in [b"", *tail.splitlines()]]
    if last[0] in (b"v", b"f") and len(last) < 4:
        raise damaged("its last line is incomplete")
    if last[0] in (b"v", b"vt", b"vn") and lines[-2][:1] == last[:1] and len(last) < len(lines[-2]):
        raise damaged("its last vertex is incomplete")
    if last[0] == b"f" and not re.search(rb"[^-\d/]", b"".join(last[1:])):
        _check_last_face([line[1:] for line in lines if line[:1] == [b"f"]])
        check_last_index(file, tail)
    return tail


def _check_last_face(faces: list[list[bytes]]) -> None:
    *earlier, last = ([re.findall(rb"\d{1,18}", corner) for corner in face] for face in faces)
    if len(last[-1]) < len(last[0]) or faces[-1][-1].count(b"/") < faces[-1][0].count(b"/"):
        raise damaged("its last face is incomplete")
    if len(earlier) < 10:
        return
    *corners, corner = (corner for face in [*earlier, last] for corner in face)
    # "7/7/7" throughout, and then "17/17/1".
    if len(set(corner)) > 1 and all(len(set(numbers)) == 1 for numbers in corners):
        raise damaged("its last index is incomplete")


def _open_ending(tail: bytes) -> list[bytes] | None:
    """Give the last lines that state something, or None if the file says that it ends there."""
    ending = [line.strip().lower() for line in tail.splitlines()]
    while ending and ending[-1].partition(b" ")[0] in _IDLE:
        ending.pop()
    last = next(filter(None, ending[::-1]), b"")
    return None if re.fullmatch(rb"#\W*(end of .*|eof\W*)", last) else ending


def _stated(comments: list[bytes]) -> dict[bool, int]:
    """Give the counts in comments: of vertices under True, and of faces under False."""
    stated = {True: 0, False: 0}
    for match in (m for comment in comments for form in _COUNTS for m in form.finditer(comment)):
        of_vertices = match["thing"] == b"vertices"
        stated[of_vertices] = max(stated[of_vertices], int(match["n"]))
    return stated


def check_room(file: Path, tail: bytes) -> None:
    """Refuse a large file, before it is parsed, if it has too few words for its stated faces."""
    if file.stat().st_size <= LARGE_TEXT or _open_ending(tail) is None:
        return
    stated = _stated(re.findall(rb"#[^\r\n]{0,199}(?=[\r\n])", read_part(file, 4096).lower()))
    if not (stated[True] and stated[False]):
        return
    vertices, most_triangles, has_faces, carried = 0, 0, False, b""
    for piece in read_pieces(file):
        joined, carried = carried + piece, piece[-2:]
        text = np.frombuffer(joined, np.uint8)
        starts = np.flatnonzero(text[:-2] == ord("\n"))
        keywords = np.where(text[starts + 2] <= ord(" "), text[starts + 1], 0)
        vertices += int(np.count_nonzero(keywords == ord("v")))
        # Faces may be indented; the header's "f" is in a word.
        has_faces = has_faces or (b"f" in joined and bool(re.search(rb"\sf\s", joined)))
        if has_faces:
            # A face of n words has n - 3 triangles, and any other word only raises the bound.
            blank, faces = text <= ord(" "), int(np.count_nonzero(keywords == ord("f")))
            most_triangles += int(np.count_nonzero(blank[:-1] > blank[1:])) - 3 * faces
    # With another number of vertices, the mesh was edited and its counts say nothing.
    if most_triangles < stated[False] and (vertices == stated[True] or not has_faces):
        raise damaged(
            f"it is too short for the {stated[False]:,} faces that it announces, or was edited and "
            "needs that comment removed"
        )


def check_whole(
    lines: Lines, faces: NDArray[np.int32] | None, tail: bytes, has_picture: bool
) -> None:
    """Refuse a file whose comments or contents call for more than it holds."""
    if (ending := _open_ending(tail)) is None:
        return  # whatever the counts say: editing leaves them behind
    comments = [comment[:200].lower() for comment in lines.comments]
    if sign := _unmet_count(comments, lines, 0 if faces is None else len(faces)):
        raise damaged(f"{sign}, or was edited and needs that comment removed")
    closed = not ending or ending[-1][:1] in (b"", b"#")
    writer, finished = _CLOSING_WRITERS.search(b"\n".join(comments[:5])), tail[-1:].isspace()
    promised = writer is not None and (finished or b"trimesh" not in writer[0])
    if faces is None:
        sign = _sign_in_points(lines, closed, promised, has_picture)
    elif not closed:
        sign = _sign_in_mesh(lines, faces, promised)
        if not finished and ending[-1][:1] == b"f":
            sign = _sign_in_last_face(lines, faces, ending[-1]) or sign
    if sign:
        raise ValueError(
            f"The file seems cut short ({sign}); copy or export it again. If it is whole, add the "
            'line "# End of File" to its end.'
        )


def _unmet_count(comments: list[bytes], lines: Lines, triangles: int) -> str | None:
    stated = _stated(comments)
    vertices, polygons = len(lines.vertices), len(lines.sides)
    if stated[True] > vertices and not polygons:
        return f"it has {vertices:,} of the {stated[True]:,} vertices that it announces"
    # Where all vertices come first, a cut among the faces leaves their count true.
    edited = stated[True] not in (0, vertices) and polygons and not lines.interleaved
    if stated[False] > polygons and stated[False] != triangles and not edited:
        return f"it has {polygons:,} of the {stated[False]:,} faces that it announces"
    return None


def _sign_in_points(lines: Lines, closed: bool, promised: bool, has_picture: bool) -> str | None:
    if lines.counts["p"] or lines.counts["l"]:
        return None
    # Blender names a library of materials even for bare points.
    named = lines.libraries and not b"".join(lines.comments[:1]).startswith(b"# Blender")
    if lines.counts["vt"] or (not closed and (has_picture or named or lines.counts["usemtl"])):
        return "it has a material or texture, and no faces"
    if 0 < lines.counts["vn"] < lines.counts["v"] or 0 < lines.counts["v"] < lines.counts["vn"]:
        return "it has no faces, and not one normal for each point"
    return "it has no faces, and lacks its writer's ending" if promised and not closed else None


def _sign_in_last_face(lines: Lines, faces: NDArray[np.int32], line: bytes) -> str | None:
    if len(lines.sides) > 10 and lines.sides[-1] < lines.sides[:-1].min():
        return "its last face has fewer corners than any other"
    if 4 * (faces.max() + 1) < len(lines.vertices):
        return "it stops within a line, before most vertices have a face"
    is_short = b"/" not in line and has_short_index(lines.vertices, faces, 1)
    return "its last index is incomplete" if is_short else None


def _sign_in_mesh(lines: Lines, faces: NDArray[np.int32], promised: bool) -> str | None:
    if lines.counts["p"] or lines.counts["l"]:
        return None  # these use vertices too
    unused = _unused(lines.corners, len(lines.vertices))
    if promised and len(unused):
        return f"it lacks its writer's ending, and {len(unused):,} vertices have no face"
    for name, corners, count in (
        ("texture coordinates", lines.uv_corners, len(lines.uv)),
        ("normals", lines.normal_corners, lines.counts["vn"]),
    ):
        # With a numbering of their own, these are listed in the order that the faces need them.
        # A few that all faces share show nothing.
        if (
            len(corners)
            and corners.min() >= 0
            and 100 < corners[-100:].max() == corners.max() < count
        ):
            spare = _unused(corners, count)
            if len(spare) > 1 and spare[0] > corners.max() and (corners != lines.corners).any():
                return f"no face uses its last {len(spare):,} {name}"
    return sign_of_missing_faces(lines.vertices, faces, unused)


def _unused(corners: NDArray[Any], count: int) -> NDArray[np.intp]:
    unused = np.ones(count, bool)
    unused[corners] = False
    return np.flatnonzero(unused)
