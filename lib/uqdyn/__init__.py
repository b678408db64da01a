"""Forecasting dynamical systems with uncertainty. The public names are imported on first use."""

from importlib import import_module
from typing import Any

_MODULE_BY_NAME = {
    "assimilate": "rom.assimilation",
    "fit_forecaster": "api",
    "fit_rom": "api",
    "load": "api",
    "place_probes": "rom.probe_placement",
    "read_snapshots": "io.snapshots.reader",
    "read_table": "io.tables.reader",
    "sample_adaptively": "rom.adaptive_sampling",
    "simulate_dsmts": "systems.dsmts",
    "simulate_kuramoto_sivashinsky": "systems.kuramoto_sivashinsky",
    "simulate_wake": "systems.wake.flow",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'uqdyn' has no attribute {name!r}")
    return getattr(import_module(f"uqdyn.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
