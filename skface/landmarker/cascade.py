"""From a scan to ten landmarks: propose, pose, then refine in the face's own frame."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import kernel_input
from ..geometry import RangeScan
from .frames import turned
from .grids import NO_HALVING
from .network import Network
from .perceptron import Perceptrons
from .refining import HOPELESS, STEPS, TURN, TURN_UNIT, Steps, refine, steps_of
from .searching import N_POSED, searchers, survey

_N_CHECKED = 12
# Log-odds above which a guess goes before all others.
_PROMISING = 2.0


class Guesses(NamedTuple):
    """``(n, 10, 3)`` landmarks and, in a column for each step so far, log-odds of being right."""

    landmarks: NDArray[np.float64]
    odds: NDArray[Any]


class Cascade:
    """A network, with the views of it that the kernels read made once for all scans."""

    def __init__(self, network: Network) -> None:
        self.network, self.shape = network, kernel_input(network["face"]["shape"], float)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cascade, (self.network,)

    @cached_property
    def confidence(self) -> list[float]:
        """The weights of each step's log-odds and of the log rank, and an intercept."""
        return self.network["face"]["confidence"].tolist()

    @cached_property
    def searchers(self) -> Perceptrons:
        """The steps on the 4 mm grid."""
        return searchers(self.network)

    @cached_property
    def steps(self) -> Steps:
        """The refining steps."""
        return steps_of([self.network[step] for step in STEPS])


def search(
    cascade: Cascade, coarse: RangeScan, halving: tuple[Any, ...] = NO_HALVING
) -> Iterator[tuple[Guesses, float]]:
    """Give, one at a time, the best few guesses on a 4 mm grid that differ from each other.

    Each comes with the square millimetres of surface that were searched.
    """
    given: list[list[float]] = []
    found = None
    for least in (_PROMISING, HOPELESS):
        found = survey(cascade.searchers, cascade.shape, coarse, halving, found)
        rows, area, halving = found.rows, found.area, NO_HALVING
        # In plain Python, since NumPy would hand over the GIL to sort and to pick.
        odds = rows[:, -1].tolist()
        likely = [index for index, value in enumerate(odds) if value > least]
        for best in sorted(likely, key=odds.__getitem__, reverse=True):
            if len(given) == _N_CHECKED + (len(rows) - N_POSED) // 64:
                break
            # The nose and the outer eye corners tell a place and a roll.
            marks = rows[best, :3].tolist() + rows[best, 9:15].tolist()
            if all(math.dist(marks, other) ** 2 > 3 * 12.0**2 for other in given):
                given.append(marks)
                yield Guesses(rows[best, :-1].reshape(1, 10, 3), rows[best, None, -1:]), area


def settle(
    cascade: Cascade, scan: RangeScan, guess: Guesses, box: tuple[slice, slice] | None = None
) -> tuple[NDArray[np.float64], list[float], NDArray[np.float64]] | None:
    """Refine one guess to landmarks, each step's log-odds and the head's rotation; None if no face.

    ``scan`` and ``box`` are as in :func:`refine`.
    """
    landmarks, axes, answers = refine(cascade.steps, cascade.shape, scan, guess.landmarks, box)
    odds = [guess.odds.item(), *answers[:, 0, -1].tolist()]
    if not odds[-1] > HOPELESS:
        return None
    turn = [TURN_UNIT * value for value in answers[-1, 0, TURN].tolist()]
    return landmarks[0], odds, turned(axes[0].tolist(), turn)
