"""The ready-to-use landmark detector."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted

from .._base import SampleEstimator
from .._parallel import map_samples
from .._samples import sample_name
from ..geometry import LANDMARK_NAMES, Mesh
from ..landmarks import as_samples, check_landmarks, load_surface
from . import adaptation
from .base import NetworkSource, checked_network
from .cascade import Cascade
from .finding import find_face
from .marks import check_on_surface, check_places, default_names
from .network import Layers, Network, with_aligned_weights

Array = NDArray[Any]
# Millimetres. A landmark this near counts as found.
_TOLERANCE = 10.0


def _read_marks(cascade: Cascade, least: float, sample: Any, marks: Array) -> tuple[Array, ...]:
    """Give the ten landmarks and the user's in the face's frame, and which of those show."""
    if np.isfinite(marks).any():
        surface = load_surface(sample)
        visible = check_on_surface(surface, marks)
        face = find_face(cascade, surface)
        if face and face.confidence >= least:
            frame = adaptation.face_frame(cascade.shape, face.landmarks)
            marks = face.from_input(marks)
            return frame.to_face(face.landmarks)[0], frame.to_face(marks)[0], visible
    return np.full((10, 3), np.nan), np.full_like(marks, np.nan), np.zeros(len(marks), bool)


def _read_patches(cascade: Cascade, sample: Any, starts: Array) -> Array:
    if np.isnan(starts).all():
        return np.empty(0)
    surface = load_surface(sample)
    face = find_face(cascade, surface)
    assert face is not None
    frame = adaptation.face_frame(cascade.shape, face.landmarks)
    return adaptation.patches(face, frame, starts.reshape(-1, 3)).reshape(*starts.shape[:2], -1)


def _detect(
    cascade: Cascade, model: Layers, least: float, sample: Any
) -> tuple[Array, float, Array, float]:
    """Give the landmarks, the confidence, the head's rotation and the millimetres in a unit."""
    surface = load_surface(sample)
    unit = surface.unit if isinstance(surface, Mesh) else 1.0
    face = find_face(cascade, surface)
    if face is None or face.confidence < least:
        missing = np.full((len(model["means"]) if model else 10, 3), np.nan)
        return missing, face.confidence if face else 0.0, np.full((3, 3), np.nan), unit
    landmarks = adaptation.adapted(model, cascade.shape, face) if model else face.landmarks
    rotation = face.turn.T @ face.rotation if isinstance(surface, Mesh) else face.rotation
    return face.to_input(landmarks), face.confidence, rotation, unit


