"""Finding pores in a height image."""

import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from .._jit import kernel
from .._lanes import LANES, clamp, load_row, split, steps, store_row
from .grain import remove_furrows
from .holes import Holes
from .inputs import as_height, millimetres, positive
from .sampling import near, sample
from .scale_space import FULL_WIDTH, climb, ladder, peak_offset
from .stacks import medians, single_stack

MIN_PORE_DEPTH = 0.007
_SIGMAS = (0.05, 0.4)  # mm
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
# Rings about a pit, so many sigmas out.
_HEIGHT_RINGS, _PIT_RING = np.vstack([2 * _CIRCLE, 3 * _CIRCLE, 4.5 * _CIRCLE]), 2.5 * _CIRCLE
# The places on a ring 30 degrees to either side, and the directions that are 45 degrees apart.
_BESIDE = (np.arange(24) + np.array([[-2], [2]])) % 24
_APART = np.abs((np.arange(12)[:, None] - np.arange(12) + 6) % 12 - 6) >= 3
_AROUND = np.indices((3, 3)).reshape(2, 9, 1) - 1
_MARGIN = 0.3  # mm
# A score of this share of the mean curvature is that of principal curvatures as 7 to 3.
_ROUND = 0.8
# A pore stands so many standard deviations above the grain, or is so many times the least depth.
_FIRST, _SECOND, _SURE = 3.0, 3.5, 5.0
# Pores up to _FAINT deviations, at more than _MANY a square mm, lower the threshold to _LOW.
_FAINT, _MANY, _LOW = 5.5, 0.12, 2.7


class Pits(NamedTuple):
    """Pits of a stack of images, in the order of their pixels."""

    at: NDArray[np.intp]  # flat indices
    images: NDArray[np.intp]
    depths: NDArray[np.float64]
    widths: NDArray[np.float64]  # sigmas, in pixels
    levels: NDArray[np.intp]  # the nearest of the scales searched
    scores: NDArray[np.float32]  # (n, n_scales)

    def only(self, keep: NDArray[np.bool_]) -> "Pits":
        """Give some of the pits."""
        parts: list[NDArray] = [part[keep] for part in self]
        return Pits(*parts)

    def strongest_first(self) -> NDArray[np.intp]:
        """Give the order of falling score."""
        return np.argsort(-self.scores.max(axis=1), kind="stable")


@kernel
def _peaks(best: NDArray, least: np.float32, out: NDArray) -> int:
    """List the pixels above ``least`` that no neighbour tops, and give their number."""
    count, rows, columns = best.shape
    found = 0
    for line in steps(count * rows):
        image, row = split(line, rows)
        for column in steps(columns):
            value = best[image, row, column]
            if value > least:
                for k in steps(9):
                    down, right = split(k, 3)
                    i, j = clamp(row + down - 1, rows), clamp(column + right - 1, columns)
                    if best[image, i, j] > value:
                        break
                else:
                    out[found] = line * columns + column
                    found += 1
    return found


