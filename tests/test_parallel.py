import multiprocessing
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context, get_config
from threadpoolctl import threadpool_info, threadpool_limits

from skface._parallel import map_samples, one_blas_thread
from tests.chunks import THREAD, n_chunks


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@given(st.integers(0, 40), st.sampled_from([None, 1, 2, 3, 50, -1]))
def test_each_sample_once_and_in_order(n, n_jobs):
    assert map_samples(pow, range(n), [2] * n, n_jobs=n_jobs) == [i * i for i in range(n)]


def test_threads_work_at_the_same_time():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(map_samples(lambda _: meeting.wait(), range(3), n_jobs=3)) == [0, 1, 2]


def test_none_is_one_thread_unless_joblib_is_configured():
    assert n_chunks(None) == 1
    with joblib.parallel_config(n_jobs=2):
        assert (n_chunks(None), n_chunks(1)) == (2 * THREAD, 1)


def test_the_error_is_that_of_the_first_bad_sample():
    later_failed = threading.Event()

    def fail(index):
        if index == 0:
            assert later_failed.wait(30)
        later_failed.set()
        raise ValueError("bad")

    with pytest.raises(ValueError, match="Sample 0: bad"):
        map_samples(fail, range(8), n_jobs=2)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_stops_the_rest(error):
    seen, never = [], threading.Event()

    def work(_):
        seen.append(None)
        if threading.current_thread() is threading.main_thread():
            raise error
        never.wait(0.05)

    with pytest.raises(error):
        map_samples(work, range(200), n_jobs=2)
    assert len(seen) < 200


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        map_samples(abs, [1], n_jobs=n_jobs)


def test_threads_see_the_callers_settings():
    meeting = threading.Barrier(2, timeout=30)

    def settings(_):
        meeting.wait()
        return get_config()["working_memory"], np.geterr()["divide"]

    with config_context(working_memory=7), np.errstate(divide="raise"):
        assert map_samples(settings, range(2), n_jobs=2) == [(7, "raise")] * 2


@pytest.mark.skipif(not blas_threads(), reason="this BLAS cannot be limited")
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_blas_has_one_thread_inside_and_is_restored(n_jobs):
    with threadpool_limits(2):
        assert map_samples(blas_threads, range(2), n_jobs=n_jobs) == [{1}, {1}]
        assert blas_threads() == {2}
        # Two threads' loops may end in either order.
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


def test_a_loop_in_a_loop_starts_no_threads():
    assert map_samples(n_chunks, [4, -1], n_jobs=2) == [1, 1]
    assert map_samples(n_chunks, [4]) == [4 * THREAD]


def test_a_loop_in_a_threaded_search_starts_no_threads():
    assert joblib.Parallel(2, "threading")(map(joblib.delayed(n_chunks), [4, -1])) == [1, 1]
    assert joblib.Parallel(1)(map(joblib.delayed(n_chunks), [4])) == [4 * THREAD]


def test_a_loop_in_a_loky_process_keeps_to_its_share():
    with joblib.parallel_config("loky", inner_max_num_threads=3):
        assert joblib.Parallel(2)(map(joblib.delayed(n_chunks), [64, 2])) == [
            3 * THREAD,
            2 * THREAD,
        ]
        assert os.getpid() not in map_samples(lambda _: os.getpid(), range(4), n_jobs=2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_threads_work_in_a_child_forked_during_a_loop():
    with one_blas_thread(), multiprocessing.get_context("fork").Pool(1) as pool:
        job = pool.apply_async(partial(map_samples, abs, [-1, -2], n_jobs=2))
        assert job.get(60) == [1, 2]


def helper_threads(n_jobs):
    meeting = threading.Barrier(n_jobs, timeout=30)

    def meet(_):
        meeting.wait()
        return threading.current_thread()

    return set(map_samples(meet, range(n_jobs), n_jobs=n_jobs)) - {threading.current_thread()}


def test_threads_are_used_again_and_keep_no_data():
    assert helper_threads(3) == helper_threads(3)
    sample = np.zeros(3)
    watch = weakref.ref(sample)
    map_samples(lambda x: x, [sample] * 8, n_jobs=3)
    del sample
    assert watch() is None


def test_callers_on_several_threads_share_the_helpers():
    with ThreadPoolExecutor(4) as callers:
        found = callers.map(lambda n: map_samples(abs, range(-n, 0), n_jobs=3), range(200))
        assert list(found) == [list(range(n, 0, -1)) for n in range(200)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_idle_threads_end_before_a_fork():
    before = helper_threads(3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert not any(thread.is_alive() for thread in before)
        assert pool.apply_async(n_chunks, [2]).get(60) == 2 * THREAD
    assert len(helper_threads(3)) == 2
