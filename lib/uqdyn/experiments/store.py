"""The result store: `<job key>.json` for each job, with its arrays in `<job key>.safetensors`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from joblib import Parallel, delayed

from uqdyn.core.atomic import write_atomically
from uqdyn.core.progress import track_progress
from uqdyn.core.serialization import write_arrays
from uqdyn.experiments.job import Job, Result, run_job
from uqdyn.experiments.workers import configure_workers


class MissingResultError(RuntimeError):
    """A result is not stored, and the store isn't permitted to compute it."""


@dataclass(frozen=True)
class Store:
    """Loads the results of jobs from three directories, in this order, or computes them.

    Attributes:
        shipped_directory: The results distributed with the package, or None. It is never written.
        results_directory: Receives the results requested through `load_results`.
        cache_directory: Receives every computed result, intermediate ones included.
        allow_training: Whether `load_results` may compute a missing result.
    """

    shipped_directory: Path | None
    results_directory: Path
    cache_directory: Path
    allow_training: bool

    def load_results(self, jobs: Sequence[Job]) -> list[Result]:
        """Return the results of expensive `jobs`, storing missing ones in `results_directory`.

        Raises:
            MissingResultError: A result is in neither `shipped_directory` nor `results_directory`,
                and `allow_training` is False.
        """
        directories = self.shipped_directory, self.results_directory
        missing_jobs = [job for job in jobs if _find_result(job, directories) is None]
        if missing_jobs and not self.allow_training:
            minutes = sum(job.minutes for job in self._find_pending_jobs(missing_jobs).values())
            raise MissingResultError(
                f"{len(missing_jobs)} stored results are missing, such as {missing_jobs[0].key}. "
                f"Run with --retrain to compute them: about {minutes:.0f} minutes of one core at "
                "the standard profile, and far more at the paper's."
            )
        self._fill_cache(missing_jobs)
        for job in missing_jobs:
            _write_result(self.results_directory, job, self._read_result(job))
        return [self._read_result(job) for job in jobs]

    def compute_results(self, jobs: Sequence[Job]) -> list[Result]:
        """Return the results of cheap `jobs`, computing missing ones into `cache_directory`.

        Their inputs are requested through `load_results`, which may raise MissingResultError.
        """
        self.load_results([input_job for job in jobs for input_job in job.inputs.values()])
        self._fill_cache(jobs)
        return [self._read_result(job) for job in jobs]

    def _fill_cache(self, jobs: Sequence[Job]) -> None:
        """Compute the pending `jobs` and their inputs in dependency order, one job per core."""
        while pending_jobs := self._find_pending_jobs(jobs):
            ready_jobs = [
                job
                for job in pending_jobs.values()
                if not self._find_pending_jobs(job.inputs.values())
            ]
            label = ready_jobs[0].kind.replace("_", " ")
            with configure_workers(len(ready_jobs)):
                completed = Parallel(return_as="generator_unordered", batch_size=1)(
                    delayed(run_job)(job, self._read_inputs(job)) for job in ready_jobs
                )
                for key, result in track_progress(completed, label, len(ready_jobs), delay=0):
                    _write_result(self.cache_directory, pending_jobs[key], result)

    def _find_pending_jobs(self, jobs: Iterable[Job]) -> dict[str, Job]:
        """Return, by key, the `jobs` without a result and, recursively, their pending inputs."""
        pending_jobs: dict[str, Job] = {}
        for job in jobs:
            if self._locate_result(job) is None:
                pending_jobs[job.key] = job
                pending_jobs |= self._find_pending_jobs(job.inputs.values())
        return pending_jobs

    def _locate_result(self, job: Job) -> Path | None:
        directories = self.shipped_directory, self.results_directory, self.cache_directory
        return _find_result(job, directories)

    def _read_inputs(self, job: Job) -> dict[str, Result]:
        return {name: self._read_result(input_job) for name, input_job in job.inputs.items()}

    def _read_result(self, job: Job) -> Result:
        path = self._locate_result(job)
        assert path
        result = json.loads(path.read_bytes())
        if result.pop("has_arrays"):
            result |= safetensors.numpy.load_file(path.with_suffix(".safetensors"))
        return result


def _find_result(job: Job, directories: Iterable[Path | None]) -> Path | None:
    """Return the path of the JSON file of `job` in the first of `directories` that has it."""
    for directory in filter(None, directories):
        path = directory / f"{job.key}.json"
        if path.exists():
            return path
    return None


def _write_result(directory: Path, job: Job, result: Result) -> None:
    """Write `result`. The JSON file is written last, so its presence implies a complete result."""
    arrays = {name: value for name, value in result.items() if isinstance(value, np.ndarray)}
    if arrays:
        write_arrays(directory / f"{job.key}.safetensors", arrays)
    values = {name: value for name, value in result.items() if name not in arrays}
    text = json.dumps(values | {"has_arrays": bool(arrays)}, indent=1)
    write_atomically(directory / f"{job.key}.json", f"{text}\n".encode())
