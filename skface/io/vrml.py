"""VRML 1.0 and 2.0 (VRML97): indexed face sets and point sets, under their transforms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .colors import find_referenced
from .limits import MAX_FACES, MAX_VERTICES, check_count, damaged, read_part
from .surfaces import Surface, as_indices, merge, per_vertex, transformed, triangulate
from .tokens import Tokens, read_text, text_tail

_TOKEN = re.compile(
    rb"""[\s,\[\]]*+(?:
        \#[^\r\n]*
      | (?P<numbers>[-+.0-9](?:[-+.0-9,\ \t\r\n]++|(?<=[0-9.])[eE])*+)
      | "(?P<string>(?:[^"\\]++|\\.)*+)"?
      | DEF\s+(?P<define>[^\s{}]+)
      | USE\s+(?P<use>[^\s{}\],]+)
      | (?P<close>\})
      | (?P<word>[^\s,\[\]{}"\#]*+)(?P<open>(?:\s++|\#[^\r\n]*+)*+\{)?
    )""",
    re.VERBOSE | re.DOTALL,
)
# Numbers and opening brackets stand only within a node.
_UNFINISHED = re.compile(rb"(?:[\[{]|[\s,\[][-+.\d][-+.\deE]*,?)\Z")
# USE can repeat a branch, and a branch of branches.
_MOST_NODES, _DEEPEST = 20_000, 100
_GEOMETRY = (b"IndexedFaceSet", b"PointSet")
# The nodes that set a property of the geometry in them (2.0) or after them (1.0).
_PROPERTIES = {
    b"Coordinate": "points",
    b"Coordinate3": "points",
    b"Color": "colors",
    b"Material": "material",
    b"MaterialBinding": "binding",
    b"TextureCoordinate": "uv",
    b"TextureCoordinate2": "uv",
    b"ImageTexture": "texture",
    b"Texture2": "texture",
}
_MOVES = (b"Transform", b"MatrixTransform", b"Translation", b"Rotation", b"Scale")


@dataclass(eq=False)
class _Node:
    kind: bytes
    name: bytes | None = None
    fields: dict[bytes, list[bytes | memoryview]] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)
    parsed: dict[bytes, NDArray[np.float64]] = field(default_factory=dict)

    def text(self, *names: bytes) -> bytes:
        """Give the first value of the first of these fields that has one."""
        return bytes(next((self.fields[name][0] for name in names if self.fields.get(name)), b""))

    def rows(self, name: bytes, width: int) -> NDArray[np.float64]:
        """Give a field's numbers, ``width`` to a row."""
        if name not in self.parsed:
            try:
                self.parsed[name] = Tokens(b" ".join(self.fields.get(name, ())), b",").numbers()
            except ValueError:
                raise damaged(f"its {name.decode()} field holds more than numbers") from None
        if len(self.parsed[name]) % width:
            raise damaged(f"its {name.decode()} field does not hold rows of {width}")
        return self.parsed[name].reshape(-1, width)

    def vector(self, name: bytes, *default: float) -> NDArray[np.float64]:
        """Give a field of one row."""
        return next(iter(self.rows(name, len(default))), np.array(default, dtype=float))


def read_vrml(file: Path) -> Surface:
    """Read every face set and point set as one surface."""
    version = re.search(rb"#\s*VRML\s+V([12])\.", read_part(file, 64), re.IGNORECASE)
    if version is None:
        raise damaged('it does not begin with "#VRML V1.0" or "#VRML V2.0"')
    # The tail may begin within a comment.
    tail = re.sub(rb"#.*", b"", b"#" + text_tail(file)).rstrip()
    if b"}" not in read_part(file, -(2**16)) or _UNFINISHED.search(tail[-100:]):
        raise damaged("a node is not closed")
    root = _parse(read_text(file))
    shapes = list(_shapes(root, {"matrix": np.eye(4)}, version[1] == b"1", [0], 0))
    vertices = sum(len(state["points"].rows(b"point", 3)) for _, state in shapes)
    check_count(vertices, MAX_VERTICES, "vertices")
    check_count(sum(len(n.rows(b"coordIndex", 1)) for n, _ in shapes) // 4, MAX_FACES, "faces")
    return merge([_part(file, node, state) for node, state in shapes])


def _parse(text: bytes) -> _Node:
    stack = [_Node(b"Separator")]
    defined: dict[bytes | None, _Node] = {}
    name: bytes | None = None
    values: list[bytes | memoryview] = []
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "numbers":
            values.append(memoryview(text)[token.start(kind) : token.end(kind)])
        elif kind == "string" or (kind == "word" and token[kind].isupper()):
            values.append(token[kind])
        elif kind == "word" and token[kind].lower() in (b"nan", b"inf"):
            raise damaged("a number is NaN or infinite")
        elif kind == "word" and token[kind]:
            values = stack[-1].fields[token[kind]] = []
        elif kind == "define":
            name = token[kind]
        elif kind == "use" and token[kind] in defined:
            stack[-1].children.append(defined[token[kind]])
        elif kind == "open":
            stack.append(_Node(token["word"], name))
            name, values = None, []
            check_count(len(stack), _DEEPEST, "nodes within one another")
        elif kind == "close":
            if len(stack) == 1:
                raise damaged("a brace closes nothing")
            # A name counts once its node is closed, so no node can hold itself.
            node, values = stack.pop(), []
            defined[node.name] = node
            stack[-1].children.append(node)
    if len(stack) > 1:
        raise damaged("a node is not closed")
    return stack[0]


def _shapes(
    node: _Node, state: dict[str, Any], first_version: bool, visits: list[int], depth: int
) -> Iterator[tuple[_Node, dict[str, Any]]]:
    """Give each geometry node with the properties and the matrix in force there."""
    visits[0] += 1
    check_count(visits[0], _MOST_NODES, "nodes")
    check_count(depth, _DEEPEST, "nodes within one another")
    if node.kind in _PROPERTIES:
        state[_PROPERTIES[node.kind]] = node
        return
    # In 1.0 a property holds until its separator ends; in 2.0, within its shape.
    if node.kind.endswith(b"Separator") or not (first_version or node.kind == b"Appearance"):
        state = dict(state)
    if node.kind in _MOVES:
        state["matrix"] = state["matrix"] @ _matrix(node)
    children = sorted(node.children, key=lambda c: not first_version and c.kind in _GEOMETRY)
    if node.kind == b"LOD":
        children = children[:1]
    elif node.kind == b"Switch":
        choice = node.vector(b"whichChild" if first_version else b"whichChoice", -1)[0]
        children = [child for k, child in enumerate(children) if choice in (k, -3)]
    elif not node.kind:
        children = []  # the body of a PROTO
    for child in children:
        yield from _shapes(child, state, first_version, visits, depth + 1)
    if node.kind in _GEOMETRY and "points" in state and len(state["points"].rows(b"point", 3)):
        yield node, dict(state)


def _matrix(node: _Node) -> NDArray[np.float64]:
    if node.kind == b"MatrixTransform":
        return node.vector(b"matrix", *np.eye(4).ravel()).reshape(4, 4).T
    turn, axes = (_rotation(node.vector(n, 0, 0, 1, 0)) for n in (b"rotation", b"scaleOrientation"))
    scale = node.vector(b"scale", 1, 1, 1) * node.vector(b"scaleFactor", 1, 1, 1)
    centre = node.vector(b"center", 0, 0, 0)
    matrix = np.eye(4)
    matrix[:3, :3] = turn @ axes @ np.diag(scale) @ axes.T
    matrix[:3, 3] = node.vector(b"translation", 0, 0, 0) + centre - matrix[:3, :3] @ centre
    return matrix


def _rotation(axis_angle: NDArray[np.float64]) -> NDArray[np.float64]:
    axis, angle = axis_angle[:3], axis_angle[3]
    cross = np.cross(np.eye(3), axis / (np.linalg.norm(axis) or 1))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def _part(file: Path, node: _Node, state: dict[str, Any]) -> Surface:
    points = state["points"].rows(b"point", 3)
    part = Surface(transformed(points, state["matrix"]))
    if node.kind == b"PointSet":
        corners, counts = np.arange(len(points), dtype=np.int32), np.ones(len(points), np.intp)
    else:
        indices = node.rows(b"coordIndex", 1)[:, 0]
        corners = as_indices(indices[indices != -1], len(points))
        # The last polygon need not end with -1.
        counts = np.diff(np.flatnonzero(np.append(indices, -1) == -1), prepend=-1) - 1
        counts = counts[counts > 0]
        part.faces = triangulate(corners, counts)

    def spread(table: NDArray[np.float64], index_field: bytes, binding: bytes) -> Any:
        """Give each vertex its row of a table, or None if the table does not fit the faces."""
        rows: NDArray[Any] = node.rows(index_field, 1)[:, 0]
        rows = rows[rows != -1]
        if b"PER_FACE" in binding:
            rows = rows if len(rows) else np.arange(len(counts))
            rows = np.repeat(rows, counts) if len(rows) == len(counts) else rows[:0]
        elif binding == b"PER_VERTEX" and len(table) == len(corners):
            rows = np.arange(len(corners))
        elif len(rows) == 0:
            rows = corners
        if len(rows) != len(corners) or len(rows) == 0 or len(table) < 2:
            return None
        rows = as_indices(rows, len(table), "colours or texture coordinates")
        return per_vertex(table, rows, corners, len(points))

    if "colors" in state:
        binding = b"PER_FACE" if node.text(b"colorPerVertex") == b"FALSE" else b""
        part.color = spread(state["colors"].rows(b"color", 3), b"colorIndex", binding)
    elif "material" in state and "binding" in state:
        table, binding = state["material"].rows(b"diffuseColor", 3), state["binding"].text(b"value")
        part.color = spread(table, b"materialIndex", binding) if b"PER_" in binding else None
    if "uv" in state:
        index_field = b"texCoordIndex" if b"texCoordIndex" in node.fields else b"textureCoordIndex"
        part.uv = spread(state["uv"].rows(b"point", 2), index_field, b"")
        if "texture" in state:
            picture = find_referenced(file, state["texture"].text(b"url", b"filename"))
            part.textures = [(picture, slice(None))]
    return part
