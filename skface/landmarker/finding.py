"""The face in one surface: a range scan, a capture from one side, or a mesh turned any way."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..geometry import Mesh, RangeScan, render_scan, triangulate
from ..landmarks.views import without_filler
from .cascade import Cascade, Guesses, search, settle
from .grids import COARSE, MARGIN, WHOLE, box_about, coarse_to_be

_UPRIGHT = np.eye(3)
# A face this certain ends the search; one this unlikely is not worth a closer look.
_CERTAIN, _POSSIBLE = 0.98, 0.02
# Millimetres: no face is smaller across or shallower, and no scene of one is larger.
_SMALLEST, _SHALLOWEST, _LARGEST = 60.0, 4.0, 10_000.0
_FEWEST_POINTS = 100
# Square millimetres of the scans on which the confidence is calibrated.
_SCAN_AREA = 320.0 * 360
_N_LATER = 12
_SCALE = "pass millimetres, or give the scale (unit= of Mesh, units= of read_scan)."


class Face(NamedTuple):
    """A face in millimetres, in the view of ``surface`` turned by ``turn``."""

    confidence: float
    landmarks: NDArray[np.float64]
    rotation: NDArray[np.float64]
    surface: RangeScan | Mesh
    turn: NDArray[np.float64]

    def to_input(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Take points from the turned view to the surface's own frame and units."""
        if isinstance(self.surface, RangeScan):
            return points
        return self.surface.from_view(points @ self.turn)

    def from_input(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Take points from the surface's own frame and units to the turned view."""
        if isinstance(self.surface, RangeScan):
            return points
        return self.surface.to_view(points) @ self.turn.T


@cache
def _views() -> NDArray[np.float64]:
    """Give views of the sides and corners of a cube: any face is within 37 degrees of one."""
    corners = np.array(np.meshgrid(*[[1, -1]] * 3)).reshape(3, -1).T / np.sqrt(3)
    towards = np.vstack([np.eye(3)[::-1], -np.eye(3), corners])
    right = np.cross(np.where(np.abs(towards[:, 1:2]) < 0.9, (0, 1, 0), (0, 0, 1)), towards)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(towards, right), towards], axis=1)


def part_about(
    surface: RangeScan | Mesh, turn: NDArray[Any], points: NDArray[Any], margin: float
) -> tuple[RangeScan, tuple[slice, slice]]:
    """Give a scan, and its rows and columns within ``margin`` of the ``(k, 3)`` points."""
    if isinstance(surface, RangeScan):
        return surface, box_about(surface, points, margin)
    (left, bottom, _), (right, top, _) = points.min(axis=0) - margin, points.max(axis=0) + margin
    return render_scan(surface, rotation=turn, bounds=(left, right, bottom, top)), WHOLE


