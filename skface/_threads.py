"""Standing threads. joblib's would poll, at 10 ms a call, and new ones take long to find a core."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from sklearn import config_context, get_config

T = TypeVar("T")


class _Helper(Thread):
    """A thread that sleeps between jobs. A job comes with the queue on which to report its end."""

    def __init__(self) -> None:
        super().__init__(name="skface", daemon=True)
        self.inbox: SimpleQueue[tuple[Callable[[], None], SimpleQueue[None]] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while order := self.inbox.get():
            job, done = order
            job()
            # A sleeping thread must not keep the caller's arrays alive.
            del order, job
            _idle.append(self)
            done.put(None)


_idle: list[_Helper] = []


def _take_helper() -> _Helper:
    try:
        return _idle.pop()
    except IndexError:
        return _Helper()


def _dismiss_idle() -> None:
    with suppress(IndexError):
        while helper := _idle.pop():
            helper.inbox.put(None)
            helper.join()


if hasattr(os, "register_at_fork"):
    # A child inherits no threads, and Python warns of forking beside them.
    os.register_at_fork(before=_dismiss_idle, after_in_child=_idle.clear)


def run_on_threads(tasks: Sequence[Callable[[], T]], workers: int) -> list[T]:
    """Share tasks between this thread and ``workers - 1`` others; give the results in order."""
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, BaseException] = {}
    pending, config = list(enumerate(tasks))[::-1], get_config()

    def work() -> None:
        while not errors:
            try:
                index, task = pending.pop()
            except IndexError:
                return
            try:
                results[index] = task()
            except BaseException as error:
                errors[index] = error
                if isinstance(error, KeyboardInterrupt):
                    raise

    def assist() -> None:
        # The caller raises what is in errors.
        with config_context(**config), suppress(KeyboardInterrupt):
            work()

    n_helpers = min(workers, len(tasks)) - 1
    done: SimpleQueue[None] = SimpleQueue()
    try:
        for _ in range(n_helpers):
            _take_helper().inbox.put((partial(copy_context().run, assist), done))
        work()
        for _ in range(n_helpers):
            done.get()
    finally:
        pending.clear()
    if errors:
        # Tasks start in order, so this is the error that one thread would have met.
        raise errors[min(errors)]
    return results
