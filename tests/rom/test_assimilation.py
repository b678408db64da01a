import numpy as np
import pandas as pd
import pytest

import uqdyn
from tests.rom.helpers import (
    BACKGROUND,
    compute_coverage,
    compute_relative_error,
    compute_spread_error_ratio,
    fit_small_rom,
    forecast_run,
    make_hopf_run,
    make_phase,
)


def test_assimilation_recovers_phase(two_run_rom):
    forecast, truth = forecast_run(two_run_rom, make_hopf_run(1.9))
    probes = uqdyn.place_probes(forecast, 4)
    readings = np.array([truth[p.variable].sel(x=p.x) for p in probes.itertuples()]).T
    readings += 0.02 * np.random.default_rng(0).standard_normal(readings.shape)
    readings[5::7, 0] = np.nan
    assimilated = uqdyn.assimilate(forecast, probes, readings, noise=0.02)
    assert compute_relative_error(assimilated, truth) < compute_relative_error(forecast, truth) / 30
    assert 0.9 < compute_coverage(assimilated, truth) < 0.99
    assert 0.7 < compute_spread_error_ratio(assimilated, truth) < 1.4

    # A step's forecast is independent of that step's reading and of later ones.
    readings[100:] += 5
    changed = uqdyn.assimilate(forecast, probes, readings, noise=0.02)
    assert changed.mean.u[:101].equals(assimilated.mean.u[:101])
    assert not changed.mean.u[101].equals(assimilated.mean.u[101])


def test_complex_probes_correct_phase():
    def make_run(speed):
        return (0.01 * np.exp(1j * make_phase(speed)) + BACKGROUND).assign_coords(speed=speed)

    truth = make_run(1.5).isel(time=slice(10, 60))
    model = fit_small_rom([make_run(1.0), make_run(1.1)])
    forecast = model.predict(make_run(1.5).isel(time=slice(10)), steps=50)
    probes = uqdyn.place_probes(forecast, 4)
    assert probes.x.is_unique
    assimilated = uqdyn.assimilate(forecast, probes, truth.sel(x=probes.x.values), noise=1e-4)
    assert abs(assimilated.mean - truth).mean() < abs(forecast.mean - truth).mean() / 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"readings": np.zeros((3, 2))}, "rows of 1 probes"),
        ({"readings": np.full((3, 1), np.inf)}, "finite or NaN"),
        ({"noise": 0}, "positive"),
        ({"probes": pd.DataFrame({"variable": ["w"], "x": 1})}, "needs a `variable`"),
        ({"probes": pd.DataFrame({"variable": ["u"], "x": 9})}, "outside the grid"),
    ],
)
def test_invalid_probes_raise(two_run_rom, overrides, message):
    valid_arguments = {
        "probes": pd.DataFrame({"variable": ["u"], "x": 1}),
        "readings": np.zeros((3, 1)),
    }
    with pytest.raises(ValueError, match=message):
        uqdyn.assimilate(
            forecast_run(two_run_rom, make_hopf_run(1.2))[0],
            **valid_arguments | {"noise": 1} | overrides,
        )
