import gc
from contextlib import suppress

import numba
import pytest
from numba.core.errors import TypingError
from numba.extending import overload

import skface._jit  # noqa: F401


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
