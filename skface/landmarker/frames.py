"""The face's own frame, as its landmarks give it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import brief_kernel, kernel_input
from .._lanes import steps

# The landmarks after a reflection, in the order of LANDMARK_NAMES.
MIRRORED = np.array([0, 2, 1, 4, 3, 5, 6, 8, 7, 9])
# The mouth and the chin move with the jaw, so they have little say in the pose.
_RIGIDITY = np.array([1, 1, 1, 1, 1, 1, 1, 0.3, 0.3, 0.03])
_SHARES = _RIGIDITY / _RIGIDITY.sum()
# Kernels take a frame as seven rows of three: its origin, its axes and their inverse.
AXES, INVERSE, FRAME = 1, 4, (7, 3)


class Frames(NamedTuple):
    """Affine maps from the mean face's coordinates to a scan's, one a guess."""

    origins: NDArray[np.float64]
    axes: NDArray[np.float64]
    inverses: NDArray[np.float64]

    def packed(self) -> NDArray[np.float64]:
        """Give the ``(n, 7, 3)`` array that kernels take."""
        return np.ascontiguousarray(np.concatenate(self, axis=1, dtype=float))

    def to_scan(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Take ``(n, k, 3)`` or ``(k, 3)`` points from the face's frame to the scan's."""
        return points @ self.axes.mT + self.origins

    def to_face(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """Take ``(n, k, 3)`` points from the scan's frame to the face's."""
        return (points - self.origins) @ self.inverses.mT


def centred(landmarks: NDArray[Any]) -> NDArray[np.float64]:
    """Move ``(..., 10, 3)`` landmarks so that their weighted centre is the origin."""
    return landmarks - (_SHARES @ landmarks)[..., None, :]


@brief_kernel
def fill_frames(shape: Any, landmarks: Any, work: Any, frames: Any) -> None:
    """Fit by Jacobi's SVD of the covariance. A row of ``work``, (3, 6), holds ``s * u``, then v."""
    for i in steps(len(landmarks)):
        size = 0.0
        for a in steps(3):
            for b in steps(3):
                moment = centre = 0.0
                for k in steps(landmarks.shape[1]):
                    moment += _SHARES[k] * shape[k, a] * landmarks[i, k, b]
                    centre += _SHARES[k] * landmarks[i, k, b]
                    size += _SHARES[k] * shape[k, a] * shape[k, a] / 3
                work[a, b], work[a, 3 + b], frames[i, 0, b] = moment, a == b, centre
        # Three turns in a row with nothing to do leave the lengths of all three rows known.
        p = quiet = least = 0
        total, shortest = 0.0, np.inf
        for turn in steps(60):
            p, q = turn % 3, (turn + 1) % 3
            pp = qq = pq = 0.0
            for b in steps(3):
                u, v = work[p, b], work[q, b]
                pp, qq, pq = pp + u * u, qq + v * v, pq + u * v
            if pq * pq > 1e-28 * pp * qq:
                ratio = (qq - pp) / (2 * pq)
                tan = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
                cos = 1 / math.sqrt(1 + tan * tan)
                for b in steps(work.shape[1]):
                    u, v = work[p, b], work[q, b]
                    work[p, b], work[q, b] = cos * (u - tan * v), cos * (v + tan * u)
                quiet, total, shortest = 0, 0.0, np.inf
                continue
            quiet, total, frames[i, AXES, p] = quiet + 1, total + math.sqrt(pp), math.sqrt(pp)
            if pp < shortest:
                least, shortest = p, pp
            if quiet == 3:
                break
        # No head is this much smaller or larger than the mean; a wild guess may be.
        scale = total / size
        scale = 0.5 if scale < 0.5 else 1.5 if scale > 1.5 else scale
        p, q = (least + 1) % 3, (least + 2) % 3
        first, second = frames[i, AXES, p], frames[i, AXES, q]
        for a in steps(len(work)):
            # The weakest direction follows from the other two, which rules out a reflection.
            c, d = (a + 1) % 3, (a + 2) % 3
            third = (work[p, c] * work[q, d] - work[p, d] * work[q, c]) / (first * second)
            for b in steps(len(work)):
                value = work[p, a] / first * work[p, 3 + b] + work[q, a] / second * work[q, 3 + b]
                value += third * work[least, 3 + b]
                frames[i, AXES + a, b], frames[i, INVERSE + b, a] = value * scale, value / scale


def fit_frames(shape: NDArray[Any], landmarks: NDArray[Any]) -> Frames:
    """Give the similarity transforms that take ``shape`` nearest ``(n, 10, 3)`` landmarks."""
    frames, points = np.empty((len(landmarks), *FRAME)), np.array(landmarks, float, order="C")
    fill_frames(kernel_input(shape, float), points, np.empty((3, 6)), frames)
    return Frames(frames[:, :AXES], frames[:, AXES:INVERSE], frames[:, INVERSE:])


def turned(axes: list[list[float]], vector: list[float]) -> NDArray[np.float64]:
    """Give the rotation of a frame's ``(3, 3)`` axes, turned further by a small rotation vector."""
    x, y, z = vector[0] / 2, vector[1] / 2, vector[2] / 2
    # Cayley's formula, which is a rotation whatever the vector.
    squares = x * x + y * y + z * z
    c = (1 - squares) / 2
    turn = [
        [c + x * x, x * y - z, x * z + y],
        [x * y + z, c + y * y, y * z - x],
        [x * z - y, y * z + x, c + z * z],
    ]
    scale = 2 / (1 + squares) / math.hypot(*axes[0])
    columns = list(zip(*turn, strict=True))
    return np.array([[scale * (a * u + b * v + d * w) for u, v, w in columns] for a, b, d in axes])
