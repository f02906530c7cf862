"""glTF 2.0, as ``.glb`` or as ``.gltf`` with the files beside it, through trimesh."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

from .colors import find_referenced
from .limits import MAX_FACES, MAX_VERTICES, check_count, damaged, failing_as_damage, read_part
from .surfaces import Surface, as_indices, merge, transformed
from .zero_tails import ends_in_zeros, fills_rows, zero_tail

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization"}
_MOST_NODES = 10_000


@dataclass
class _Companions:
    """trimesh's only way to other files: those in or below the scan's folder, never a URL."""

    file: Path

    def find(self, uri: str) -> Path:
        if (path := find_referenced(self.file, unquote_to_bytes(uri))) is None:
            raise ValueError(f"{uri[:200]!r} is not beside the file; copy it into the same folder.")
        return path

    def __getitem__(self, uri: str) -> bytes:
        return self.find(uri).read_bytes()


def read_gltf(file: Path) -> Surface:
    """Read the meshes and clouds of the default scene, each where its node puts it."""
    import trimesh

    kind, companions = file.suffix.lower()[1:], _Companions(file)
    with failing_as_damage():
        tree = _glb_tree(file) if kind == "glb" else _gltf_tree(file)
    with failing_as_damage(but=ValueError):
        _check_tree(tree)
        for number, buffer in enumerate(tree.get("buffers", ())):
            uri, size = buffer.get("uri"), buffer["byteLength"]
            if uri is None or not uri.startswith("data:"):
                holder = file if uri is None else companions.find(uri)
                if holder.stat().st_size < size:
                    raise damaged(f"{holder.name} has fewer than {size:,} bytes")
                _check_zeros(holder, size, number, tree)
    parts = []
    with failing_as_damage():
        scene: Any = trimesh.load_scene(file, kind, companions, process=False)  # type: ignore[arg-type]
        pictures: dict[int, Any] = {}
        for node in scene.graph.nodes_geometry:
            matrix, name = scene.graph[node]
            if isinstance(geometry := scene.geometry[name], trimesh.Trimesh | trimesh.PointCloud):
                parts.append(_part(geometry, matrix, pictures))
    for part in parts:
        part.faces = None if part.faces is None else as_indices(part.faces, len(part.vertices))
    return merge(parts)


def _glb_tree(file: Path) -> Any:
    size = file.stat().st_size
    with file.open("rb") as stream:
        magic, version, length, text_length, _ = struct.unpack("<4sIII4s", stream.read(20))
        if magic != b"glTF" or version != 2:
            raise ValueError("it does not begin as binary glTF 2.0 does")
        if max(length, text_length) > size:
            raise ValueError(f"it claims {max(length, text_length):,} bytes and has {size:,}")
        return json.loads(stream.read(text_length))


def _gltf_tree(file: Path) -> Any:
    if not read_part(file, -1000).rstrip().endswith(b"}"):
        raise ValueError("it does not end with a brace")
    return json.loads(file.read_text("utf-8"))


def _check_zeros(file: Path, size: int, buffer: int, tree: Any) -> None:
    """Refuse zeros that begin within an array; whole arrays of them may be meant."""
    if not (count := zero_tail(file)):
        return
    # So may black colours, or the padding of a cloud, at the very end.
    rows = {
        tree["accessors"][index].get("bufferView"): tree["accessors"][index]["count"]
        for mesh in tree.get("meshes", ())
        for part in mesh["primitives"]
        for name, index in part["attributes"].items()
        if name == "COLOR_0" or part.get("mode") == 0
    }
    for number, view in enumerate(tree.get("bufferViews", ())):
        length = view["byteLength"]
        after = size - view.get("byteOffset", 0) - length
        if view["buffer"] == buffer and 32 < count - after < length - 8:
            row = length // rows[number] if rows.get(number) and after < 4 else 0
            if not (row and fills_rows(count - after, row)):
                raise ends_in_zeros(count)


def _check_tree(tree: Any) -> None:
    """Refuse what trimesh would fill with zeros, or spend unbounded time or memory on."""
    if compressed := _COMPRESSIONS.intersection(tree.get("extensionsRequired", ())):
        raise ValueError(f"The mesh needs {min(compressed)}; export it without compression.")
    accessors, nodes = tree.get("accessors", []), tree.get("nodes", [])
    for accessor in accessors:
        check_count(accessor["count"], 3 * MAX_FACES, "values in one array")
    unbacked = [a["count"] for a in accessors if "bufferView" not in a]
    check_count(sum(unbacked), MAX_VERTICES, "values that are not in it")
    check_count(len(nodes), _MOST_NODES, "nodes")
    children = [child for node in nodes for child in node.get("children", ())]
    roots = {root for scene in tree.get("scenes", ()) for root in scene.get("nodes", ())}
    if len(set(children)) < len(children) or roots.intersection(children):
        raise damaged("its nodes do not form a tree")
    vertices = faces = 0
    for node in nodes:
        for primitive in tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            position = accessors[primitive["attributes"]["POSITION"]]
            indices = accessors[primitive["indices"]] if "indices" in primitive else position
            vertices, faces = vertices + position["count"], faces + indices["count"] // 3
            check_count(vertices, MAX_VERTICES, "vertices")
            check_count(faces, MAX_FACES, "faces")
            if any("bufferView" not in a or "sparse" in a for a in (position, indices)):
                raise ValueError("The mesh is sparse or compressed; export it as plain arrays.")


def _part(geometry: Any, matrix: Any, pictures: dict[int, Any]) -> Surface:
    part = Surface(transformed(np.asarray(geometry.vertices), matrix))
    count, visual = len(part.vertices), geometry.visual
    if hasattr(geometry, "faces"):
        part.faces = np.asarray(geometry.faces)
    if visual.kind == "texture":
        # Vertex colours stand here when the primitive has a material too.
        part.color = visual.vertex_attributes.get("color")
        if np.shape(visual.uv) == (count, 2):
            part.uv = np.asarray(visual.uv)
            image = getattr(visual.material, "baseColorTexture", None)
            if image is not None:
                if id(image) not in pictures:
                    pictures[id(image)] = np.asarray(image.convert("RGB"))
                part.textures = [(pictures[id(image)], slice(None))]
    elif visual.kind == "vertex" and len(visual.vertex_colors) == count:
        part.color = np.asarray(visual.vertex_colors)
    return part
