"""Any sample as a clean range scan, with the way back to its own frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import Mesh, RangeScan, render_scan, triangulate
from .cleaning import clean_scan, depth_up_to

# Millimetres. A face is deeper and wider than this, unless it is in metres or centimetres.
_LEAST_DEPTH, _LEAST_EXTENT = 4.0, 50.0
# Millimetres between a surface and a value that stands for "no data".
_FAR_FROM_SURFACE = 100.0


@dataclass(frozen=True, eq=False)
class View:
    """A clean scan at 1 mm a pixel, in which a point ``p`` of the sample lies at ``matrix @ p``."""

    scan: RangeScan
    matrix: NDArray[np.float64]

    def to_scan(self, points: ArrayLike) -> NDArray[np.float64]:
        """Take ``(..., 3)`` points from the sample's frame and units to the scan's."""
        return np.asarray(points) @ self.matrix.T

    def from_scan(self, points: ArrayLike) -> NDArray[np.float64]:
        """Take ``(..., 3)`` points back to the sample's frame and units."""
        # The matrix is orthogonal but for one scale.
        return np.asarray(points) @ self.matrix / (self.matrix[0] @ self.matrix[0])


def unit_of(surface: RangeScan | Mesh) -> float:
    """Give the millimetres in one unit of a surface's coordinates."""
    return surface.unit if isinstance(surface, Mesh) else 1.0


def front_view(surface: RangeScan | Mesh) -> View:
    """See any surface along z, cleaned."""
    scan, matrix = _raw_view(surface, None)
    return View(clean_scan(scan), matrix)


def face_view(
    surface: RangeScan | Mesh, nose_tip: NDArray[np.float64] | None = None, *, clean: bool = True
) -> View:
    """See a face along z or, for a mesh that faces elsewhere, towards its marked nose tip."""
    scan, matrix = _raw_view(surface, nose_tip)
    extent = max(scan.height.shape) * scan.spacing
    # A small grid of whole millimetres is just small; fine detail in one is a mistake of units.
    if extent < _LEAST_EXTENT and (scan is not surface or scan.spacing < 1):
        raise _too_little(f"{extent:.3g} mm across")
    scan = without_filler(scan)
    scan = clean_scan(scan) if clean else scan
    depth = depth_up_to(scan.height, _LEAST_DEPTH)
    if np.isnan(depth):
        raise ValueError("the scan is all NaN; pass heights, with NaN only off the surface.")
    if depth < _LEAST_DEPTH:
        raise _too_little(f"{depth:.3g} mm deep")
    return View(scan, matrix)


def _too_little(size: str) -> ValueError:
    return ValueError(
        f"the surface is {size}, too little for a face; pass heights and spacing in millimetres, "
        "or give the scale (units= of read_scan, unit= of Mesh)."
    )


def without_filler(scan: RangeScan) -> RangeScan:
    """Blank a value such as 0 or -999999 that a scan without NaN has in place of it."""
    # The corner tells for most scans, and sooner.
    if math.isnan(scan.height.item(0)) or np.isnan(some := scan.height[::16, ::16]).any():
        return scan
    for value in (some.min(), some.max()):
        filler = scan.height == value
        near = np.abs(scan.height - value) < _FAR_FROM_SURFACE
        # Some spikes may reach that far.
        if 100 * np.count_nonzero(near & ~filler) < np.count_nonzero(filler) and not near.all():
            scan = replace(scan, height=np.where(filler, np.nan, scan.height))
    return scan


def other_views(surface: RangeScan | Mesh, front: View) -> Iterator[View]:
    """Give the other ways to read a surface, for when the front shows no face."""
    if isinstance(surface, RangeScan):
        # Distance from the camera may have been given as height.
        scan = front.scan
        yield View(RangeScan(-scan.height, scan.color, 1.0, scan.origin), np.diag([1.0, 1, -1]))
    elif surface.view is None:
        mesh = triangulate(surface)
        for direction in product((0, 1, -1), repeat=3):
            if direction not in ((0, 0, 0), (0, 0, 1)):
                try:
                    scan, matrix = _seen_from(mesh, np.array(direction, dtype=float))
                    yield View(clean_scan(scan), matrix)
                except ValueError:  # Seen edge on, a sheet has no surface.
                    continue


def _raw_view(
    surface: RangeScan | Mesh, nose_tip: NDArray[np.float64] | None
) -> tuple[RangeScan, NDArray[np.float64]]:
    if isinstance(surface, RangeScan):
        return surface, np.eye(3)
    return _seen_from(surface, _facing(surface, nose_tip))


def _facing(mesh: Mesh, nose_tip: NDArray[np.float64] | None) -> NDArray[np.float64]:
    front = np.array([0.0, 0.0, 1.0])
    if mesh.view is not None or nose_tip is None:
        return front
    offsets = (nose_tip - mesh.vertices) * mesh.unit
    near = offsets[np.einsum("ij,ij->i", offsets, offsets) < 70.0**2]
    outwards = near.sum(axis=0)
    return outwards if outwards[2] < 0.7 * np.linalg.norm(outwards) else front


def _seen_from(mesh: Mesh, direction: NDArray[np.float64]) -> tuple[RangeScan, NDArray[np.float64]]:
    """Any roll will do, since balls and distances are blind to it."""
    z = direction / np.linalg.norm(direction)
    x = np.cross([0, 1, 0] if abs(z[1]) < 0.9 else [0, 0, 1], z)
    x /= np.linalg.norm(x)
    rotation = np.array([x, np.cross(z, x), z])
    return render_scan(mesh, rotation=rotation), rotation @ mesh.to_view(np.eye(3)).T
