"""Running an ordered set of notebooks into an output directory, for `uqdyn figures`."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import nbformat

from uqdyn.core.atomic import write_atomically
from uqdyn.core.paths import IN_CLONE, NOTEBOOK_DIRECTORY, NOTEBOOK_PATTERN, ROOT
from uqdyn.experiments import claim_tables
from uqdyn.experiments.environment import CACHE_DIRECTORY_VARIABLE, SCHEDULER_VARIABLE
from uqdyn.experiments.execution import RunError, execute_notebook, read_parameter_names

DEFAULT_SETTINGS = {"profile": "standard", "seed": 0, "retrain": False, "dsmts": ""}
PAPER_PREFIXES = ("0", "1")
SUMMARY_PREFIX = "00"
# When retraining, these notebooks run concurrently with the others, with which they share no job.
# One notebook alone leaves cores idle: it may have three jobs for two cores, or sequential ones.
SECOND_QUEUE_PREFIXES = ("1", "21", "22", "23")
_DIGEST_PREFIX_LENGTH = 8


def select_notebooks(prefixes: Sequence[str]) -> list[Path]:
    """Return the notebooks that start with `prefixes`, or the papers', with the summary last.

    Raises:
        RunError: A prefix matches no notebook.
    """
    available = sorted(NOTEBOOK_DIRECTORY.glob(NOTEBOOK_PATTERN))
    selected = set()
    for prefix in prefixes or PAPER_PREFIXES:
        matches = [path for path in available if path.stem.startswith(Path(prefix).stem)]
        if not matches:
            names = ", ".join(path.stem for path in available)
            raise RunError(f"No notebook starts with {prefix!r}: {names}.")
        selected.update(matches)
    return sorted(selected, key=lambda path: (path.stem.startswith(SUMMARY_PREFIX), path))


def get_default_output_directory(settings: dict[str, Any], dsmts_digest: str = "") -> Path:
    """Return the clone for `DEFAULT_SETTINGS`, and a directory in `build/` for other `settings`.

    `dsmts_digest` identifies the content of the real DSMTS file, if the run uses one.

    Raises:
        RunError: uqdyn is installed from a wheel, which must not be written to.
    """
    if not IN_CLONE:
        raise RunError("Outside a clone, --out must name the output directory.")
    if settings == DEFAULT_SETTINGS:
        return ROOT
    name = f"{settings['profile']}-seed{settings['seed']}"
    if settings["retrain"]:
        name += "-retrained"
    if dsmts_digest:
        name += f"-dsmts-{dsmts_digest[:_DIGEST_PREFIX_LENGTH]}"
    return ROOT / "build" / name


def run_notebooks(
    sources: Sequence[Path],
    settings: dict[str, Any],
    output_directory: Path,
    scheduler_address: str | None = None,
) -> None:
    """Execute notebooks in order, and update `figures/claims.csv` after each.

    Args:
        sources: The notebooks, from `select_notebooks`.
        settings: The keys of `DEFAULT_SETTINGS`. Each notebook receives those that it declares.
        output_directory: Receives the notebooks, figures and results, in the repository's layout.
        scheduler_address: The Dask scheduler that runs the jobs, in place of local processes.

    Raises:
        RunError: A notebook failed.
    """
    environment = {CACHE_DIRECTORY_VARIABLE: str(output_directory / "data/cache")}
    if scheduler_address:
        environment[SCHEDULER_VARIABLE] = scheduler_address
    if not IN_CLONE and "NUMBA_CACHE_DIR" not in os.environ:
        # By default, numba would write its cache into the installation.
        environment["NUMBA_CACHE_DIR"] = str(output_directory / "data/cache/numba")
    claim_table_lock = threading.Lock()

    def run_queue(queue: Sequence[Path]) -> None:
        for source in queue:
            _run_notebook(source, settings, output_directory, environment)
            with claim_table_lock:
                claim_tables.write_claim_table(output_directory)

    if not settings["retrain"]:
        run_queue(sources)
        return
    summary = [path for path in sources if path.stem.startswith(SUMMARY_PREFIX)]
    second_queue = [path for path in sources if path.stem.startswith(SECOND_QUEUE_PREFIXES)]
    first_queue = [path for path in sources if path not in summary + second_queue]
    with ThreadPool(2) as pool:  # unlike an executor, it doesn't join its threads after an error
        list(pool.imap_unordered(run_queue, [first_queue, second_queue]))
    run_queue(summary)


def _run_notebook(
    source: Path, settings: dict[str, Any], output_directory: Path, environment: Mapping[str, str]
) -> None:
    """Execute `source`, and replace its copy in `output_directory` only if it succeeds."""
    sys.stderr.write(f"{source.stem}\n")
    parameter_names = read_parameter_names(source)
    parameters = {name: value for name, value in settings.items() if name in parameter_names}
    notebook = execute_notebook(
        source,
        parameters | {"out": str(output_directory)},
        debug_path=output_directory / "data/cache/notebooks" / source.name,
        environment=environment,
    )
    notebook.metadata["uqdyn"] = parameters
    content = f"{nbformat.writes(notebook)}\n".encode()
    write_atomically(output_directory / "notebooks" / source.name, content)
