"""What every mesh parser hands back, and the steps that they share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.color import as_rgb8
from .colors import PICTURE_SUFFIXES, Color, find_beside, load_picture, sample_texture
from .limits import MAX_FACES, MAX_VERTICES, check_count, damaged

# The colour of the few vertices that have none, in a mesh that has.
_GREY = 128


@dataclass
class Surface:
    """A mesh as its file gives it, with textures named but not yet read.

    ``uv`` is (n, 2) with v up. Each of ``textures`` is a picture (a path, pixels, None if it
    is missing, or the error to raise) and the vertices that it covers.
    """

    vertices: NDArray[Any]
    faces: NDArray[Any] | None = None
    color: NDArray[Any] | None = None
    uv: NDArray[Any] | None = None
    textures: list[tuple[Any, NDArray[Any] | slice]] = field(default_factory=list)
    unit: float | None = None
    view: NDArray[np.float64] | None = None
    # Rows, columns, spacing and origin, where the vertices are the pixels of a range scan.
    grid: NDArray[np.float64] | None = None


def as_indices(values: NDArray[Any], count: int, what: str = "vertices") -> NDArray[np.int32]:
    """Check that ``values`` are whole numbers that count from 0 among ``count`` things."""
    if values.size and not (values.min() >= 0 and values.max() < count):
        raise damaged(f"a face refers to more than its {count} {what}")
    indices = values.astype(np.int32, copy=False)
    if values.dtype.kind == "f" and (indices != values).any():
        raise damaged("an index is not a whole number")
    return indices


def runs(starts: NDArray[Any], counts: NDArray[Any], step: int = 1) -> NDArray[np.intp]:
    """Give ``start, start + step, ...``, ``count`` long, for each pair in turn."""
    before = np.cumsum(counts) - counts
    return np.repeat(starts - before * step, counts) + np.arange(counts.sum()) * step


def triangulate(corners: NDArray[np.int32], counts: NDArray[Any]) -> NDArray[np.int32]:
    """Cut polygons, given as their corners in turn and the count of each, into fans."""
    check_count(len(counts), MAX_FACES, "faces")
    if (counts == 3).all():
        return corners.reshape(-1, 3)
    starts, triangles = np.cumsum(counts) - counts, np.maximum(counts - 2, 0)
    second = runs(starts + 1, triangles)
    return corners[np.column_stack([np.repeat(starts, triangles), second, second + 1])]


def per_vertex(
    table: NDArray[Any], rows: NDArray[Any], corners: NDArray[np.int32], n_vertices: int
) -> NDArray[Any]:
    """Give each vertex the row of ``table`` that one of its corners has; seams are not split."""
    chosen = np.zeros(n_vertices, np.intp)
    chosen[corners] = rows
    return table.take(chosen, axis=0)


def transformed(vertices: NDArray[Any], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply a 4 x 4 matrix for column vectors."""
    return vertices @ matrix[:3, :3].T + matrix[:3, 3]


def _stored_rgb(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Bring a file's colours to 0..255. Text loses their type, and exporters overshoot 1."""
    if values.dtype != np.uint8:
        values = np.nan_to_num(values.astype(np.float32))
        top = values.max(initial=0)
        full = 1 if top < 2 else 255 if top < 512 else 65535
        values = (values / full).clip(0, 1)
    return as_rgb8(values, (len(values),))


def merge(parts: list[Surface]) -> Surface:
    """Join the parts of a scene."""
    if not parts:
        raise ValueError("The file holds no mesh or points; export the scan again.")
    if len(parts) == 1:
        return parts[0]
    edges = np.cumsum([0, *(len(part.vertices) for part in parts)])
    check_count(edges[-1], MAX_VERTICES, "vertices")
    whole = Surface(np.concatenate([part.vertices for part in parts]))
    faces = [p.faces + at for p, at in zip(parts, edges, strict=False) if p.faces is not None]
    whole.faces = np.concatenate(faces) if faces else None
    for part, start, stop in zip(parts, edges, edges[1:], strict=False):
        if part.color is not None:
            if whole.color is None:
                whole.color = np.full(whole.vertices.shape, _GREY, np.uint8)
            whole.color[start:stop] = _stored_rgb(part.color)
        if part.uv is not None:
            if whole.uv is None:
                whole.uv = np.zeros((edges[-1], 2))
            whole.uv[start:stop] = part.uv
            whole.textures += [(picture, slice(start, stop)) for picture, _ in part.textures]
    return whole


def vertex_colors(file: Path, surface: Surface, color: Color) -> NDArray[Any] | None:
    """Give the colour of each vertex: from ``color``, or else textures, or else as stored."""
    if color is False:
        return None
    if color is not None:
        if np.shape(color)[:-1] == (len(surface.vertices),):  # type: ignore[arg-type]
            return np.asarray(color)
        if surface.uv is None:
            raise ValueError(
                "The mesh has no texture coordinates for a picture; pass color= as an array of "
                f"shape ({len(surface.vertices)}, 3), or leave it out."
            )
        return sample_texture(load_picture(color), surface.uv)
    rgb = None if surface.color is None else _stored_rgb(surface.color)
    if surface.uv is not None:
        textures = [pair for pair in surface.textures if pair[0] is not None]
        if not textures and rgb is None and len(surface.textures) < 2:
            # Renaming a scan's files breaks the names that are written inside them.
            namesake = find_beside(file, (file.stem + suffix for suffix in PICTURE_SUFFIXES))
            textures = [(namesake, slice(None))] if namesake else []
        # Parts that share a picture decode it once, and one picture is held at a time.
        uses: dict[Any, list[Any]] = {}
        for source, covered in textures:
            key = source if isinstance(source, Path) else id(source)
            uses.setdefault(key, [source]).append(covered)
        for source, *regions in uses.values():
            if isinstance(source, ValueError):
                raise source
            picture = load_picture(source)
            rgb = np.full(surface.vertices.shape, _GREY, np.uint8) if rgb is None else rgb
            for covered in regions:
                rgb[covered] = sample_texture(picture, surface.uv[covered])
    # One colour throughout is an exporter's default, and would read as "no skin anywhere".
    return None if rgb is None or np.array_equal(rgb[1:], rgb[:-1]) else rgb
