"""Jobs: computations that are identified by a hash of their configuration."""

import hashlib
import json
import platform
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from uqdyn.core.serialization import serialize_config

Result = dict[str, Any]  # JSON values and arrays; `run_job` adds the provenance as "record"

KEY_DIGIT_COUNT = 16  # hexadecimal digits of the SHA-256
RECORDED_PACKAGES = ("numba", "numpy", "scipy", "torch")

# Thread-pool limits, `time.process_time` and torch's generators are all per process.
_JOB_LOCK = threading.RLock()


@dataclass(frozen=True)
class Job:
    """A deferred call of `compute` with the keyword `arguments`.

    An argument that is itself a job is a dependency: `compute` receives its result instead.
    `define_job` describes the other attributes.
    """

    kind: str
    compute: Callable[..., Result]
    revision: int
    minutes: float
    arguments: dict[str, Any]
    argument_keys: Mapping[str, str]
    uses_torch: bool

    @property
    def inputs(self) -> dict[str, "Job"]:
        """The arguments that are jobs, by name."""
        return {name: value for name, value in self.arguments.items() if isinstance(value, Job)}

    @property
    def configuration(self) -> dict[str, Any]:
        """The arguments as JSON values under their stored keys, with each input job as its key."""
        arguments = self.arguments | {name: job.key for name, job in self.inputs.items()}
        keyed = {self.argument_keys.get(name, name): value for name, value in arguments.items()}
        # Parsing every number as a float gives 90 and 90.0 the same key.
        return json.loads(json.dumps(serialize_config(keyed)), parse_int=float)

    @property
    def key(self) -> str:
        """`<kind>/<hash of the revision and the configuration>`: the result's path in a store."""
        text = json.dumps([self.revision, self.configuration], sort_keys=True)
        return f"{self.kind}/{hashlib.sha256(text.encode()).hexdigest()[:KEY_DIGIT_COUNT]}"


def define_job(
    kind: str,
    *,
    revision: int,
    minutes: float,
    argument_keys: Mapping[str, str] | None = None,
    uses_torch: bool = True,
) -> Callable[[Callable[..., Result]], Callable[..., Job]]:
    """Return a decorator that makes a function return a `Job` for its keyword arguments.

    Args:
        kind: The stored name: the directory of its results. It never changes.
        revision: Part of every key. Increment it whenever the function's results change.
        minutes: The approximate cost on one core at the standard profile.
        argument_keys: The configuration key of each argument that isn't stored under its name.
        uses_torch: False saves the import of torch, for a function that never calls it.
    """

    def decorate_function(compute: Callable[..., Result]) -> Callable[..., Job]:
        def create_job(**arguments: Any) -> Job:
            return Job(kind, compute, revision, minutes, arguments, argument_keys or {}, uses_torch)

        return create_job

    return decorate_function


def run_job(job: Job, input_results: dict[str, Result]) -> tuple[str, Result]:
    """Compute `job` from the results of `job.inputs`, and return its key and its result.

    A process computes one job at a time, on one thread, however many threads its Dask worker has.
    No store is accessed, so a cluster needs no shared file system.
    """
    hardware = [platform.machine()]
    if job.uses_torch:
        # This imports torch first: `threadpool_limits` affects only libraries already loaded.
        hardware += _describe_torch_hardware()
    # The thread count determines the order of summation, and so the rounding of the result.
    with _JOB_LOCK, threadpool_limits(1):
        start_time = time.process_time()
        result = job.compute(**job.arguments | input_results)
        cpu_seconds = time.process_time() - start_time
    result["record"] = {
        "revision": job.revision,
        "configuration": job.configuration,
        "seconds": round(cpu_seconds, 1),
        "hardware": hardware,
        "versions": {name: version(name) for name in RECORDED_PACKAGES},
    }
    return job.key, result


def _describe_torch_hardware() -> list[str]:
    """Return the CPU instruction set that torch uses, followed by the GPU's name if it has one."""
    import torch

    gpu_names = [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    return [torch.backends.cpu.get_cpu_capability(), *gpu_names]
