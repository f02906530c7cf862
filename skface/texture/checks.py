"""What counts as a normal map, and what is wrong with an array that is none."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._sphere_kernels import UNIT_TOLERANCE, Sums, normalise, survey
from .packs import ImageError, Pack

Survey = Callable[[Pack, np.float32], Sums]

_SINGULAR = (
    "Some normals point at (0, 0, -1), away from the viewer, where the logarithm is singular. "
    "Pass normals with z towards the viewer, and set those on the far side to NaN."
)
_AWAY = (
    "The surface faces away from the viewer. Pass normals with z towards the viewer: negate z if "
    "they are in a camera's frame, or leave out the far side of an object-space map."
)
_NO_SURFACE = "Every pixel is NaN or padding; pass a map with some normals of unit length."
_INFINITE = "Some values are infinite; pass NaN where there is no surface."
_UNDECODED = (
    "The values lie in {low:g}..{high:g}, like undecoded colours (uint8, uint16 or 0..1). Pass the "
    "file's path, or decode them into normals in -1..1: image / 127.5 - 1 for uint8 RGB. If "
    "they are directions, bring them to unit length."
)
_SHORT = "The vectors are too short to be told from grey padding; pass them at unit length."
_BGR = (
    "The normals point along x, not at the viewer, as when the channels are in BGR order. Pass "
    "normals[..., ::-1] or the file's path; if the surface does face sideways, turn it towards z."
)
# Fewer normals than this say nothing about the way that a surface faces.
_FEWEST_TO_JUDGE = 16


def _sums(pack: Pack, tolerance: np.float32) -> Sums:
    sums = np.zeros((len(pack.shapes), 5))
    survey(pack.flat, pack.shapes, tolerance, sums)
    return sums


def _refuse_undecoded(image: NDArray[Any], index: int) -> None:
    """Tell (n + 1) / 2, in any range, by its lack of negatives and by its length."""
    if (image < 0).any():
        return
    pixels = image[np.isfinite(image).all(axis=-1) & image.any(axis=-1)]
    # Mid-grey is padding in a picture, and shorter than 1.
    pixels = pixels[np.ptp(pixels, axis=1) > 0]
    high = pixels.max(initial=0)
    # A few vectors typed as [1, 0, 1] are meant as directions.
    if high < 32 and (high > 1 or len(pixels) < _FEWEST_TO_JUDGE):
        return
    as_given, decoded = (np.square(v).sum(axis=1) for v in (pixels, 2 * pixels - 1))
    decodes_to_unit = np.abs(decoded - 1).mean() < min(np.abs(as_given - 1).mean(), 0.1)
    if high > 1 or decodes_to_unit or as_given.mean() > max(decoded.mean(), 1.1):
        raise ImageError(_UNDECODED.format(low=pixels.min(), high=high), index)


def _unit_length(pack: Pack, look: Survey = _sums) -> tuple[Pack, Sums]:
    """Give unit normals that have a logarithm, and what ``survey`` finds in them."""
    # Stricter than normalise, then laxer, so that no rounding can make the two disagree.
    before = look(pack, UNIT_TOLERANCE / 2)
    if not before[:, 4].any():
        return pack, before
    unit = Pack(np.empty_like(pack.data), pack.shapes)
    normalise(pack.flat, unit.data.reshape(-1))
    sums = look(unit, UNIT_TOLERANCE * 2)
    # Colours have no negatives, so their mean leans well towards both x and y.
    leaning = sums[:, :2].min(axis=1) > 0.1 * sums[:, 3]
    leaning &= before[:, 4] > before[:, 3]
    # No vector was of unit length, and some but not all were taken for padding.
    thinned = (before[:, 3] == 0) & (sums[:, 3] > 0) & (sums[:, 3] < before[:, 4])
    suspects = np.flatnonzero(leaning | thinned).tolist()
    images = pack.images() if suspects else []
    for index in suspects:
        if leaning[index]:
            _refuse_undecoded(images[index], index)
        if thinned[index] and np.nanmax(abs(images[index])) < 0.3:
            raise ImageError(_SHORT, index)
    if sums[:, 4].any():
        index = int(np.flatnonzero(sums[:, 4])[0])
        raise ImageError(_INFINITE if (abs(unit.images()[index]) > 2).any() else _SINGULAR, index)
    return unit, sums


def checked_vectors(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give (n, 3) vectors at unit length, whichever way they face; NaN for padding."""
    return _unit_length(Pack(vectors, np.array([[1, len(vectors)]], np.int64)))[0].data


def _integrability(x: NDArray[Any], y: NDArray[Any], z: NDArray[Any]) -> float:
    """Correlate the two mixed derivatives, which are equal on a true surface; 0 if by chance."""
    # The changes of the slopes x / z and y / z, times z^2.
    up = x[:-1] * z[1:] - x[1:] * z[:-1]
    right = y[:, 1:] * z[:, :-1] - y[:, :-1] * z[:, 1:]
    a, b = up[:, 1:] + up[:, :-1], right[1:] + right[:-1]
    both = np.isfinite(a + b)
    a, b = a[both], b[both]
    correlation = float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-30))
    return correlation if correlation**2 * len(a) > 25 else 0.0


def _refuse_direction(image: NDArray[Any], mean: NDArray[Any], count: float, index: int) -> None:
    """Judge a map whose mean normal is nearer to x than to z, or points away."""
    x, y, z = mean
    if z >= -0.8 and x < min(0.35 + count**-0.5, 0.5):
        return
    channels = np.moveaxis(image, 2, 0)
    if all(np.nanmax(channel) == np.nanmin(channel) for channel in channels):
        return
    if z < -0.8:
        raise ImageError(_AWAY, index)
    as_given, swapped = _integrability(*channels), _integrability(*channels[::-1])
    # However steep, a surface that is seen has no normals that point away. Half of a BGR map's do.
    hidden = (channels[2] < 0).sum() > 0.05 * count
    sideways = x > abs(y) and z < (0.15 if swapped < -0.3 else 0.35) * x
    if swapped > max(as_given, 0.25) or (hidden and sideways):
        raise ImageError(_BGR, index)


def checked_normals(pack: Pack, judge_direction: bool = True, look: Survey = _sums) -> Pack:
    """Give unit normals with NaN for padding, or refuse the first image that is no normal map.

    ``look`` gives the sums of ``survey``, and may do other work on the way: its last call is on
    the pack that is returned.
    """
    pack, sums = _unit_length(pack, look)
    x, _, z, count, _ = sums.T
    suspects = z <= np.maximum(x, 0)
    if not suspects.any():
        return pack
    images = pack.images()
    for index in np.flatnonzero(suspects).tolist():
        if not count[index]:
            raise ImageError(_NO_SURFACE, index)
        if judge_direction and count[index] >= _FEWEST_TO_JUDGE:
            _refuse_direction(images[index], sums[index, :3] / count[index], count[index], index)
    return pack
