"""The one way that skface compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._compiler import LoopCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Everything in fastmath but "nnan" and "ninf": NaN marks missing surface throughout.
_RELAXED = {"contract", "reassoc", "nsz", "arcp", "afn"}


def _compile(function: F, nogil: bool = True, **options: Any) -> F:
    # Serial and without the GIL: numba's own threads do not survive fork.
    options |= {"nogil": nogil, "error_model": "numpy", "no_cfunc_wrapper": True}
    # Left unset, this is taken from whichever caller happens to compile first.
    options.setdefault("fastmath", False)
    compiled = numba.njit(pipeline_class=LoopCompiler, **options)
    dispatcher = compiled(function)
    # Where neither the install nor the home is writable, each process compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile on first use, letting the compiler reorder and fuse arithmetic."""
    return _compile(function, fastmath=_RELAXED)


def exact_kernel(function: F) -> F:
    """Compile on first use, keeping IEEE arithmetic as written."""
    return _compile(function)


def brief_kernel(function: F) -> F:
    """Compile exactly and keep the GIL: for microseconds of work, handing it over costs more."""
    return _compile(function, nogil=False)


def inline(function: F) -> F:
    """Compile a small helper into each kernel that calls it."""
    return _compile(function, fastmath=_RELAXED, forceinline=True, no_cpython_wrapper=True)


def exact_inline(function: F) -> F:
    """Compile a small helper into its callers, with the same bits in vector and scalar lanes."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def kernel_input(array: ArrayLike, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Give a C-ordered, read-only view or copy, so that a kernel compiles for one type only."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
