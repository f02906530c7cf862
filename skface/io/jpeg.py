"""Undoing what JPEG does to a normal map."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, uniform_filter1d

from .._jit import kernel
from .images import has_halved_color
from .normal_encoding import Encoding, decode

# Both repairs look at neighbours, and a box must equal the same pixels of the whole map.
_MARGIN = 12


def decode_jpeg(
    file: Path, stored: NDArray[Any], window: tuple[slice, slice], encoding: Encoding, green: float
) -> NDArray[np.float32]:
    """Decode a window of an 8-bit, three-channel JPEG."""
    wide = tuple(slice(max(s.start - _MARGIN, 0), s.stop + _MARGIN) for s in window)
    normals = decode(stored[wide], encoding, green)
    _trim_fringe(normals, stored[wide])
    if not encoding.object_space and _lengths_vary(stored) and has_halved_color(file):
        lengths = np.sqrt(_squared_lengths(stored[wide]))
        lengths[np.isnan(normals[..., 0])] = 1
        lengths /= _local_mean(lengths)
        _steady_z(normals.reshape(-1), lengths.reshape(-1))
    rows, columns = (
        slice(s.start - w.start, s.stop - w.start) for s, w in zip(window, wide, strict=True)
    )
    return np.ascontiguousarray(normals[rows, columns])


def _squared_lengths(stored: NDArray[Any]) -> NDArray[np.float32]:
    total = np.zeros(stored.shape[:2], np.float32)
    for k in range(3):
        component = stored[..., k] - np.float32(127.5)
        total += np.square(component, out=component)
    return total / np.float32(127.5**2)


def _local_mean(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Average over 7 x 7 pixels. SciPy's pass down the columns of a wide map is slow."""
    rows = np.pad(uniform_filter1d(values, 7), ((3, 3), (0, 0)), "symmetric")
    return sliding_window_view(rows, 7, axis=0).mean(axis=-1)


def _lengths_vary(stored: NDArray[Any]) -> bool:
    """Tell a rough map from one that is near unit length, and so needs no repair."""
    height, width = stored.shape[:2]
    squares = _squared_lengths(stored[:: height // 64 + 1, :: width // 64 + 1]).reshape(-1)
    squares.sort()
    # Without the background.
    start, stop = squares.searchsorted(np.array([0.4, 1.4], np.float32) ** 2)
    if start == stop:
        return False
    # np.quantile would take longer than decoding a small picture does.
    ranks = start + np.array([0.1, 0.9]) * (stop - start - 1)
    below, above = np.sqrt(squares[np.array([np.floor(ranks), np.ceil(ranks)], np.intp)])
    low, high = below + (above - below) * (ranks % 1)
    return bool(high - low > 0.1)


@kernel
def _steady_z(flat: NDArray[np.float32], stretches: NDArray[np.float32]) -> None:
    """Average each normal with the one that its x and y give at the local length.

    Where colour is kept at half size, detail of green leaks into blue. That error in z follows y,
    so renormalising alone would turn it into a tilt that does not average out.
    """
    zero, one = np.float32(0), np.float32(1)
    for i in range(len(stretches)):
        x, y, z, stretch = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2], stretches[i]
        across = (x * x + y * y) * stretch * stretch
        gain = one + (stretch if across < one else stretch / np.sqrt(across))
        x, y, z = x * gain, y * gain, z + (np.sqrt(one - across) if across < one else zero)
        factor = one / np.sqrt(x * x + y * y + z * z)
        flat[3 * i], flat[3 * i + 1], flat[3 * i + 2] = x * factor, y * factor, z * factor


def _trim_fringe(normals: NDArray[np.float32], stored: NDArray[Any]) -> None:
    """Drop the pixels in which JPEG has blended surface with background."""
    empty = np.isnan(normals[..., 0])
    # A stray grey pixel is not background.
    solid = empty[1:, 1:] & empty[:-1, 1:] & empty[1:, :-1] & empty[:-1, :-1]
    if not solid.any():
        return
    blended = np.abs(_squared_lengths(stored) - 1) > 0.2
    # Ringing reaches across a block of 8 pixels.
    normals[binary_dilation(np.pad(solid, (0, 1)), iterations=8, mask=blended)] = np.nan
