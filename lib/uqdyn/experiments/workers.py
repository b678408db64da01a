"""The joblib backend for jobs: one local process per core, or a Dask cluster."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psutil
from joblib import cpu_count, parallel_config

from uqdyn.experiments.environment import SCHEDULER_VARIABLE

SCHEDULER_TIMEOUT_SECONDS = 10


def configure_workers(job_count: int) -> AbstractContextManager[None]:
    """Return a context in which joblib runs `job_count` jobs in parallel.

    They run on the Dask cluster that `SCHEDULER_VARIABLE` names, or if it is unset, locally.
    """
    address = os.environ.get(SCHEDULER_VARIABLE)
    return _use_cluster(address, job_count) if address else _use_local_processes(job_count)


@contextmanager
def _use_local_processes(job_count: int) -> Iterator[None]:
    worker_count = min(job_count, cpu_count())
    with (
        warnings.catch_warnings(),
        parallel_config(
            "loky", n_jobs=worker_count, inner_max_num_threads=1, initializer=_start_parent_monitor
        ),
    ):
        # loky restarts a worker whose memory usage has grown, and no result is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield


@contextmanager
def _use_cluster(address: str, job_count: int) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs the extra: pip install 'uqdyn[dask]'.") from error
    # With n_jobs=1, joblib would run the job in this process.
    with (
        Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS),
        parallel_config("dask", n_jobs=max(2, job_count)),
    ):
        yield


def _start_parent_monitor() -> None:
    """Make this worker exit with its parent, so that a killed kernel leaves no orphan process."""
    parent = psutil.Process(os.getppid())

    def exit_after_parent() -> None:
        parent.wait()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
