"""Turning normals into the frame of the surface that carries them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from .._jit import kernel, kernel_input
from .._lanes import (
    LANES,
    clamp,
    greater,
    lane_numbers,
    magnitude,
    root,
    singles,
    split,
    steps,
    store_row,
    total,
    where,
)
from .._params import one_of
from ..texture._sphere_kernels import _arc_over_sine
from .inputs import load_surface, positive
from .intrinsics import load_triples, store_channels

SPACES = ("auto", "tangent", "object")
# Within this angle of z, the logarithm at z shortens no step by more than 0.2%.
LEVEL_TILT = 0.1
# Slopes are held below 10: at the horizon a normal says nothing of height.
LEAST_Z = 0.1


@kernel
def _turn(
    normals: NDArray,
    rotations: NDArray,
    cell: int,
    top: int,
    left: int,
    ends: NDArray,
    out: NDArray,
) -> None:
    """Turn a stack by rotations (n, h, w, 9), interpolated; ``ends`` is scratch (2, 9)."""
    (count, rows, columns, _), (_, down, across, _) = normals.shape, rotations.shape
    for line in steps(count * rows):
        image, row = split(line, rows)
        place = (row + top + 0.5) / cell - 0.5
        above = clamp(np.intp(place), down)
        below, lower = clamp(above + 1, down), place - above if place > 0 else 0.0
        first = 0
        while first < columns:
            # The pixels from one cell's centre to the next's.
            before = clamp(split(2 * (first + left) + 1 + cell, 2 * cell)[0] - 1, across)
            after = clamp(before + 1, across)
            stop = clamp(
                after * cell + (cell >> 1) - left if after > before else columns, columns + 1
            )
            for k in steps(9):
                a, b = rotations[image, above, before, k], rotations[image, above, after, k]
                a += lower * (rotations[image, below, before, k] - a)
                b += lower * (rotations[image, below, after, k] - b)
                ends[0, k], ends[1, k] = a, b - a
            for column in steps(first, stop, LANES):
                x, y, z = load_triples(normals, line * columns, column, stop)
                share = lane_numbers() + (column + left + 0.5 - (before + 0.5) * cell)
                share = greater(share * (1 / cell), 0)
                u = v = w = share
                for k in steps(0, 9, 3):
                    turned = x * ends[0, k] + y * ends[0, k + 1] + z * ends[0, k + 2]
                    turned += share * (x * ends[1, k] + y * ends[1, k + 1] + z * ends[1, k + 2])
                    u, v, w = v, w, turned
                gain = 1 / root(u * u + v * v + w * w)
                store_channels(out, line * columns, column, stop, (u * gain, v * gain, w * gain))
            first = stop


class FrameField(NamedTuple):
    """Rotations (..., h, w, 3, 3), whose rows are the local axes, at the centres of cells."""

    rotations: NDArray[np.float32]
    cell: int

    def apply(self, normals: NDArray, top: int = 0, left: int = 0) -> NDArray[np.float32]:
        """Turn a part of each map, whose first pixel is at (top, left), into these frames."""
        stack = kernel_input(normals).reshape(-1, *normals.shape[-3:])
        rotations = kernel_input(self.rotations).reshape(
            len(stack), *self.rotations.shape[-4:-2], 9
        )
        out = np.empty(stack.shape, np.float32)
        _turn(stack, rotations, self.cell, int(top), int(left), np.empty((2, 9), np.float32), out)
        return out.reshape(normals.shape)


def _unit(vectors: NDArray, fallback: ArrayLike = (0, 0, 1)) -> NDArray:
    length = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.where(length > 1e-12, vectors / np.maximum(length, 1e-12), fallback)


@kernel
def _shortest_turns(poles: NDArray, out: NDArray) -> None:
    for n in steps(len(poles)):
        x, y, z = poles[n, 0], poles[n, 1], poles[n, 2]
        length = math.sqrt(x * x + y * y + z * z)
        x, y, z = (x / length, y / length, z / length + 1) if length > 1e-12 else (0.0, 0.0, 2.0)
        # A half turn about the vector halfway to z, then one about z.
        halfway = (x, y, z) if x * x + y * y + z * z > 1e-24 else (0.0, 1.0, 0.0)
        gain = 2 / (x * x + halfway[1] * halfway[1] + z * z)
        for i in steps(3):
            for j in steps(3):
                entry = gain * halfway[i] * halfway[j] - (i == j)
                out[n, i, j] = entry if i == 2 else -entry


def shortest_turns(poles: NDArray) -> NDArray[np.float32]:
    """Give the rotations (..., 3, 3) that take vectors (..., 3) to z by the shortest way."""
    out = np.empty((*poles.shape, 3), np.float32)
    _shortest_turns(kernel_input(poles, np.float64).reshape(-1, 3), out.reshape(-1, 3, 3))
    return out


@kernel
def _sum_cells(stack: NDArray, cell: int, out: NDArray) -> None:
    count, rows, columns, _ = stack.shape
    for line in steps(count * rows):
        image, row = split(line, rows)
        down = split(row, cell)[0]
        for across in steps(out.shape[2]):
            a = b = c = n = singles(0)
            stop = clamp((across + 1) * cell, columns + 1)
            for column in steps(across * cell, stop, LANES):
                x, y, z = load_triples(stack, line * columns, column, stop)
                known = x == x
                a, b = a + where(known, x, 0), b + where(known, y, 0)
                c, n = c + where(known, z, 0), n + where(known, 1, 0)
            sums = total(a), total(b), total(c), total(n)
            for k in steps(4):
                out[image, down, across, k] += sums[k]


def cell_sums(stack: NDArray, cell: int) -> NDArray[np.float64]:
    """Sum a stack (n, H, W, 3) over square cells, the last of which may be partial.

    Gives (n, h, w, 4): the three sums over the pixels that are not NaN, and their number.
    """
    out = np.zeros((len(stack), -(-stack.shape[1] // cell), -(-stack.shape[2] // cell), 4))
    _sum_cells(kernel_input(stack), int(cell), out)
    return out


def sum_normals(stack: NDArray[np.float32]) -> NDArray[np.float64]:
    """Give the `cell_sums` (n, 4) of whole maps."""
    return cell_sums(stack, max(stack.shape[1:3]))[:, 0, 0]


@kernel
def _project(normals: NDArray, turns: NDArray, arc: bool, out: NDArray) -> None:
    count, size = len(normals), normals.shape[1] * normals.shape[2]
    for n in steps(count):
        for at in steps(0, size, LANES):
            x, y, z = load_triples(normals, n * size, at, size)
            u = x * turns[n, 0, 0] + y * turns[n, 0, 1] + z * turns[n, 0, 2]
            v = x * turns[n, 1, 0] + y * turns[n, 1, 1] + z * turns[n, 1, 2]
            w = x * turns[n, 2, 0] + y * turns[n, 2, 1] + z * turns[n, 2, 2]
            if arc:
                gain = _arc_over_sine(1 - magnitude(w))
                gain = where(w < 0, np.pi / root(u * u + v * v) - gain, gain)
            else:
                gain = 1 / greater(w, LEAST_Z)
            store_row(out, n * size, at, size, gain * u)
            store_row(out, (count + n) * size, at, size, gain * v)


def project(stack: NDArray, poles: NDArray | None, arc: bool) -> NDArray[np.float32]:
    """Turn each map of a stack as a whole, so that its pole is z, and give planes (2, n, H, W).

    They hold the tangents, Log_z, with ``arc``, and else how the height falls along x and y.
    """
    turns = shortest_turns(np.zeros((len(stack), 3)) if poles is None else poles)
    out = np.empty((2, *stack.shape[:3]), np.float32)
    _project(kernel_input(stack), kernel_input(turns), arc, out)
    return out


def _blur(field: NDArray, sigma: float) -> NDArray:
    return ndimage.gaussian_filter(field, sigma, mode="constant", axes=(-3, -2))


def _axes(poles: NDArray, right: NDArray) -> NDArray:
    """Give frames whose z is the pole, and whose x is as near ``right`` as can be."""
    right = right - poles * (right * poles).sum(axis=-1, keepdims=True)
    right = _unit(right, shortest_turns(poles)[..., 0, :])
    return np.stack([right, np.cross(poles, right), poles], axis=-2).astype(np.float32)


def _unwrapped_frames(normals: NDArray, sums: NDArray, poles: NDArray, cell: int) -> NDArray:
    """Find which way the image's rows run on a head that was unwrapped onto the plane."""
    # On a convex body, a step to the right turns the normal to the right, and one up turns it up.
    shape = _unit(_blur(sums, max(sums.shape) / 16))
    down, right = np.gradient(shape, axis=(0, 1))
    first = _axes(poles, _blur(right + np.cross(-down, shape), 2.0))
    # Then twist each frame, by under 90 degrees, until the fine relief has no curl.
    votes = np.zeros((*poles.shape[:2], 3))
    stride = 2 if cell % 2 == 0 else 1
    for row, top in enumerate(range(0, len(normals) - 2 * stride, cell)):
        part = normals[top : top + cell + stride : stride, ::stride]
        axes = np.repeat(first[row, :, :2], cell // stride, axis=0)[: part.shape[1]]
        x, y = (part.transpose(1, 0, 2) @ axes.swapaxes(1, 2)).T
        w = x + np.complex64(1j) * y
        # Divergence + i curl; a hollow and a bump vote alike once it is squared.
        across, upward = np.diff(w, axis=1), w[:-1] - w[1:]
        flow = across[1:] + across[:-1] - np.complex64(1j) * (upward[:, 1:] + upward[:, :-1])
        vote = flow * flow * (1 / (np.abs(flow) + np.float32(1e-6)))
        line = np.stack([vote.real, vote.imag, np.abs(vote)], axis=-1)
        line = cell_sums(line[None], cell // stride)[0, 0, :, :3]
        votes[row, : len(line)] = line
    real, imaginary, total = np.moveaxis(_blur(votes, 4.0), -1, 0)
    twist = 0.5 * np.arctan2(imaginary, real + 0.05 * total)[..., None]
    return _axes(poles, np.cos(twist) * first[..., 0, :] + np.sin(twist) * first[..., 1, :])


def _stack_frames(stack: NDArray, sigma: float) -> tuple[FrameField, NDArray[np.bool_]]:
    """Give the frames of each map's local mean, and tell the maps that are level already."""
    cell = max(1, int(sigma / 8) * 2)
    sums = cell_sums(stack, cell)[..., :3]
    poles = _unit(_blur(sums, min(sigma / cell, max(sums.shape[1:]))))
    rotations, surface = shortest_turns(poles), sums.any(axis=-1)
    limits = np.array([np.cos(LEVEL_TILT), -0.1])[:, None, None, None]
    leaning, away = ((poles[..., 2] < limits) & surface).sum(axis=(2, 3))
    few = 0.02 * surface.sum(axis=(1, 2))
    # No single camera sees a surface that faces away from it.
    for k in np.flatnonzero(away > few) if min(sums.shape[1:3]) >= 4 else ():
        rotations[k] = _unwrapped_frames(stack[k], sums[k], poles[k], cell)
    return FrameField(rotations, cell), leaning < few


def local_frames(normals: NDArray, sigma: float, space: str = "auto") -> FrameField | None:
    """Give the frames of the normals' local mean; None for a map that is to stay as it is."""
    one_of("space", space, SPACES)
    if space == "tangent":
        return None
    frames, level = _stack_frames(normals[None], sigma)
    return None if space == "auto" and level[0] else frames


def level_stack(stack: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """Turn those maps of a stack (n, H, W, 3) that are not level into their local frames."""
    frames, level = _stack_frames(stack, sigma)
    if level.all():
        return stack
    out = frames.apply(stack)
    if level.any():
        out[level] = stack[level]
    return out


def flatten_normals(
    normals: Any, sigma: float = 64.0, *, mask: ArrayLike | None = None
) -> NDArray[np.float32]:
    """Turn each normal into the frame of the local mean normal, which takes the face's shape out.

    A map from one camera is turned by the shortest way. A whole head in object space faces every
    way; its frames are also twisted to follow the image's rows, whatever the head's own axes.

    Parameters
    ----------
    normals : array-like of shape (H, W, 3), path or lazy sample
        In tangent or object space; NaN where there is no surface.
    sigma : float, default=64.0
        The Gaussian scale of the local mean, in pixels. Finer relief is kept.
    mask : array-like of shape (H, W), optional
        True on the skin.

    Returns
    -------
    ndarray of shape (H, W, 3)
        float32 unit normals about z.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import flatten_normals
    >>> flat = flatten_normals(np.tile([0.0, 0.6, 0.8], (32, 32, 1)))
    >>> bool(np.allclose(flat, [0, 0, 1], atol=1e-6))
    True
    """
    surface = load_surface(normals, mask)
    frames = local_frames(surface, positive("sigma", sigma, 0, 1e6), "object")
    assert frames is not None
    return frames.apply(surface)
