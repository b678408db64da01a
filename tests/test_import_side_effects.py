"""Importing the library and fitting every kind of model leaves the process's settings unchanged.

The check runs in a new interpreter, because pytest has already imported the library.
"""

import os
import pkgutil
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

# These change the settings when they are imported, which the library cannot prevent.
THIRD_PARTY_MODULES = (
    "h5netcdf joblib matplotlib.pyplot numba pandas papermill pooch scipy.signal scipy.stats "
    "scoringrules seaborn threadpoolctl torch torch._dynamo xarray"
)


def get_process_settings():
    """Return a set of (name, value) pairs."""
    import torch

    return {
        *os.environ.items(),
        *(("warning filter", entry) for entry in warnings.filters),
        ("thread count", torch.get_num_threads()),
        ("default dtype", torch.get_default_dtype()),
        ("gradient mode", torch.is_grad_enabled()),
        ("deterministic algorithms", torch.are_deterministic_algorithms_enabled()),
        ("matmul precision", torch.get_float32_matmul_precision()),
        ("oneDNN", torch.backends.mkldnn.enabled),
        ("cuDNN benchmark", torch.backends.cudnn.benchmark),
        ("attention fast path", torch.backends.mha.get_fastpath_enabled()),
        ("flush denormals", (torch.tensor(1e-39) * 1).item() == 0),
        ("generator state", hash(torch.get_rng_state().numpy().tobytes())),
    }


def import_and_use_library():
    import uqdyn
    from tests.factories import SMALL_RECIPE, make_valve_table, make_wave_run

    for module in pkgutil.walk_packages(uqdyn.__path__, "uqdyn."):
        if module.name != "uqdyn.__main__":
            import_module(module.name)
    run = make_wave_run(1.0)
    for options in {}, {"model": "updrom", "recipe": SMALL_RECIPE, "budget": 0.01}:
        uqdyn.fit_rom(run, **options).predict(run, steps=3).interval()
    table = make_valve_table(200)
    for options in {}, {"model": "hybrid"}, {"model": "state space", "inputs": ["valve"]}:
        uqdyn.fit_forecaster(table, horizon=4, budget=0.01, **options).predict(table).interval()


def test_importing_and_fitting_preserve_process_settings():
    command = [sys.executable, "-m", "tests.test_import_side_effects"]
    process = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


if __name__ == "__main__":
    for name in THIRD_PARTY_MODULES.split():
        import_module(name)
    expected = get_process_settings()
    import_and_use_library()
    changed_settings = get_process_settings() ^ expected
    assert not changed_settings, changed_settings
