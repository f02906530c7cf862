"""The steps that refine a guess on a 1 mm grid, in one call without the GIL."""

from collections.abc import Sequence
from typing import Any, NamedTuple, no_type_check

import numpy as np
from numpy.typing import NDArray

from .._jit import brief_kernel, exact_kernel, kernel_input
from .._lanes import steps
from ..geometry import RangeScan
from .frames import AXES, FRAME, INVERSE, Frames, fill_frames
from .grids import KEEP_SPIKES, fine_to_be
from .network import Layers
from .perceptron import PATCHES, ROOMS, WIDEST, Perceptrons, answer, perceptrons
from .sampling import CELLS, fill_patches

STEPS = ("whole", "parts", "detail")
# A patch's cells and their gaps, the landmarks so far, and the size of the head.
N_FEATURES = 2 * CELLS + 31
# A refining step answers with ten moves, the turn from their frame to the head's, and log-odds.
TURN, N_ANSWERS = slice(30, 33), 34
TURN_UNIT = 0.1
# Log-odds below which a guess is not worth another step.
HOPELESS = -7.0

Array = NDArray[Any]
# After a patch's sizes and template come the landmark that it follows, and its offset from that.
_COLUMNS = ("sizes", "template", "anchors", "offsets")
_ANCHOR, _OFFSET = 3 + CELLS, 4 + CELLS


class Steps(NamedTuple):
    """Perceptrons, a row for each of their patches in turn, and the millimetres in a move."""

    nets: Perceptrons
    patches: NDArray[np.float32]
    units: NDArray[np.float64]


def patch_table(layers: Layers) -> NDArray[np.float32]:
    """Give a row for each of a step's patches."""
    table = kernel_input(np.column_stack([layers[name] for name in _COLUMNS]))
    # The kernels check no index.
    if table.shape[1] != _OFFSET + 3 or not all(0 <= k < 10 for k in table[:, _ANCHOR].tolist()):
        raise ValueError("the network's patches do not fit together; pass one from train_network.")
    return table


def steps_of(steps: Sequence[Layers]) -> Steps:
    """Give the form of some steps' arrays that :func:`refine` reads."""
    nets = perceptrons((layers, len(layers["anchors"]), N_FEATURES, N_ANSWERS) for layers in steps)
    patches = kernel_input(np.concatenate([patch_table(layers) for layers in steps]))
    return Steps(nets, patches, np.array([float(layers["unit"]) for layers in steps]))


@brief_kernel
def _describe(
    patches: Any, shape: Any, landmarks: Any, frames: Any, centres: Any, features: Any
) -> None:
    for n in steps(len(centres)):
        i, p, size = n // len(patches), n % len(patches), 0.0
        for a in steps(3):
            centre = landmarks[i, np.intp(patches[p, _ANCHOR]), a]
            for b in steps(3):
                centre += frames[i, AXES + a, b] * patches[p, _OFFSET + b]
                size += frames[i, AXES + a, b] * frames[i, AXES + a, b]
            centres[n, a] = centre
            for k in steps(len(shape)):
                local = -shape[k, a]
                for b in steps(3):
                    local += frames[i, INVERSE + a, b] * (landmarks[i, k, b] - frames[i, 0, b])
                features[n, 2 * CELLS + 3 * k + a] = 0.05 * local
        features[n, N_FEATURES - 1] = size / 3 - 1


def describe(layers: Layers, shape: Array, frames: Frames, landmarks: Array) -> tuple[Array, Array]:
    """Give the centres of a step's patches, and features in which only the patches are missing."""
    count = len(landmarks), len(layers["anchors"])
    centres, features = np.empty((*count, 3)), np.empty((*count, N_FEATURES), np.float32)
    guesses = kernel_input(shape, float), np.array(landmarks, float, order="C"), frames.packed()
    _describe(
        patch_table(layers), *guesses, centres.reshape(-1, 3), features.reshape(-1, N_FEATURES)
    )
    return centres, features


@exact_kernel
@no_type_check
def _refine(
    raw: Any,
    z: Any,
    origin: Any,
    tables: Any,
    shape: Any,
    landmarks: Any,
    frames: Any,
    out: Any,
) -> None:
    """Move the landmarks in place."""
    (nets, patches, units), first = tables, 0
    for step in steps(len(nets)):
        count, widest, answers = nets[step, PATCHES], nets[step, WIDEST], out[step]
        own, first = patches[first : first + count], first + count
        centres = np.empty((len(landmarks) * count, 3))
        # A spare row, for the perceptron's last load.
        features = np.empty((len(centres) + 1, N_FEATURES), np.float32)
        work, live = np.empty(ROOMS * widest, np.float32), np.empty(widest, np.intp)
        fill_frames(shape, landmarks, np.empty((3, 6)), frames)
        _describe(own, shape, landmarks, frames, centres, features)
        fill_patches(raw, z, origin, centres, frames, own, features)
        raw = raw[0], raw[1], KEEP_SPIKES, raw[3]
        answer(nets[step], features, work, live, answers)
        hope = False
        for i in steps(len(landmarks)):
            hope |= answers[i, N_ANSWERS - 1] > HOPELESS
            for k in steps(landmarks.shape[1]):
                for a in steps(3):
                    for b in steps(3):
                        move = units[step] * frames[i, AXES + a, b] * answers[i, 3 * k + b]
                        landmarks[i, k, a] += move
        if not hope:
            break


def refine(
    steps: Steps,
    shape: Array,
    scan: RangeScan,
    landmarks: Array,
    box: tuple[slice, slice] | None = None,
) -> tuple[Array, Array, Array]:
    """Improve ``(n, 10, 3)`` landmarks; also give the last axes and ``(steps, n, 34)`` answers.

    ``scan`` is from :func:`fine_grid` or, with a ``box``, any scan of which that part is to be.
    Once every guess is hopeless, the answers of the remaining steps are NaN.
    """
    n, landmarks = len(landmarks), np.array(landmarks, float, order="C")
    frames, out = np.empty((n, *FRAME)), np.empty((len(steps.units), n, N_ANSWERS), np.float32)
    out.fill(np.nan)
    tables = steps.nets.table, steps.patches, steps.units
    _refine(*fine_to_be(scan, box), tables, shape, landmarks, frames, out)
    return landmarks, frames[:, AXES:INVERSE], out