class FaceLandmarker(SampleEstimator):
    """Find facial landmarks from shape alone, in any pose.

    :meth:`pretrained` finds ten landmarks and needs no annotations. :meth:`fit` learns any others
    from a few marked scans, on top of those ten. A sample is a :class:`~skface.RangeScan`, a
    :class:`~skface.Mesh` (a mesh, cloud or depth-camera frame) or a path. Landmarks come back in
    each sample's own frame and units, for one face a sample.

    Parameters
    ----------
    landmark_names : sequence of str, optional
        Names for the landmarks passed to :meth:`fit`. By default, each that is one of the ten takes
        its name, and the rest are numbered.
    min_confidence : float, default=0.8
        Below this confidence, a sample counts as holding no face.
    network : path or dict, optional
        From :func:`~skface.landmarker.train_network`. By default, the one that ships with skface.
    n_jobs : int, optional
        Threads. None is one.

    Attributes
    ----------
    landmark_names_ : tuple of str
        The name of each of the L landmarks. Left and right are the subject's.
    network_ : dict
        The arrays that find the face and the ten landmarks.
    adaptation_ : dict
        The arrays that lead from those to the fitted landmarks; empty when pretrained.

    Examples
    --------
    >>> from skface import FaceLandmarker
    >>> from skface.datasets import make_face_scans
    >>> faces = make_face_scans(8, random_state=0)
    >>> FaceLandmarker.pretrained().predict(faces.scans).shape
    (8, 10, 3)
    >>> own = FaceLandmarker().fit(faces.scans[:5], faces.landmarks[:5, :2])
    >>> own.landmark_names_
    ('nose_tip', 'right_inner_eye')
    >>> own.score(faces.scans[5:], faces.landmarks[5:, :2])
    1.0
    """

    landmark_names_: tuple[str, ...]
    network_: Network
    adaptation_: Layers

    def __init__(
        self,
        landmark_names: Sequence[str] | None = None,
        *,
        min_confidence: float = 0.8,
        network: NetworkSource = None,
        n_jobs: int | None = None,
    ) -> None:
        self.landmark_names = landmark_names
        self.min_confidence = min_confidence
        self.network = network
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "network_" in state:
            self.network_ = with_aligned_weights(self.network_)

    @classmethod
    def pretrained(
        cls,
        *,
        min_confidence: float = 0.8,
        network: NetworkSource = None,
        n_jobs: int | None = None,
    ) -> Self:
        """Give a landmarker that is ready to predict the ten of ``LANDMARK_NAMES``.

        They are the nose tip, the right and left inner eye corner, the right and left outer eye
        corner, nasion, subnasale, the right and left mouth corner, and the chin. Cross-validation
        clones and refits an estimator, unless it is wrapped in ``FrozenEstimator``.

        Parameters
        ----------
        min_confidence, network, n_jobs
            As in the class.

        Returns
        -------
        FaceLandmarker
        """
        self = cls(min_confidence=min_confidence, network=network, n_jobs=n_jobs)
        self.network_ = checked_network(network, min_confidence)
        self.adaptation_ = {}
        self.landmark_names_ = LANDMARK_NAMES
        return self

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn the marked landmarks. Five scans will do; more are better.

        Parameters
        ----------
        X : sequence of n scans
        y : array-like of shape (n, L, 3) or (n, 3)
            In each scan's own frame and units; NaN where unmarked.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the landmarks of a scan are mirrored or far from its surface.
        """
        network = checked_network(self.network, self.min_confidence)
        samples, shape = as_samples(X), network["face"]["shape"]
        given = check_landmarks(y, len(samples))
        if isinstance(self.landmark_names, str):
            raise ValueError(f"Pass landmark_names as a list, such as [{self.landmark_names!r}].")
        names = None if self.landmark_names is None else tuple(map(str, self.landmark_names))
        if names is not None and not len(set(names)) == len(names) == given.shape[1]:
            raise ValueError(f"landmark_names is {names}; pass {given.shape[1]} different names.")
        cascade = Cascade(network)
        read = partial(_read_marks, cascade, self.min_confidence)
        rows = map_samples(read, samples, given, n_jobs=self.n_jobs)
        tens, marks, visible = map(np.array, zip(*rows, strict=True))
        if np.isnan(marks).all():
            raise ValueError("No scan has both a face and a landmark; pass marked scans of faces.")
        check_places(samples, shape, marks, visible, names)
        lost = np.flatnonzero(np.isnan(tens[:, 0, 0]) & np.isfinite(given).any(axis=(1, 2)))
        if len(lost):
            listed = ", ".join(sample_name(index, samples[index]) for index in lost[:5])
            warnings.warn(f"Left out {len(lost)} scans without a face: {listed}.", stacklevel=2)
        if len(unmarked := np.flatnonzero(np.isnan(marks).all(axis=(0, 2)))):
            message = f"Landmarks {unmarked.tolist()} are marked on no face, and will be NaN."
            warnings.warn(message, stacklevel=2)

        model, estimates = adaptation.fit_places(shape, tens, marks)
        starts = adaptation.shaken(np.random.default_rng(0), estimates, marks)
        features = map_samples(partial(_read_patches, cascade), samples, starts, n_jobs=self.n_jobs)
        self.adaptation_ = model | adaptation.fit_corrections(features, starts, marks, self.n_jobs)
        self.landmark_names_ = names or default_names(shape, model["means"])
        self.network_ = network
        return self

    def _detect(self, X: Any) -> list[Array]:
        check_is_fitted(self, msg="Call fit first, or use FaceLandmarker.pretrained().")
        network = checked_network(self.network_, self.min_confidence)
        detect = partial(_detect, Cascade(network), self.adaptation_, self.min_confidence)
        rows = map_samples(detect, as_samples(X), n_jobs=self.n_jobs)
        return [np.array(column) for column in zip(*rows, strict=True)]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Find the landmarks, hidden ones too.

        Parameters
        ----------
        X : sequence of n scans

        Returns
        -------
        ndarray of shape (n, L, 3)
            In each scan's own frame and units; a row is NaN where there is no face.
        """
        return self._detect(X)[0]

    def detect(self, X: Any) -> Bunch:
        """Find the landmarks, how sure they are, and the pose of the head.

        Parameters
        ----------
        X : sequence of n scans

        Returns
        -------
        Bunch
            ``landmarks``: (n, L, 3), as from :meth:`predict`. ``confidence``: (n,), the probability
            that there is a face and that its nose tip was found within 10 mm. ``rotations``:
            (n, 3, 3), whose columns are the head's left, up and forward in the scan's view (for a
            mesh without one, in its own frame). ``pose``: (n, 3), that turn as yaw, pitch and roll
            in degrees, about y, then x, then z. All but the confidence are NaN without a face.
        """
        landmarks, confidence, rotations, _ = self._detect(X)
        found, pose = np.isfinite(rotations[:, 0, 0]), np.full((len(rotations), 3), np.nan)
        if found.any():
            pose[found] = Rotation.from_matrix(rotations[found]).as_euler("yxz", degrees=True)
        return Bunch(landmarks=landmarks, confidence=confidence, pose=pose, rotations=rotations)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of marked landmarks that are found within 10 mm; a miss counts as wrong.

        Parameters
        ----------
        X : sequence of n scans
        y : array-like of shape (n, K, 3) or (n, 3)
            The first K of the L landmarks; NaN where unmarked.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        landmarks, _, _, units = self._detect(X)
        truth = check_landmarks(y, len(landmarks))
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, float)
        if truth.shape[1] > landmarks.shape[1] or weights.shape != (len(truth),):
            raise ValueError(
                f"Pass at most {landmarks.shape[1]} landmarks, and one weight, a scan."
            )
        errors = np.linalg.norm(landmarks[:, : truth.shape[1]] - truth, axis=-1) * units[:, None]
        total = weights @ np.isfinite(truth[..., 0]).sum(axis=1)
        if not total > 0:
            raise ValueError("y marks no landmark; pass at least one that is not NaN.")
        return float(weights @ (errors <= _TOLERANCE).sum(axis=1) / total)
