import threading

import pytest

from landcal import workers
from landcal.machine import cores
from landcal.workers import parallel, thread_count, together


def test_results_come_in_order_and_each_job_has_one_thread():
    with parallel(threads=3):
        assert together(lambda job: (job, thread_count()), range(50)) == [(job, 1) for job in range(50)]
        assert thread_count() == 3


def test_jobs_run_side_by_side_and_an_error_on_either_thread_is_raised():
    both = threading.Barrier(2, timeout=30)

    def work(failing, job):
        both.wait()
        return 1 / (job - failing)

    for failing in (0, 1):
        with parallel(threads=2), pytest.raises(ZeroDivisionError):
            together(lambda job, failing=failing: work(failing, job), range(2))


def test_the_caller_does_all_the_work_while_the_pool_is_busy():
    done = threading.Event()
    busy = [workers._pool(cores(), "short").submit(done.wait, 30) for _ in range(cores())]
    with parallel(threads=2):
        threads = together(lambda _: threading.get_ident(), range(4))
    done.set()
    assert threads == [threading.get_ident()] * 4 and all(job.result() for job in busy)
