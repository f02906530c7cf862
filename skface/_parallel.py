"""The one loop over samples, on threads unless joblib is configured otherwise."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib.parallel import get_active_backend, register_parallel_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from ._samples import naming_sample
from ._threads import run_on_threads

T = TypeVar("T")

# A few chunks a process even out samples of different cost.
_CHUNKS_PER_PROCESS = 4
# A chunk costs a thread nothing, and small ones leave none idle at the end.
_CHUNKS_PER_THREAD = 256

_in_parallel_loop = ContextVar("in_parallel_loop", default=False)

# glibc hands freed memory back to the system above twice the largest block yet freed, up to 32 MiB
# (mallopt(3), M_MMAP_THRESHOLD). Until then each sample faults in its working arrays anew, which
# takes most of a second thread's gain. This block is never touched, and so costs nothing.
np.empty(2**25 - 2**16, np.uint8)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS has one setting a process: the first loop to start lowers it, the last restores it."""

    def __init__(self) -> None:
        self.reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.lock, self.loops = threading.Lock(), 0
        self.lowered: list[tuple[Any, int]] = []

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self.lock:
            if self.loops == 0:
                # The controller's own limit() would take longer than a small sample does.
                found = ((library, library.num_threads) for library in _blas().lib_controllers)
                self.lowered = [(library, threads) for library, threads in found if threads != 1]
                for library, _ in self.lowered:
                    library.set_num_threads(1)
            self.loops += 1
        try:
            yield
        finally:
            with self.lock:
                self.loops = max(self.loops - 1, 0)
                if self.loops == 0:
                    for library, threads in self.lowered:
                        library.set_num_threads(threads)


one_blas_thread = _BlasLimit().one_thread


def _dask_backend(**options: Any) -> Any:
    from ._dask import DurableDaskBackend  # Dask is optional, and slow to import.

    return DurableDaskBackend(**options)


register_parallel_backend("dask", _dask_backend)


def _in_dask_task() -> bool:
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True


def plan_workers(n_jobs: int | None) -> tuple[int, bool]:
    """Give the number of workers, and whether they are threads of this process."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None, a positive integer, or -1 for all; got {n_jobs!r}.")
    if n_jobs == 1 or _in_parallel_loop.get() or _in_dask_task():
        return 1, True
    backend, _ = get_active_backend(prefer="threads")
    workers = backend.effective_n_jobs(get_active_backend()[1] if n_jobs is None else n_jobs)
    if backend.nesting_level:
        # Inside a parallel search. loky tells each of its processes its share of the cores.
        alone = threading.current_thread() is threading.main_thread()
        workers = min(workers, int(os.environ.get("NUMBA_NUM_THREADS", 1)) if alone else 1)
    return workers, workers == 1 or getattr(backend, "uses_threads", False)


def _run(task: Callable[[], T]) -> T:
    token = _in_parallel_loop.set(True)
    try:
        with one_blas_thread():
            return task()
    finally:
        _in_parallel_loop.reset(token)


def _each(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    return [function(item) for item in items]


def map_each(function: Callable[[Any], T], items: Sequence[Any], n_jobs: int | None) -> list[T]:
    """Call ``function`` on each item, and give the results in order."""
    workers, threads = plan_workers(n_jobs)
    if workers == 1 or len(items) < (2 if threads else 1):
        with one_blas_thread():
            return _each(function, items)
    n_chunks = min(len(items), workers * (_CHUNKS_PER_THREAD if threads else _CHUNKS_PER_PROCESS))
    edges = [len(items) * i // n_chunks for i in range(n_chunks + 1)]
    # Bound to the function, a chunk stays with Dask's scheduler, which can run it again.
    tasks: list[Callable[[], list[T]]] = [
        partial(_each, function, items[a:b]) for a, b in pairwise(edges)
    ]
    if threads:
        chunks = _run(partial(run_on_threads, tasks, workers))
    else:
        chunks = Parallel(workers, batch_size=1)(delayed(partial(_run, task))() for task in tasks)
    return [result for chunk in chunks for result in chunk]


def _named(function: Callable[..., T], numbered: tuple[int, tuple[Any, ...]]) -> T:
    index, row = numbered
    with naming_sample(index, row[0]):
        return function(*row)


def map_samples(
    function: Callable[..., T], samples: Any, *others: Any, n_jobs: int | None = None
) -> list[T]:
    """Call ``function(sample, *its entries in others)`` on each sample; errors name the sample."""
    rows = list(enumerate(zip(samples, *others, strict=True)))
    return map_each(partial(_named, function), rows, n_jobs)
