"""Execution of one notebook through papermill, in a kernel of the current interpreter."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from uqdyn.core.progress import HEADLESS_VARIABLE


class RunError(Exception):
    """A failure that the command reports as a message, without a traceback."""


class NotebookError(RunError):
    """An exception in a notebook's cell. `reason` is that exception's own message."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


def read_parameter_names(source: Path) -> set[str]:
    """Return the names that the parameters cell of the notebook `source` assigns."""
    return set(papermill.inspect_notebook(_escape_braces(source)))


def execute_notebook(
    source: Path,
    parameters: dict[str, Any],
    debug_path: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> nbformat.NotebookNode:
    """Execute a notebook, and return it without the times and paths that papermill adds.

    Args:
        source: The notebook. Its directory is the kernel's working directory.
        parameters: Values that override those of its parameters cell.
        debug_path: Where to write papermill's own copy, which includes a failed cell's traceback.
        environment: Variables to set in the kernel, in addition to those of this process.

    Raises:
        NotebookError: A cell raised an exception.
        RunError: The kernel was killed.
    """
    if debug_path:
        debug_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        notebook = papermill.execute_notebook(
            _escape_braces(source),
            _escape_braces(debug_path) if debug_path else None,
            parameters=parameters,
            kernel_name=NATIVE_KERNEL_NAME,
            kernel_manager_class=_create_kernel_manager_class(environment or {}),
            # papermill's `cwd` would change the working directory of every thread.
            resources={"metadata": {"path": source.parent}},
            progress_bar={"leave": False, "disable": None},
            request_save_on_cell_execute=False,
            coalesce_streams=True,
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.capture_fd_output=False", "--log-level=ERROR"],
        )
    except papermill.PapermillExecutionError as error:
        message = f"{source.stem}: {error.ename}: {error.evalue}"
        if debug_path:
            message += f"\nSee {debug_path}"
        raise NotebookError(message, error.evalue or error.ename) from error
    except DeadKernelError as error:
        raise RunError(
            f"The kernel of {source.stem} was killed, possibly out of memory."
        ) from error
    return _strip_execution_metadata(notebook)


def _escape_braces(path: Path) -> str:
    """Return `path` as a literal format string: papermill calls `str.format` on its paths."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _create_kernel_manager_class(environment: Mapping[str, str]) -> type[AsyncKernelManager]:
    """Return a manager class whose kernels run `sys.executable` with `environment` added.

    papermill accepts a manager class, but passes no launch arguments to its instances.
    """
    kernel_environment = {
        # After an interrupt, the worker pool would report the locks that it has cleaned up.
        "PYTHONWARNINGS": "ignore:resource_tracker",
        **os.environ,
        **environment,
        HEADLESS_VARIABLE: "1",
    }
    kernel_environment.pop("MPLBACKEND", None)  # figures need ipykernel's inline backend

    class CurrentInterpreterKernelManager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # With no directory to search, the only kernel is that of the imported ipykernel.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            await super().start_kernel(env=kernel_environment, **options)

    return CurrentInterpreterKernelManager


def _strip_execution_metadata(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Remove the injected parameters from `notebook`, and all metadata that varies by run."""
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags
    ]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    return nbformat.from_dict(notebook)
