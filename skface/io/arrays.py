"""One numeric array in a NumPy or MATLAB file."""

import math
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_PIXELS, MOST_COLUMNS, check_count, damaged
from .matlab import list_variables
from .zero_tails import check_zero_tail

ARRAY_SUFFIXES = (".npy", ".mat")


def read_array(file: Path, limit: int) -> NDArray[Any]:
    """Read a 2-D or 3-D array of real numbers, having checked its header against the file."""
    array = (_read_npy if file.suffix.lower() == ".npy" else _read_mat)(file, limit)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The array holds {array.dtype}; save real numbers.")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def _check_shape(shape: tuple[int, ...], limit: int) -> None:
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise ValueError(f"The array has shape {shape}; save one image, or (n, 3) points.")
    # A short axis holds channels, or the columns of a list of points.
    short = min(shape) if min(shape) <= MOST_COLUMNS else 1
    check_count(math.prod(shape) // short, limit, "pixels or points")
    check_count(math.prod(shape), 4 * MAX_PIXELS, "values")


def _read_npy(file: Path, limit: int) -> NDArray[Any]:
    try:
        # Mapping compares the header with the file's length, reads nothing and refuses pickles.
        # Given a Path, NumPy would also look up each folder in it.
        with np.errstate(over="ignore"):
            mapped = np.lib.format.open_memmap(str(file), mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        raise damaged(f"not a whole .npy array of numbers: {error}") from error
    _check_shape(mapped.shape, limit)
    row = mapped.nbytes // mapped.shape[-1 if np.isfortran(mapped) else 0]
    # Channels may come first, and then a row is shorter.
    planar = mapped.ndim == 3 and mapped.shape[-1 if np.isfortran(mapped) else 0] <= 4
    spare = file.stat().st_size - mapped.offset - mapped.nbytes
    check_zero_tail(file, row // mapped.shape[1] if planar else row, padding=spare)
    return np.array(mapped, order="C")


def _read_mat(file: Path, limit: int) -> NDArray[Any]:
    arrays = [v for v in list_variables(file) if v.name and min(v.shape, default=0) > 1]
    # Photometric-stereo sets keep masks, lights and albedo beside the normals.
    vectors = [v for v in arrays if v.shape[2:] == (3,)]
    named = [v for v in vectors if v.name.lower() == "n" or "norm" in v.name.lower()]
    chosen = named or vectors or arrays
    if len(chosen) != 1:
        found = ", ".join(v.name for v in chosen[:10]) or "none"
        raise ValueError(f"Expected one real array and found {found}; save the one to read alone.")
    _check_shape(chosen[0].shape, limit)
    return chosen[0].read(file)
