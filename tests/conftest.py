"""The order of the tests, and the fixture for third-party files."""

import os
from pathlib import Path

import pytest

# The long smoke run starts first. It compiles the wake solver while the other worker runs tests
# that don't need it, and the many short remaining tests balance the workers at the end.
EARLY_TEST_PATHS = (
    "tests/experiments/test_all_notebooks.py",
    "tests/core/",
    "tests/io/",
    "tests/forecast/",
    "tests/report/",
    "tests/rom/",
)


def pytest_collection_modifyitems(items):
    def get_priority(item):
        matches = [item.nodeid.startswith(path) for path in EARLY_TEST_PATHS]
        return [*matches, True].index(True)

    items.sort(key=get_priority)


@pytest.fixture
def find_external_file():
    """A function that returns the path of a third-party file, or skips the test if it is absent."""

    def get_external_path(name):
        path = Path(os.environ.get("UQDYN_DATA", "data/external")) / name
        if not path.exists():
            pytest.skip(f"{path} does not exist; set UQDYN_DATA to the external data directory")
        return path

    return get_external_path
