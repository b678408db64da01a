import pytest

import uqdyn
from tests.rom.helpers import (
    compute_coverage,
    compute_relative_error,
    forecast_run,
    make_hopf_run,
)


@pytest.mark.parametrize("start", [0, 57, 400])
@pytest.mark.parametrize("rate", [1.1, 1.4])
def test_forecast_at_new_parameter_from_any_start(five_run_rom, rate, start):
    forecast, truth = forecast_run(five_run_rom, make_hopf_run(rate), start)
    assert five_run_rom.kind == "oscillator"
    assert compute_relative_error(forecast, truth) < 1e-3
    # Interpolation is nearly exact, so the intervals over-cover; their width is bounded instead.
    assert compute_coverage(forecast, truth) > 0.95
    assert (forecast.std.u**2).mean() < 0.01 * truth.u.var("time").mean()


def test_phase_is_estimated_from_history(five_run_rom):
    assert (
        compute_relative_error(*forecast_run(five_run_rom, make_hopf_run(1.25, phase=2.0), 200))
        < 1e-3
    )


def test_training_runs_may_start_late_and_end_early():
    time_slices = {1.0: slice(None), 1.2: slice(300, None), 1.4: slice(500), 1.6: slice(None)}
    model = uqdyn.fit_rom(
        [make_hopf_run(rate).isel(time=time_slice) for rate, time_slice in time_slices.items()]
    )
    assert compute_relative_error(*forecast_run(model, make_hopf_run(1.3))) < 0.05
    assert compute_relative_error(*forecast_run(model, make_hopf_run(1.2), 350)) < 1e-3
