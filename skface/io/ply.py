"""Stanford PLY, ASCII and binary: meshes and clouds, read and written.

trimesh is not used, because it cannot read a binary file that mixes triangles with quadrilaterals.
"""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry import Mesh
from .colors import find_referenced
from .limits import MAX_FACES, MAX_VERTICES, check_count, check_lines, damaged, read_part
from .missing_faces import has_short_index
from .surfaces import Surface, as_indices, per_vertex, runs, triangulate
from .tokens import Tokens, check_last_index, check_last_number, text_tail
from .zero_tails import check_zero_tail

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8"},
    **{f"{sign}int{8 * n}": f"{sign or 'i'}{n}" for sign in ("", "u") for n in (1, 2, 4, 8)},
}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_COLORS = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), "rgb")
_COORDINATES = ("st", "uv", ("texture_u", "texture_v"))
_CORNERS = ("vertex_indices", "vertex_index")
_LONGEST_HEADER = 2**16


@dataclass
class _Element:
    count: int
    # The type of each property, and for a list the type of its length.
    properties: dict[str, tuple[np.dtype[Any], np.dtype[Any] | None]] = field(default_factory=dict)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    lengths: dict[str, NDArray[Any]] = field(default_factory=dict)

    def stack(self, *choices: Any) -> NDArray[Any] | None:
        """Give the first set of plain properties that the element has, as columns."""
        for names in choices:
            if all(name in self.columns and name not in self.lengths for name in names):
                return np.column_stack([self.columns[name] for name in names])
        return None


def read_ply(file: Path) -> Surface:
    """Read the vertices, with their faces, colours and texture where there are any."""
    with file.open("rb", buffering=0) as stream:
        head = stream.read(_LONGEST_HEADER)
        end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", head)
        if end is None or b"ply" not in head[:8].lower():
            raise damaged("it has no PLY header")
        header = head[: end.end()]
        body_size = file.stat().st_size - end.end()
        is_text, elements = _parse_header(header, body_size)
        if is_text:
            check_last_number(tail := text_tail(file))
            check_last_index(file, tail)
            check_lines(file, end.end(), end[1][-1], sum(e.count for e in elements.values()))
        else:
            _check_zeros(file, elements, body_size)
        stream.seek(end.end())
        body: Any = stream.readall()
    if is_text:
        # As doubles, the text is one more binary layout.
        body = Tokens(body, first_line=len(header.splitlines()) + 1).numbers().view(np.uint8)
    offset = 0
    for name, element in elements.items():
        offset = _read_element(body, offset, name, element)
    if is_text and offset < len(body):
        raise damaged("it has more numbers than its header counts")
    surface = _surface(file, header, elements["vertex"], elements.get("face"))
    if is_text and surface.faces is not None and read_part(file, -1).isdigit():
        ends_with_corner = [*[*elements.values()][-1].properties][-1:] in ([c] for c in _CORNERS)
        if ends_with_corner and has_short_index(surface.vertices, surface.faces, 0):
            raise damaged("its last index is incomplete")
    if (unit := _noted(header, "unit_mm", 1)) is not None:
        surface.unit = unit[0]
    if (view := _noted(header, "view", 9)) is not None:
        surface.view = view.reshape(3, 3)
    surface.grid = _noted(header, "grid", 5)
    return surface


def _check_zeros(file: Path, elements: dict[str, _Element], body_size: int) -> None:
    """Judge the end of the points or faces, taking each list to have three entries."""
    row = end = used = 0
    for name, element in elements.items():
        size = sum(
            item.itemsize if counter is None else counter.itemsize + 3 * item.itemsize
            for item, counter in element.properties.values()
        )
        used += element.count * size
        if name in ("vertex", "face") and element.count:
            # Points may be padded with zeros; a face of zeros has no corners.
            row, end = size if name == "vertex" else 0, used
    check_zero_tail(file, row, max(body_size - end, 0))