def _grain_places(holes: Holes) -> tuple[NDArray[np.intp], list[int]]:
    """Spread at most 2**16 places over each image's surface; also give how many each has."""
    if not holes:
        places = np.arange(0, holes.size, 1 + holes.size // 2**16)
        starts = np.arange(holes.shape[0])[:, None] * holes.size
        return (starts + places).ravel(), [len(places)] * len(starts)
    parts = np.split(np.flatnonzero(~holes.missing), holes.n_known.cumsum()[:-1])
    parts = [part[:: 1 + len(part) // 2**16] for part in parts]
    return np.concatenate(parts), [len(part) for part in parts]


def _grain(means: NDArray, counts: list[int]) -> NDArray[np.float64]:
    """Estimate each scale's standard deviation from the smallest depths, which no pore reaches."""
    sizes, start, found = np.abs(means[:, 0], out=means[:, 0]), 0, []
    for count, run in groupby(counts):
        stop, rank = start + count * len(list(run)), int(0.3 * count)
        part = sizes[:, start:stop].reshape(len(sizes), -1, count)
        part.partition(rank)
        found.append(part[..., rank].T)
        start = stop
    return (np.concatenate(found) / 0.385).astype(np.float64)


@kernel
def _thin(
    at: NDArray,
    scores: NDArray,
    widths: NDArray,
    small: NDArray,
    reach: float,
    rows: int,
    columns: int,
    cursors: NDArray,
    keep: NDArray,
) -> None:
    """Of two peaks in one pit, drop the weaker; ``cursors`` is a zero for each row within reach."""
    for n in steps(len(at)):
        line, column = split(at[n], columns)
        left, right = clamp(column - len(cursors), columns), clamp(column + len(cursors), columns)
        for down in steps(clamp(rows - split(line, rows)[1], len(cursors) + 1)):
            below = at[n] + down * columns
            first = below + (left - column if down else 1)
            while cursors[down] < len(at) and at[cursors[down]] < first:
                cursors[down] += 1
            for other in steps(cursors[down], len(at)):
                across = at[other] - below
                if across > right - column:
                    break
                apart = math.sqrt(down * down + across * across)
                strong, weak = (n, other) if scores[n] >= scores[other] else (other, n)
                if small[strong] & (apart <= reach) & (apart < widths[n] + widths[other]):
                    keep[weak] = False


def _candidates(
    pits: NDArray, best: NDArray, holes: Holes, sigmas: NDArray, min_depth: float, work: NDArray
) -> Pits:
    """Give the round peaks of the best score."""
    at = np.empty(best.size, np.intp)
    at = at[: _peaks(best, np.float32(0.5 * min_depth), at)].copy()
    at = at[~holes.missing.take(at)] if holes else at
    means, oblongs = _as_depths(pits, sigmas, work, at).swapaxes(0, 1)
    means, scores = means.astype(np.float64), means - 0.5 * oblongs
    level, each = scores.argmax(axis=0), np.arange(len(at))
    middle, score, mean = (
        np.minimum(np.maximum(level, 1), len(sigmas) - 2),
        scores[level, each],
        means[level, each],
    )
    before, centre, after = means[middle + np.array([[-1], [0], [1]]), each]
    shift = peak_offset(before, centre, after) * (level == middle)
    depths = mean + shift * (after - before) / 4
    widths = sigmas[level] * np.sqrt(2) ** shift
    # What peaks past the largest scale is a swell.
    small = level < len(sigmas) - 1
    keep = (depths >= min_depth) & (score > _ROUND * mean) & small
    reach, (_, rows, columns) = 2 * sigmas[-2], best.shape
    _thin(at, score, widths, small, reach, rows, columns, np.zeros(int(reach) + 1, np.intp), keep)
    return Pits(at, at // holes.size, depths, widths, level, scores.T).only(keep)


def _as_depths(stack: NDArray, sigmas: NDArray, *args: Any) -> NDArray[np.float32]:
    """Climb with such gains that a Gaussian pit peaks at its own sigma, with its depth."""
    return climb(stack, sigmas, 4 * sigmas**2, *args)


def _rings(stack: NDArray, found: Pits, pattern: NDArray) -> NDArray:
    """Give the rise (rings, 24, n) from each pit to rings about it, in the pit's depths."""
    frames = np.zeros((6, len(found.at)))
    frames[:2] = np.unravel_index(found.at, stack.shape)[1:]
    frames[2] = frames[5] = found.widths
    rims = sample(stack, found.images, frames, pattern)
    return ((rims - stack.take(found.at)) / found.depths).reshape(
        len(rims) // 24, 24, len(found.at)
    )


def _furrows(ring: NDArray) -> NDArray[np.bool_]:
    """Tell the pits that are but a furrow: walled on two sides, and open along it."""
    walls, each = np.minimum(ring[:12], ring[12:]), np.arange(ring.shape[1])
    wall, way = walls.max(axis=0), (walls.argmax(axis=0) + 6) % 12
    ahead, behind = ring[way, each] < 0.3, ring[way + 12, each] < 0.3
    return (wall > 0.5) & ahead & behind | (wall > 1.5) & (ahead | behind)


def _crossings(rings: NDArray) -> NDArray[np.bool_]:
    """Tell the pits through which two furrows run, at least 45 degrees apart."""
    dips = np.minimum(rings[:, _BESIDE[0]], rings[:, _BESIDE[1]]) - rings
    through = dips.reshape(4, 12, rings.shape[2]).min(axis=0)
    return (_APART[:, through.argmax(axis=0)] & (through > 0.12)).any(axis=0)


def _misfit(height: NDArray, sigmas: NDArray, found: Pits, work: NDArray) -> NDArray:
    """Give by how much the height itself, less each pit, is more than one furrow, in depths.

    A furrow adds to one principal curvature only, so the other is the pit's own.
    """
    scales = _as_depths(height, sigmas[: found.levels.max(initial=-1) + 1], work, found.at)
    mean, oblong = scales[found.levels, :, np.arange(len(found.at))].T
    return np.abs(np.abs(mean - found.depths) - oblong) / found.depths


def _inner(at: NDArray, holes: Holes, margin: int) -> NDArray[np.bool_]:
    """Tell the pixels with no hole or border within ``margin``."""
    _, rows, columns = holes.shape
    _, row, column = np.unravel_index(at, holes.shape)
    inner = (
        np.minimum(np.minimum(row, rows - 1 - row), np.minimum(column, columns - 1 - column))
        >= margin
    )
    if holes:
        order = np.argsort(at, kind="stable")
        inner[order] &= ~near(holes.at, at[order], margin, holes.shape)
    return inner


def _inside(pits: NDArray, holes: Holes, found: Pits) -> NDArray[np.bool_]:
    """Tell the pits whose centre is on the map from those that only reach into it."""
    _, row, column = np.unravel_index(found.at, pits.shape)
    around = (found.images, row + _AROUND[0], column + _AROUND[1])
    at = np.ravel_multi_index(around, pits.shape, mode="clip")
    inner, heights = _inner(at.ravel(), holes, 1).reshape(at.shape), pits.take(at)
    within, edge = ((heights * part).min(axis=0) for part in (inner, ~inner))
    # A Gaussian centred on the map's very border falls by this much from one pixel to the next.
    return inner[4] | (within < np.exp(-1 / found.widths**2) * edge)


@kernel
def _draw(
    at: NDArray, depths: NDArray, widths: NDArray, reaches: NDArray, bell: NDArray, out: NDArray
) -> None:
    _, rows, columns = out.shape
    for n in steps(len(at)):
        (line, column), reach = split(at[n], columns), reaches[n]
        left, size = column - reach, 2 * reach + 1
        for k in steps(reach + 1):
            bell[reach - k] = bell[reach + k] = math.exp(-0.5 * k * k / (widths[n] * widths[n]))
        for k in steps(size):
            start, inside = (
                (line + k - reach) * columns,
                0 <= split(line, rows)[1] + k - reach < rows,
            )
            for x in steps(0, size * inside, LANES):
                bump = load_row(bell, 0, x, size, 0) * (depths[n] * bell[k])
                store_row(
                    out, start, left + x, columns, bump + load_row(out, start, left + x, columns, 0)
                )


def fill_in(stack: NDArray[np.float32], found: Pits) -> None:
    """Add to a stack the Gaussian bumps that level its pits."""
    reaches = np.zeros(len(stack), np.intp)
    np.maximum.at(reaches, found.images, (3.5 * found.widths).astype(np.intp) + 1)
    bell = np.empty(2 * reaches.max() + 1, np.float32)
    _draw(found.at, found.depths, found.widths, reaches[found.images], bell, stack)


def stack_pores(
    filled: NDArray[np.float32], holes: Holes, pixel_size: float, min_depth: float, work: NDArray
) -> Pits:
    """Do `find_pores` on a stack whose holes are filled; ``work`` is scratch for four more."""
    sigmas, count = ladder(*_SIGMAS, pixel_size), len(filled)
    remove_furrows(filled, holes, pixel_size, work)
    pits, spare, work = work[0], work[1], work[2:]
    places, counts = _grain_places(holes)
    grain = _grain(_as_depths(pits, sigmas, work, places, 1, spare[None]), counts)
    found = _candidates(pits, spare, holes, sigmas, min_depth, work)
    sure = found.depths > _SURE * min_depth

    # The grain's own hollows set a second threshold, at each scale. Pores would inflate it, so
    # the grain is measured again with the clear ones filled in.
    def contrast(grain: NDArray) -> NDArray:
        ratios = (found.scores / np.maximum(grain, 1e-12)[found.images]).max(axis=1, initial=0)
        return np.where(sure, np.inf, ratios)

    spare[:] = pits
    fill_in(spare, found.only(contrast(grain) > _FIRST))
    ratios = contrast(_grain(_as_depths(spare, sigmas, work, places, 1), counts))
    # Most candidates are the grain's own, and need no closer look.
    found, ratios = found.only(ratios > _LOW), ratios[ratios > _LOW]
    images = found.images
    # Where wrinkles end, cross or leave the map, the median leaves stubs that look like pits.
    uneven, rings = _rings(pits, found, _PIT_RING)[0], _rings(filled, found, _HEIGHT_RINGS)
    stubs = _misfit(filled, sigmas, found, work) + 2 * uneven.std(axis=0) > 1
    ratios[stubs | _furrows(rings[0]) | _crossings(rings[1:]) | ~_inside(pits, holes, found)] = 0
    # Near an edge the median is one-sided, and only a pit about as deep as the others is believed.
    inner = _inner(found.at, holes, round(_MARGIN / pixel_size))
    others = inner & (ratios > _SECOND)
    usual = medians(found.depths[others], images[others], count, _SURE * min_depth)
    ratios[~inner & (found.depths < 0.6 * usual[images])] = 0

    keep = ratios > _SECOND
    # More faint pores than chance would give mean that others of their size lie just below.
    faint, kept = (np.bincount(images, part, count) for part in (keep & (ratios < _FAINT), keep))
    many = (faint > _MANY * holes.n_known * pixel_size**2) & (faint > np.maximum(kept / 2, 3))
    usual = medians(found.widths[keep], images[keep], count, 1.0)
    alike = many[images] & (np.abs(np.log(found.widths / usual[images])) < 0.3)
    return found.only(keep | alike & (ratios > _LOW))


def find_pores(height: ArrayLike, pixel_size: float, *, min_depth: float = MIN_PORE_DEPTH) -> Bunch:
    """Find round pits, 0.15 to 0.7 mm across, also where they lie on a wrinkle.

    Wrinkles are first taken off by a median along the skin's local grain. A pore is then a peak,
    over place and scale, of round curvature that stands out from the grain, and that the height
    itself confirms. Its depth and diameter are those of the Gaussian pit that would give the same
    peak. Pores closer than about their diameter count as one.

    Parameters
    ----------
    height : array-like of shape (H, W)
        In mm, with the form removed; NaN where there is no surface.
    pixel_size : float
        The side of a pixel in mm.
    min_depth : float, default=0.007
        Shallower pits, in mm, are not counted.

    Returns
    -------
    Bunch
        ``centers`` (n, 2), row and column; ``diameters`` (n,), at half depth, and ``depths``
        (n,), in mm. ``filling`` (H, W) is the height that would level them.

    Examples
    --------
    >>> import numpy as np
    >>> from skface.relief import find_pores
    >>> y, x = np.indices((48, 48)) * 0.05
    >>> pit = -0.04 * np.exp(-((x - 1.0) ** 2 + (y - 1.5) ** 2) / (2 * 0.1**2))
    >>> pores = find_pores(pit, 0.05)
    >>> pores.centers, pores.depths.round(2)
    (array([[30, 20]]), array([0.04]))
    """
    image, pixel_size = as_height(height), millimetres(pixel_size)
    positive("min_depth", min_depth)
    filled, holes = single_stack(image)
    found = stack_pores(
        filled, holes, pixel_size, min_depth, np.empty((4, *filled.shape), np.float32)
    )
    filling, order = np.zeros_like(filled), found.strongest_first()
    fill_in(filling, found)
    return Bunch(
        centers=np.column_stack(np.divmod(found.at[order], image.shape[1])),
        diameters=FULL_WIDTH * pixel_size * found.widths[order],
        depths=found.depths[order],
        filling=filling[0],
    )
