"""Images laid flat within a margin, so that a kernel reads neighbours with no check of bounds."""

from typing import Any, no_type_check

import numpy as np

from .._jit import exact_kernel
from .._lanes import LANES, load, singles, steps, store, where

# NumPy's integer, since a kernel that another calls would compile again for each of Python's.
FIRST_COLUMN = np.intp(0)


@exact_kernel
@no_type_check
def frame(image: Any, left: int, width: int, margin: int, fill: Any) -> Any:
    """Lay some columns flat, with ``fill`` for NaN, all round, and for a last load."""
    stride, whole = width + 2 * margin, width - width % LANES
    flat = np.empty(((len(image) + 2 * margin) * stride // LANES + 2) * LANES, np.float32)
    for at in steps(0, len(flat), LANES):
        store(flat, at, singles(fill))
    for row in steps(len(image)):
        source, at = row * image.shape[1] + left, (row + margin) * stride + margin
        for column in steps(0, whole, LANES):
            values = load(image, source + column)
            store(flat, at + column, where(values > -np.inf, values, fill))
        for column in steps(whole, width):
            z = image[row, np.uintp(left + column)]
            flat[np.uintp(at + column)] = z if z > -np.inf else fill
    return flat
