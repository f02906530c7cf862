"""Writing landmarks for a spreadsheet, 3D Slicer or MeshLab."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from .atomic import atomic_path
from .landmark_files import Landmarks
from .tables import write_table

_SLICER_SCHEMA = (
    "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.0.json#"
)


def _slicer_text(landmarks: Landmarks) -> str:
    points = [
        {"label": name, "positionStatus": "undefined"}
        if np.isnan(point[0])
        else {"label": name, "position": point, "positionStatus": "defined"}
        for name, point in zip(landmarks.names, landmarks.tolist(), strict=True)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    return json.dumps({"@schema": _SLICER_SCHEMA, "markups": [markup]}, indent=2)


def _meshlab_text(landmarks: Landmarks) -> str:
    root = ElementTree.Element("PickedPoints")
    for name, point in zip(landmarks.names, landmarks, strict=True):
        if not name.isprintable():
            raise ValueError(f"The name {name!r} has a character that a .pp file cannot hold.")
        x, y, z = map(str, np.nan_to_num(point).tolist())
        active = "0" if np.isnan(point[0]) else "1"
        ElementTree.SubElement(root, "point", name=name, x=x, y=y, z=z, active=active)
    ElementTree.indent(root)
    return "<!DOCTYPE PickedPoints>\n" + ElementTree.tostring(root, encoding="unicode")


def write_landmarks(
    path: str | os.PathLike[str], points: ArrayLike, names: Sequence[str] | None = None
) -> None:
    """Write the landmarks of one scan, for a spreadsheet, 3D Slicer or MeshLab.

    Parameters
    ----------
    path : path-like
        Ends in ``.csv``, ``.mrk.json`` or ``.pp``.
    points : array-like of shape (L, 3)
        In the frame and units of the scan's file. A row of NaN is written as not placed.
    names : sequence of str, optional
        By default those of ``points``, if it came from :func:`read_landmarks`, or else numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skface.io import write_landmarks
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "head.csv")
    ...     write_landmarks(path, [[1, -2, 30]], ["nose_tip"])
    ...     print(path.read_text())
    name,x,y,z
    nose_tip,1.0,-2.0,30.0
    """
    if names is None and isinstance(points, Landmarks):
        names = points.names or None
    try:
        landmarks = Landmarks(points, names)
    except ValueError as error:
        raise ValueError(f"Cannot write {path}: {error}") from None
    name = Path(path).name.lower()
    if name.endswith(".csv"):
        rows = zip(landmarks.names, *landmarks.T.tolist(), strict=True)
        write_table(path, ["name", *"xyz"], rows)
    elif name.endswith((".mrk.json", ".pp")):
        text = _meshlab_text(landmarks) if name.endswith(".pp") else _slicer_text(landmarks)
        with atomic_path(path) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
    else:
        raise ValueError(f"Cannot write {path}: end the name in .csv, .mrk.json or .pp.")
