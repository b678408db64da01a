"""The environment variables that configure a run, and temporary changes to `os.environ`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SCHEDULER_VARIABLE = "UQDYN_SCHEDULER"  # holds a Dask scheduler's address
# Holds a run's `data/cache`. Local worker processes inherit it from the notebook's kernel.
CACHE_DIRECTORY_VARIABLE = "UQDYN_CACHE_DIR"


@contextmanager
def isolate_environment(**defaults: str) -> Iterator[None]:
    """Set the unset variables of `defaults`, and on exit revert all changes to `os.environ`.

    That includes the changes that third-party code makes inside the block.
    """
    original = dict(os.environ)
    os.environ.update(defaults | original)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)
