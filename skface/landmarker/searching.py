"""The steps on a 4 mm grid, in one call without the GIL: convex points, proposals and poses."""

from typing import Any, NamedTuple, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import exact_kernel, kernel_input
from .._lanes import steps
from ..geometry import RangeScan
from ..landmarks.invariants import dense_volumes, tiles
from .grids import COARSE, NO_HALVING, halve
from .network import Network
from .perceptron import ROOMS, WIDEST, Perceptrons, answer, perceptrons
from .sampling import fill_probes, rings

N_ROLLS = 8
PROPOSE_PATTERN = rings((5, 10, 16, 23, 31, 40, 51, 64), 5.0, 0.13)
POSE_PATTERN = rings((4, 8, 12, 16, 21, 26, 31, 37, 43, 50, 57, 65, 74, 85), 4.0, 0.09)
# Millimetres in one unit of a perceptron's answer.
SEARCH_UNIT = 10.0
# Proposals from a small scene; a larger one has more that looks like a nose.
N_POSED, _POINTS_A_PROPOSAL = 72, 32

# The ball that a nose tip leaves emptier than its surroundings do, and the most that it fills.
_BALL, _FULLEST = 18.0, 0.41
# Each step's name, pattern and answers: a move and the rolls' log-odds; ten moves and log-odds.
_NAMES, _PATTERNS, _ANSWERS = (
    ("propose", "pose"),
    (PROPOSE_PATTERN, POSE_PATTERN),
    (3 + N_ROLLS, 31),
)
_ANGLES = np.arange(N_ROLLS) * 2 * np.pi / N_ROLLS
_COS, _SIN = np.cos(_ANGLES), np.sin(_ANGLES)
_BATCH = 16
# Most scans need only this many proposals.
_N_FIRST = 4
_UNRANKED = np.empty(0, np.intp)


class Survey(NamedTuple):
    """The rows of the last step, the proposer's answers, and the square millimetres searched."""

    rows: NDArray[np.float64]
    answers: NDArray[np.float32]
    area: float

    def ranking(self) -> NDArray[np.intp]:
        """Give the likeliest pairs of a convex point and a roll, by number, best first."""
        count = N_POSED + len(self.answers) // _POINTS_A_PROPOSAL
        return (-self.answers[:, 3:].ravel()).argsort()[:count].copy()