def _noted(header: bytes, name: str, count: int) -> NDArray[np.float64] | None:
    """Give the numbers of a comment that :func:`write_ply` left."""
    match = re.search(rb"comment skface %s ([^\r\n]*)" % name.encode(), header)
    if match is None:
        return None
    numbers = np.array(re.findall(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", match[1]), dtype=float)
    if len(numbers) != count:
        raise damaged(f"its {name} comment does not hold {count} numbers")
    return numbers


def _parse_header(header: bytes, body_size: int) -> tuple[bool, dict[str, _Element]]:
    order, elements, element = "", {}, _Element(0)
    for line in header.decode("latin-1").lower().splitlines():
        match line.split():
            case ["format", name, _] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if re.fullmatch(r"-?\d{1,30}", count):
                element = elements[name] = _Element(int(count))
                limit = MAX_VERTICES if name == "vertex" else MAX_FACES
                check_count(element.count, limit, f"{name} elements")
            case ["property", "list", length, kind, name] if {length, kind} <= _TYPES.keys():
                element.properties[name] = _dtype(order, kind), _dtype(order, length)
            case ["property", kind, name] if kind in _TYPES:
                element.properties[name] = _dtype(order, kind), None
            case ["format" | "element" | "property", *_]:
                raise damaged(f"its header has the line {line[:60]!r}")
    least = 0
    for element in elements.values():
        for name, (item, counter) in element.properties.items():
            # A face has three corners or more; in text, a number takes two bytes or more.
            items = [item] if counter is None else [counter, *[item] * 3 * (name in _CORNERS)]
            least += element.count * sum(t.itemsize if order else 2 for t in items)
    if least > body_size + 1:
        raise damaged(f"its header needs {least:,} bytes and {body_size:,} follow")
    if "vertex" not in elements:
        raise damaged("it has no vertex element")
    return not order, elements


def _dtype(order: str, name: str) -> np.dtype[Any]:
    return np.dtype(order + _TYPES[name] if order else float)


def _read_element(body: Any, offset: int, name: str, element: _Element) -> int:
    """Fill in the columns, and give the offset of the next element."""
    if element.count == 0 or not element.properties:
        return offset
    # Nearly always, every list is as long as the first, and the element is one strided table.
    starts, lengths, end = _walk(body, offset, element, 1)
    stride, count = end - offset, element.count
    fitting = min(count, (len(body) - offset) // stride)
    properties = element.properties.items()
    for (key, (kind, counter)), at, n in zip(properties, starts[0], lengths[0], strict=True):
        if counter is not None:
            if (np.ndarray(fitting, counter, body, at - counter.itemsize, stride) != n).any():
                break
            element.lengths[key] = np.broadcast_to(n, fitting)
        table = np.ndarray((fitting, n), kind, body, at, (stride, kind.itemsize))
        # NumPy copies short rows several times as fast when each is one item.
        rows = table.view(f"V{n * kind.itemsize}").copy().view(kind) if n > 1 else table
        element.columns[key] = rows.reshape(-1)
    else:
        if fitting == count:
            return offset + stride * count
        if not element.lengths or count - fitting > stride:
            raise damaged(f"it ends within its {name} elements")
    starts, lengths, end = _walk(body, offset, element, count)
    for (key, (kind, counter)), at, n in zip(properties, starts.T, lengths.T, strict=True):
        anywhere = np.ndarray(max(len(body) - kind.itemsize + 1, 0), kind, body, 0, 1)
        element.columns[key] = anywhere[runs(at, n, kind.itemsize)]
        if counter is not None:
            element.lengths[key] = n
    return end


def _walk(body: Any, offset: int, element: _Element, count: int) -> tuple[Any, Any, int]:
    """Give the offset and the length of each property of ``count`` records, and their end."""
    steps = [
        (kind.itemsize, None if c is None else struct.Struct(c.str[0].replace("|", "<") + c.char))
        for kind, c in element.properties.values()
    ]
    starts, lengths = [], []
    try:
        for _ in range(count):
            for size, counter in steps:
                length = 1
                if counter is not None:
                    length = abs(int(counter.unpack_from(body, offset)[0]))
                    offset += counter.size
                starts.append(offset)
                lengths.append(length)
                offset += size * length
    except (struct.error, OverflowError, ValueError):
        offset = len(body) + 1
    if offset > len(body):
        raise damaged("it ends within an element")
    return np.reshape(starts, (count, -1)), np.reshape(lengths, (count, -1)), offset


def _surface(file: Path, header: bytes, vertex: _Element, face: _Element | None) -> Surface:
    vertices = vertex.stack("xyz")
    if vertices is None:
        raise damaged("it has no vertices with x, y and z")
    surface = Surface(vertices, None, vertex.stack(*_COLORS), vertex.stack(*_COORDINATES))
    names = re.findall(rb"(?i)comment +TextureFile +([^\r\n]+)", header)
    pictures = [find_referenced(file, name) for name in names]
    surface.textures = [(picture, slice(None)) for picture in pictures[:1]]
    if face is None or face.count == 0:
        return surface
    if (key := next((name for name in _CORNERS if name in face.lengths), None)) is None:
        raise damaged("its faces have no list named vertex_indices")
    corners, counts = as_indices(face.columns[key], len(vertices)), face.lengths[key]
    if counts[-1] == 0:
        raise damaged("its last faces have no corners")
    surface.faces = triangulate(corners, counts)

    def of_faces(table: NDArray[Any]) -> NDArray[Any]:
        return per_vertex(table, np.repeat(np.arange(len(counts)), counts), corners, len(vertices))

    if surface.color is None and (colors := face.stack(*_COLORS)) is not None:
        surface.color = of_faces(colors)
    paired = "texcoord" in face.lengths and np.array_equal(face.lengths["texcoord"], 2 * counts)
    if len(corners) and paired:
        table = face.columns["texcoord"].reshape(-1, 2)
        surface.uv = per_vertex(table, np.arange(len(table)), corners, len(vertices))
    if (numbers := face.stack(["texnumber"])) is not None and len(pictures) > 1:
        owner = of_faces(numbers[:, 0])
        surface.textures = [(picture, owner == k) for k, picture in enumerate(pictures)]
    return surface


def write_ply(file: Path, mesh: Mesh, grid: list[float] | None) -> None:
    """Write binary PLY, with the unit, the view and a range scan's grid as comments."""
    with np.errstate(over="ignore"):
        single = np.array_equal(mesh.vertices.astype(np.float32), mesh.vertices)
    real = "float" if single else "double"
    fields: list[Any] = [("point", "<" + _TYPES[real], 3)]
    lines = ["ply", "format binary_little_endian 1.0"]
    for name, numbers in {"unit_mm": mesh.unit, "view": mesh.view, "grid": grid}.items():
        if numbers is not None:
            lines.append(f"comment skface {name} {' '.join(map(repr, np.ravel(numbers).tolist()))}")
    lines += [f"element vertex {len(mesh.vertices)}", *(f"property {real} {a}" for a in "xyz")]
    if mesh.color is not None:
        fields.append(("color", "u1", 3))
        lines += [f"property uchar {name}" for name in _COLORS[0]]
    vertices = np.empty(len(mesh.vertices), fields)
    vertices["point"] = mesh.vertices
    if mesh.color is not None:
        vertices["color"] = mesh.color
    faces = np.empty(0 if mesh.faces is None else len(mesh.faces), [("n", "u1"), ("at", "<i4", 3)])
    if mesh.faces is not None:
        faces["n"], faces["at"] = 3, mesh.faces
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    with file.open("wb") as stream:
        stream.writelines(["\n".join([*lines, "end_header\n"]).encode(), vertices.data, faces.data])