def _span(mesh: Mesh, turn: NDArray[Any] = _UPRIGHT) -> NDArray[np.float64]:
    """Give the least, middle and greatest x, y and z in millimetres, stray points aside."""
    points = mesh.to_view(mesh.vertices[:: len(mesh.vertices) // 4096 + 1]) @ turn.T
    strays = len(points) // 1000
    return np.sort(points, axis=0)[[strays, len(points) // 2, -1 - strays]]


def overview(mesh: Mesh, turn: NDArray[Any] = _UPRIGHT) -> RangeScan:
    """Draw a mesh at 4 mm; a depth camera's farthest readings may spread without limit."""
    low, middle, high = _span(mesh, turn)
    left, bottom, _ = np.maximum(low - _SMALLEST, middle - _LARGEST / 2)
    right, top, _ = np.minimum(high + _SMALLEST, middle + _LARGEST / 2)
    return render_scan(mesh, spacing=COARSE, rotation=turn, bounds=(left, right, bottom, top))


def _any_side(surface: RangeScan | Mesh) -> bool:
    return isinstance(surface, Mesh) and surface.view is None


def _guesses(
    cascade: Cascade, surface: RangeScan | Mesh
) -> Iterator[tuple[NDArray[Any], Guesses, float]]:
    """Give each guess with its view and prior log-odds: promising ones at once, the rest last."""
    later, views = [], _views() if _any_side(surface) else [_UPRIGHT]
    per_rank, intercept = cascade.confidence[-2:]
    for turn in views:
        coarse = coarse_to_be(overview(surface, turn) if isinstance(surface, Mesh) else surface)
        for rank, (guess, area) in enumerate(search(cascade, *coarse)):
            # The more surface is searched, the likelier that some looks like a face by chance.
            scope = math.log(len(views) * max(area / _SCAN_AREA, 1))
            entry = turn, guess, intercept + per_rank * math.log1p(rank) - scope
            if guess.odds.item() > 1:
                yield entry
            else:
                later.append(entry)
    yield from sorted(later, key=lambda entry: -entry[1].odds[0, 0])[:_N_LATER]


def _settled(
    cascade: Cascade, surface: RangeScan | Mesh, turn: NDArray[Any], guess: Guesses, prior: float
) -> Face | None:
    scan, box = part_about(surface, turn, guess.landmarks[0], MARGIN)
    if (settled := settle(cascade, scan, guess, box)) is None:
        return None
    landmarks, odds, rotation = settled
    confidence = float(expit(sum(map(mul, odds, cascade.confidence), prior)))
    return Face(confidence, landmarks, rotation, surface, turn)


def _from_the_front(cascade: Cascade, face: Face, guess: Guesses, prior: float) -> Face:
    """Look again where both halves show, twice, so that the first view leaves hardly a trace."""
    for _ in range(2):
        start = Guesses(face.landmarks[None] @ face.rotation, guess.odds)
        again = _settled(cascade, face.surface, face.rotation.T @ face.turn, start, prior)
        confidence = again.confidence if again else 0.0
        if again is None or confidence < min(face.confidence, _CERTAIN):
            # Something may hide a certain face from the front; a doubtful one must bear the look.
            return face if face.confidence > _CERTAIN else face._replace(confidence=confidence)
        # Looking until a chance likeness is at its best must not raise its confidence.
        face = again._replace(confidence=min(confidence, face.confidence))
    return face


def _best_face(cascade: Cascade, surface: RangeScan | Mesh) -> Face | None:
    if isinstance(surface, Mesh):
        extent = np.ptp(_span(surface), axis=0).max()
        if extent < _SMALLEST or len(surface.vertices) < _FEWEST_POINTS:
            return None
        if extent > _LARGEST and surface.view is None:
            raise ValueError(f"it is {extent / 1000:,.0f} m across, over the limit of 10; {_SCALE}")
        surface = triangulate(surface if surface.color is None else replace(surface, color=None))
    best = None
    for turn, guess, prior in _guesses(cascade, surface):
        face = _settled(cascade, surface, turn, guess, prior)
        if face and face.confidence > _POSSIBLE and _any_side(surface):
            face = _from_the_front(cascade, face, guess, prior)
        if face and (best is None or face.confidence > best.confidence):
            best = face
            if best.confidence > _CERTAIN:
                break
    return best


def _enlarged(surface: RangeScan | Mesh) -> Iterator[RangeScan | Mesh]:
    """Give the surface at the sizes that it may be meant to have, if it cannot hold a face."""
    if isinstance(surface, Mesh):
        extent = np.ptp(_span(surface), axis=0).max()
        if 0 < extent < _SMALLEST:
            # Metres and centimetres first, then any unit that would make it a head or a bust.
            factors = [1000, 10, *(size / extent for size in (200, 300, 450, 700))]
            plausible = [factor for factor in factors if factor * extent < _LARGEST]
            yield from (replace(surface, unit=surface.unit * factor) for factor in plausible)
        return
    height, spacing = surface.height, surface.spacing
    if (extent := max(height.shape) * spacing) < _SMALLEST:
        factor = 1000 if extent < _SHALLOWEST else 10
        yield RangeScan(factor * height, spacing=factor * spacing)
    elif 0 < np.fmax.reduce(height, axis=None) - np.fmin.reduce(height, axis=None) < _SHALLOWEST:
        yield RangeScan(1000 * height, spacing=spacing)


def find_face(cascade: Cascade, surface: RangeScan | Mesh) -> Face | None:
    """Give the likeliest face, however unlikely, or None where nothing resembles one."""
    if isinstance(surface, RangeScan):
        surface = without_filler(surface)
    face = _best_face(cascade, surface)
    if face is None or face.confidence < _POSSIBLE:
        for larger in _enlarged(surface):
            if (other := _best_face(cascade, larger)) and other.confidence > _CERTAIN:
                raise ValueError(f"it shows a face, but far too small; {_SCALE}")
    return face
