import pytest

import uqdyn
from tests.rom.helpers import (
    HISTORY,
    fit_small_rom,
    make_hopf_run,
    make_vector_run,
)


@pytest.fixture(scope="session")
def five_run_rom():
    return uqdyn.fit_rom([make_hopf_run(rate) for rate in (0.8, 1.0, 1.25, 1.6, 2.0)])


@pytest.fixture(scope="session")
def two_run_rom():
    return uqdyn.fit_rom([make_hopf_run(1.0), make_hopf_run(1.6)])


@pytest.fixture(scope="session")
def vector_rom():
    return fit_small_rom(make_vector_run().isel(HISTORY))
