"""Where a stack of images has no surface, and how to do without it there."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def nearest_known(missing: NDArray[np.bool_]) -> tuple[NDArray, ...]:
    """Give the row and column of the known pixel nearest to each pixel."""
    return tuple(
        ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    )


def label_pieces(masks: NDArray[np.bool_], corners: bool) -> NDArray[np.int32]:
    """Label the connected pieces of all masks (n, H, W); with ``corners``, those connect too."""
    structure = np.zeros((3, 3, 3), bool)
    structure[1, 1] = structure[1, :, 1] = True
    structure[1] |= corners
    return ndimage.label(masks, structure)[0]


class Holes:
    """The missing pixels of a stack (n, H, W), as sorted flat indices; false if there are none."""

    def __init__(self, shape: tuple[int, ...], missing: NDArray[np.bool_] | None = None) -> None:
        self.shape, self.size = shape, shape[1] * shape[2]
        self.missing = np.broadcast_to(False, shape) if missing is None else missing
        self.at = np.empty(0, np.intp) if missing is None else np.flatnonzero(missing)
        edges = np.searchsorted(self.at, np.arange(shape[0] + 1) * self.size)
        self.n_known = self.size - (edges[1:] - edges[:-1])

    @classmethod
    def of(cls, stack: NDArray) -> "Holes":
        """Find the NaN in a stack."""
        return cls(stack.shape, np.isnan(stack))

    def __bool__(self) -> bool:
        return len(self.at) > 0

    @cached_property
    def _nearest(self) -> NDArray[np.intp]:
        places = []
        for index, missing in enumerate(self.missing):
            rows, columns = nearest_known(missing)
            places.append(
                index * self.size + rows[missing] * np.intp(self.shape[2]) + columns[missing]
            )
        return np.concatenate(places)

    def fill(self, stack: NDArray) -> None:
        """Give each missing pixel the value of the nearest known one."""
        if self:
            stack.put(self.at, stack.take(self._nearest))

    def marked(self, stack: NDArray, value: float = np.nan) -> NDArray:
        """Give the stack with ``value`` in the holes; the stack itself if there are none."""
        return np.where(self.missing, stack.dtype.type(value), stack) if self else stack