def roll_axes(angles: NDArray[Any]) -> NDArray[np.float64]:
    """Give ``(n, 2, 2)`` anticlockwise rotations."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, sin], [-sin, cos]]).T


def searchers(network: Network, count: int = 2) -> Perceptrons:
    """Give the perceptron that judges convex points and then the one that gives rough landmarks."""
    steps = zip(_NAMES[:count], _PATTERNS, _ANSWERS, strict=False)
    return perceptrons((network[name], 1, pattern.shape[1], size) for name, pattern, size in steps)


@exact_kernel
@no_type_check
def _survey(
    halving: Any, z: Any, grid: Any, ball: Any, nets: Any, patterns: Any, shape: Any, ranking: Any
) -> Any:
    halve(*halving)
    (n_rows, n_columns), (x0, y0, spacing) = z.shape, grid
    filled, limit = dense_volumes(z, ball), np.float32(_FULLEST) * ball[2][0]
    cells, count, area = np.empty(z.size, np.intp), 0, 0
    for row in steps(n_rows):
        for column in steps(n_columns):
            cell = row * n_columns + column
            value = filled[0, np.uintp(cell)]
            area += value == value
            if value < limit and 0 < row < n_rows - 1 and 0 < column < n_columns - 1:
                least = True
                for near in steps(cell - n_columns, cell + 2 * n_columns, n_columns):
                    for at in steps(near - 1, near + 2):
                        least &= not filled[0, np.uintp(at)] < value
                cells[count] = cell
                count += least
    places = np.empty((count, 7))
    for i in steps(count):
        row, column = cells[i] // n_columns, cells[i] % n_columns
        places[i, 0], places[i, 1] = x0 + column * spacing, y0 - row * spacing
        places[i, 2], places[i, 3], places[i, 4] = z[row, column], 1, 0
        places[i, 5], places[i, 6] = 0, 1

    unit, proposed = np.float32(SEARCH_UNIT), np.empty((0, 0), np.float32)
    for step in steps(len(nets)):
        pattern, widest = patterns[step], nets[step, WIDEST]
        features = np.empty((_BATCH + 1, pattern.shape[1]), np.float32)
        work, live = np.empty(ROOMS * widest, np.float32), np.empty(widest, np.intp)
        answers = np.empty((len(places), _ANSWERS[step]), np.float32)
        for start in steps(0, len(places), _BATCH):
            fill_probes(z, grid, places[start : start + _BATCH], pattern, features)
            answer(nets[step], features, work, live, answers[start : start + _BATCH])
        if step == 0:
            best, kept, proposed = ranking, len(ranking), answers
            if not kept:
                best, odds = np.empty(_N_FIRST + 1, np.intp), np.empty(_N_FIRST + 1, np.float32)
                for pair in steps(count * N_ROLLS):
                    value, at = answers[pair // N_ROLLS, 3 + pair % N_ROLLS], kept
                    while at and odds[at - 1] < value:
                        best[at], odds[at] = best[at - 1], odds[at - 1]
                        at -= 1
                    best[at], odds[at] = pair, value
                    kept += kept < _N_FIRST
            found = np.empty((kept, 7))
            for i in steps(kept):
                point, roll = best[i] // N_ROLLS, best[i] % N_ROLLS
                for a in steps(3):
                    found[i, a] = places[point, a] + unit * answers[point, a]
                found[i, 3], found[i, 4] = _COS[roll], -_SIN[roll]
                found[i, 5], found[i, 6] = _SIN[roll], _COS[roll]
        else:
            found = np.empty((len(places), answers.shape[1]))
            for i in steps(len(places)):
                cos, sin, found[i, -1] = places[i, 3], places[i, 5], answers[i, -1]
                for k in steps(shape.size):
                    found[i, k] = shape[k // 3, k % 3] - shape[0, k % 3] + unit * answers[i, k]
                for k in steps(0, shape.size, 3):
                    x, y = found[i, k], found[i, k + 1]
                    found[i, k] = cos * x - sin * y + places[i, 0]
                    found[i, k + 1] = sin * x + cos * y + places[i, 1]
                    found[i, k + 2] += places[i, 2]
        places = found
    return places, proposed, area * spacing * spacing


def survey(
    nets: Perceptrons,
    shape: NDArray[Any],
    coarse: RangeScan,
    halving: tuple[Any, ...] = NO_HALVING,
    earlier: Survey | None = None,
) -> Survey:
    """Give a row of ten rough landmarks and their log-odds for each of the first few proposals.

    After an ``earlier`` survey of the same grid, all of its ranking is taken. With fewer ``nets``,
    the search ends sooner, and a row is a point and its axes.
    """
    z = kernel_input(coarse.height)
    image = z, (*coarse.origin, coarse.spacing), tiles((_BALL,), COARSE, z.shape[1])
    ranking = _UNRANKED if earlier is None else earlier.ranking()
    return Survey(*_survey(halving, *image, nets.table, _PATTERNS, shape, ranking))


def convex_points(coarse: RangeScan) -> NDArray[np.float64]:
    """Give the ``(n, 3)`` points whose ball holds less volume than those of their neighbours."""
    return survey(perceptrons([]), kernel_input([[]], float), coarse).rows[:, :3].copy()


def propose(network: Network, coarse: RangeScan) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give the likeliest places of a nose, ``(n, 3)``, best first, with ``(n, 2, 2)`` rolls."""
    given = searchers(network, 1), kernel_input(network["face"]["shape"], float), coarse
    places = survey(*given, earlier=survey(*given)).rows
    return places[:, :3], places[:, 3:].reshape(-1, 2, 2)
