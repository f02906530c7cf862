import gc
from contextlib import suppress

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.extending import overload

from skface._compiler import LoopCompiler


@pytest.mark.parametrize("module", ["skface.example", "other"])
@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("fails", [False, True])
def test_the_collector_pauses_only_while_our_kernels_compile(module, enabled, fails):
    seen = set()

    def probe():
        pass

    @overload(probe)
    def _():
        seen.add(gc.isenabled())
        return None if fails else lambda: None

    def function():
        probe()

    function.__module__ = module
    (gc.enable if enabled else gc.disable)()
    try:
        with suppress(TypingError):
            numba.njit(function)()
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
    assert seen == {enabled and module == "other"}


def mixed(values, at, step):
    here = values[at] * step - at // 2
    return here, here < step, -here, at + 1, step**2


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32, np.uint64])
@pytest.mark.parametrize("index", [np.int64, np.uint32])
def test_remembered_operators_have_the_types_that_numba_gives(kind, index):
    arguments = np.arange(5, dtype=kind), index(3), kind(2)
    ours, plain = numba.njit(pipeline_class=LoopCompiler)(mixed), numba.njit(mixed)
    assert ours(*arguments) == plain(*arguments)
    assert ours.nopython_signatures == plain.nopython_signatures


def test_an_operator_still_refuses_what_it_cannot_take():
    with pytest.raises(TypingError, match="getitem"):
        numba.njit(pipeline_class=LoopCompiler)(mixed)(np.ones(5), 0.5, 1.0)
