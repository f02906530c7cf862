"""Handing files to threads, processes or Dask, so that one bad file stops no other."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .options import connect, describe_error, show_warning, workers
from .results import OK, Row

# Files handed out for each worker: enough to keep it busy, few enough for flat memory.
_QUEUED, _QUEUED_ON_CLUSTER = 2, 16
_CHECK_SECONDS = 1.0
_FAILURES_SHOWN = 5
# matplotlib holds the GIL. From this many pictures, processes repay their start.
_MANY_PICTURES = 150


@dataclass
class Outcome:
    """What a task makes of one file.

    Workers write nothing: ``writers`` maps an output's column to a picklable function that writes
    a path atomically, and the command calls it. A cluster thus needs to share the inputs only.
    """

    rows: list[Row] = field(default_factory=lambda: [{}])
    writers: dict[str, Callable[[Path], Any]] = field(default_factory=dict)
    status: str = OK


@contextmanager
def outcomes(
    tasks: Mapping[Path, Callable[[Path], Outcome]],
    jobs: int | None,
    scheduler: str | None = None,
    done: int = 0,
    draws: bool = False,
) -> Iterator[Iterator[tuple[Path, Outcome]]]:
    """Give each file's outcome as it is finished, under a progress bar that starts at ``done``.

    Any error becomes the outcome's status. The executor decides where a task runs, and Dask runs
    it again if its worker dies. joblib would give up on all files when one kills every worker.
    """
    client, waiting, running = None, iter(tasks.items()), dict[Future[Outcome], Path]()

    def finished(executor: Executor, queued: int) -> Iterator[tuple[Path, Outcome]]:
        bar = tqdm(total=done + len(tasks), initial=done, unit="file", disable=None)
        stack.enter_context(bar)
        while True:
            for file, task in islice(waiting, queued - len(running)):
                running[executor.submit(task, file.absolute())] = file
            if not running:
                return
            wait(running, _CHECK_SECONDS, FIRST_COMPLETED)
            # Without its scheduler, a client cancels some futures and never finishes the others.
            if client is not None and client.status != "running":
                raise ConnectionError
            for future in [future for future in running if future.done()]:
                file = running.pop(future)
                try:
                    outcome = future.result()
                except BrokenProcessPool:
                    raise
                except Exception as error:
                    outcome = Outcome(status=_cause(error, file))
                yield file, outcome
                bar.update()

    with ExitStack() as stack:
        if scheduler is None:
            count = stack.enter_context(workers(jobs))
            stack.enter_context(threadpool_limits(1))
            apart = draws and count > 1 and len(tasks) >= _MANY_PICTURES
            pool = _processes(count) if apart else ThreadPoolExecutor(count)
            found = finished(stack.enter_context(pool), _QUEUED * count)
        else:
            client = stack.enter_context(connect(scheduler))
            count = max(1, sum(client.nthreads().values()))
            found = finished(client.get_executor(pure=False), _QUEUED_ON_CLUSTER * count)
        stack.callback(lambda: [future.cancel() for future in running])
        yield found


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    try:
        with ProcessPoolExecutor(
            count, multiprocessing.get_context("spawn"), _start_worker
        ) as pool:
            # Workers inherit this, so Ctrl-C cannot break one that is still importing.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                for _ in range(count):
                    pool.submit(int)
            finally:
                signal.signal(signal.SIGINT, handler)
            yield pool
    except BrokenProcessPool:
        raise click.ClickException(
            "A worker was ended, perhaps for want of memory; run again, with fewer --jobs."
        ) from None


def _start_worker() -> None:
    """Leave Ctrl-C to the command, and end with it even if it is killed."""
    import numpy  # noqa: F401 (only a library that is loaded can be limited)

    def follow() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    threadpool_limits(1)
    warnings.showwarning = show_warning


def _cause(error: Exception, file: Path) -> str:
    """Describe an error without the file's name, which has its own column."""
    text = describe_error(error)
    for name in (f"Sample 0 ({file.absolute()})", "Sample 0", file.absolute(), file.name):
        text = text.removeprefix(f"{name}: ")
    return text or type(error).__name__


def show_failures(causes: Mapping[Path, str]) -> None:
    """Print the first few files that failed."""
    for file, cause in islice(causes.items(), _FAILURES_SHOWN):
        click.echo(f"{click.format_filename(file)}: {cause}", err=True)
    if len(causes) > _FAILURES_SHOWN:
        click.echo(f"... and {len(causes) - _FAILURES_SHOWN} more.", err=True)
