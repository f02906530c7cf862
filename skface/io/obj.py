"""Wavefront OBJ, with vertex colours or the textures of its materials."""

import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import numpy as np

from .colors import find_beside, find_referenced
from .limits import damaged
from .obj_cuts import check_ending, check_room, check_whole
from .obj_lines import Lines, read_lines
from .surfaces import Surface, as_indices, triangulate

_MAP_OPTIONS = re.compile(rb"^(?:-[a-z]+(?:[ \t]+(?:on|off|[-+.\d]+)(?=[ \t]))*[ \t]+)*")
# Zeros, a colour of two numbers, half a keyword, or a picture's name without its ending.
_CUT_LIBRARY = re.compile(
    rb"\0\0\Z|[\r\n](?:K[ads] \S+ \S*|K|map_?K?|map_Kd(?: [^.\r\n]*(?:\.\w{0,2})?)?)\Z"
)
_LARGEST_LIBRARY = 2**24


def read_obj(file: Path) -> Surface:
    """Read every vertex and polygon as one surface; a vertex on a texture's seam is repeated."""
    tail = check_ending(file)
    check_room(file, tail)
    lines = read_lines(file)
    if len(lines.vertices) == 0:
        raise damaged('it has no "v" line')
    surface = Surface(lines.vertices, color=lines.color)
    if len(lines.sides):
        corners = as_indices(lines.corners, len(lines.vertices))
        surface.faces = triangulate(corners, lines.sides)
    pictures = _pictures(file, lines.libraries)
    check_whole(lines, surface.faces, tail, any(pictures.values()))
    return _textured(lines, pictures) if len(lines.uv) and len(lines.uv_corners) else surface


def _textured(lines: Lines, pictures: dict[bytes, Any]) -> Surface:
    """Make a vertex of each picture, point and texture coordinate that meet at a corner."""
    named = [pictures.get(name, pictures[b""]) for name in lines.materials]
    sources = list(dict.fromkeys(named))
    source = np.array([sources.index(picture) for picture in named])[lines.face_materials]
    uv_corners = as_indices(lines.uv_corners, len(lines.uv), "texture coordinates")
    shape = len(sources), len(lines.vertices), len(lines.uv)
    keys = np.ravel_multi_index((source.repeat(lines.sides), lines.corners, uv_corners), shape)
    keys, corners = np.unique(keys, return_inverse=True)
    source, point, place = np.unravel_index(keys, shape)
    edges = np.searchsorted(source, np.arange(len(sources) + 1))
    return Surface(
        lines.vertices.take(point, axis=0),
        triangulate(corners.astype(np.int32), lines.sides),
        None if lines.color is None else lines.color.take(point, axis=0),
        lines.uv.take(place, axis=0),
        [(s, slice(a, b)) for s, a, b in zip(sources, edges, edges[1:], strict=False) if a < b],
    )


def _pictures(file: Path, names: list[bytes]) -> dict[bytes, Any]:
    """Give the texture of faces with no known material, and then that of each material.

    A material that is cut short has an error for its texture, raised only if its colour is wanted.
    """
    found = (find_referenced(file, name) for name in dict.fromkeys(names))
    libraries: list[Path | None] = [*filter(None, found)]
    maps: dict[bytes, Path | ValueError | None] = {}
    for library in libraries or [find_beside(file, [f"{file.stem}.mtl", f"{file.name}.mtl"])]:
        if library is None or library.stat().st_size > _LARGEST_LIBRARY:
            continue
        material, text = b"", library.read_bytes().removeprefix(BOM_UTF8)
        for line in text.rstrip(b"\0").splitlines():
            keyword, rest, *_ = (*line.strip().split(None, 1), b"", b"")
            if keyword.lower() == b"newmtl":
                maps[material := b" ".join(rest.partition(b"#")[0].split())] = None
            elif keyword.lower() == b"map_kd":
                maps[material] = find_referenced(library, _MAP_OPTIONS.sub(b"", rest))
        if not maps.get(material) and _CUT_LIBRARY.search(text[-300:]):
            maps[material] = damaged(f"{library.name} stops within a line")
    textures = {*maps.values()} - {None}
    return {b"": textures.pop() if len(textures) == 1 else None} | maps
