"""Scans turned to the front and cropped about the nose."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, Tags, check_scalar

from .._base import SampleTransformer
from .._parallel import map_samples
from ..geometry import Mesh, RangeScan, mesh_from_grid, render_scan, triangulate
from ..landmarks import as_samples, load_surface, remove_spikes
from .base import NetworkSource, checked_network
from .cascade import Cascade
from .finding import find_face

# Millimetres before and behind the nose tip that can be face, or worn on it.
_FRONT, _BACK = 50.0, 150.0
_MAX_SIDE = 8192


def _as_mesh(scan: RangeScan, nose: NDArray[Any], reach: float) -> Mesh:
    """Join the pixels within ``reach`` mm of the nose into triangles."""
    centre, half = scan.to_pixels(nose), reach / scan.spacing
    (top, left), (bottom, right) = np.clip([centre - half, centre + half], 0, None).astype(int)
    part = np.s_[top : bottom + 1, left : right + 1]
    height = remove_spikes(scan.height[part], 5 * max(scan.spacing, 1) ** 2)
    (n_rows, n_columns), points = height.shape, np.empty((*height.shape, 3))
    points[..., 0] = scan.to_points(top, np.arange(left, left + n_columns))[:, 0]
    points[..., 1] = scan.to_points(np.arange(top, top + n_rows), left)[:, 1:2]
    points[..., 2] = height
    return mesh_from_grid(points, None if scan.color is None else scan.color[part])


def _align(
    cascade: Cascade, least: float, half: NDArray[Any], spacing: float, sample: Any
) -> tuple[RangeScan, NDArray[Any], NDArray[Any], float]:
    """``half`` counts the pixels from the nose to the side and to the top."""
    surface = load_surface(sample)
    face = find_face(cascade, surface)
    x, y = (half * spacing).tolist()
    if face is None or face.confidence < least:
        empty = RangeScan(np.full(2 * half[::-1] + 1, np.nan), None, spacing, (-x, y))
        confidence = face.confidence if face else 0.0
        return empty, np.full((4, 4), np.nan), np.full((10, 3), np.nan), confidence

    nose, transform = face.landmarks[0], np.eye(4)
    transform[:3, :3] = (face.from_input(np.eye(3)) @ face.rotation).T
    transform[:3, 3] = -nose @ face.rotation
    reach = float(np.linalg.norm([x, y, _BACK]))
    if isinstance(surface, RangeScan):
        mesh = _as_mesh(surface, nose, reach)
    elif surface.faces is None:
        gaps = np.linalg.norm(surface.vertices - face.to_input(nose), axis=1)
        kept = gaps * surface.unit < reach
        color = None if surface.color is None else surface.color[kept]
        cloud = Mesh(surface.vertices[kept], None, color, surface.unit)
        mesh = triangulate(cloud, resolution=min(spacing, 1.0))
    else:
        mesh = surface
    assert mesh.faces is not None
    vertices = mesh.vertices @ transform[:3, :3].T + transform[:3, 3]
    near = (vertices[:, 2] < _FRONT) & (vertices[:, 2] > -_BACK)
    corners = near.take(mesh.faces)
    faces = mesh.faces.compress(corners[:, 0] & corners[:, 1] & corners[:, 2], axis=0)
    scan = render_scan(Mesh(vertices, faces, mesh.color), spacing=spacing, bounds=(-x, x, -y, y))
    return scan, transform, (face.landmarks - nose) @ face.rotation, face.confidence


class FaceAligner(SampleTransformer):
    """Turn each scan to the front and crop it about the nose tip, which lands on (0, 0, 0).

    The turn is rigid, so lengths stay true. What the scanner did not see stays NaN. Nothing is
    learned in :meth:`fit`.

    Parameters
    ----------
    size : (float, float), default=(160, 200)
        Width and height of the crop in millimetres, between its outermost pixels.
    spacing : float, default=1.0
        Millimetres a pixel.
    min_confidence : float, default=0.8
        Below this confidence, a sample counts as holding no face.
    network : path or dict, optional
        As in :class:`FaceLandmarker`.
    n_jobs : int, optional
        Threads. None is one.

    Examples
    --------
    >>> from skface import FaceAligner
    >>> from skface.datasets import make_face_scans
    >>> faces = make_face_scans(2, difficulty="hard", random_state=0)
    >>> FaceAligner().transform(faces.scans)[0]
    <RangeScan 201 x 161, 1 mm a pixel, colour>
    """

    def __init__(
        self,
        size: tuple[float, float] = (160, 200),
        spacing: float = 1.0,
        *,
        min_confidence: float = 0.8,
        network: NetworkSource = None,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.spacing = spacing
        self.min_confidence = min_confidence
        self.network = network
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _aligner(self) -> partial[tuple[Any, ...]]:
        check_scalar(self.spacing, "spacing", Real, min_val=0, include_boundaries="neither")
        pixels = np.asarray(self.size, dtype=float) / self.spacing
        if pixels.shape != (2,) or not ((pixels >= 2) & (pixels < _MAX_SIDE)).all():
            raise ValueError(
                f"size is {self.size!r}; pass a width and a height in millimetres, each of 2 to "
                f"{_MAX_SIDE} pixels."
            )
        network = checked_network(self.network, self.min_confidence)
        half = np.rint(pixels / 2).astype(int)
        return partial(_align, Cascade(network), self.min_confidence, half, float(self.spacing))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters.

        Parameters
        ----------
        X : sequence of n scans
        y : ignored

        Returns
        -------
        self
        """
        self._aligner()
        as_samples(X)
        return self

    def align(self, X: Any) -> Bunch:
        """Give the aligned scans with their rigid transforms.

        Parameters
        ----------
        X : sequence of n scans

        Returns
        -------
        Bunch
            ``scans``: as from :meth:`transform`. ``transforms``: (n, 4, 4) matrices that take
            homogeneous points from each sample's own frame and units to the aligned frame, in
            millimetres: a turn and a shift, times the unit of a mesh that is not in millimetres.
            Marks for a later step must go through them too. ``landmarks``: (n, 10, 3) in that
            frame. ``confidence``: (n,). All but the confidence are NaN without a face.
        """
        rows = map_samples(self._aligner(), as_samples(X), n_jobs=self.n_jobs)
        scans, *arrays = zip(*rows, strict=True)
        transforms, landmarks, confidence = map(np.array, arrays)
        return Bunch(
            scans=list(scans), transforms=transforms, landmarks=landmarks, confidence=confidence
        )

    def transform(self, X: Any) -> list[RangeScan]:
        """Give the aligned scans.

        Parameters
        ----------
        X : sequence of n scans

        Returns
        -------
        list of RangeScan
            All of one shape, with colour where the sample has it; all NaN without a face.
        """
        return self.align(X).scans
