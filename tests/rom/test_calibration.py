import numpy as np

import uqdyn
from tests.rom.helpers import (
    compute_coverage,
    compute_relative_error,
    compute_spread_error_ratio,
    forecast_run,
    make_hopf_run,
)


def test_intervals_widen_with_lead_and_parameter_distance(five_run_rom):
    trained, between, outside = (
        forecast_run(five_run_rom, make_hopf_run(rate), 300)[0] for rate in (1.25, 1.4, 2.6)
    )
    assert trained.std_in_time.mean() < between.std_in_time.mean() < outside.std_in_time.mean()
    assert outside.std_in_time[:20].mean() < outside.std_in_time[-20:].mean()
    forecast, truth = forecast_run(five_run_rom, make_hopf_run(2.6))
    assert compute_coverage(forecast, truth) > 0.9
    assert 0.5 < compute_spread_error_ratio(forecast, truth) < 2


def test_repr_reports_calibration_data(five_run_rom, two_run_rom):
    assert "held-out runs" in repr(five_run_rom)
    assert "held-out times only" in repr(two_run_rom)


def test_intervals_include_measurement_noise():
    run = make_hopf_run(1.0)
    run += 0.1 * np.random.default_rng(0).standard_normal(run.u.shape)
    forecast, truth = forecast_run(uqdyn.fit_rom(run.isel(time=slice(500))), run, 0, 500)
    assert 0.92 < compute_coverage(forecast, truth) < 0.99
    assert compute_relative_error(forecast, make_hopf_run(1.0)) < 2e-3
